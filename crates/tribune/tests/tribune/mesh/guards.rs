//! What a token needs for each part of the mesh.

use tribune_testkit::json;

use super::intend;
use crate::acl::{Holder, guarded, lacks};
use crate::dev;
use crate::fixtures::{add_service, column};

#[test]
fn a_service_acts_only_as_itself() {
    let (_agent, root) = guarded(dev());
    let web = Holder::new(&root, "web", r#"service_prefix "web" { policy = "write" }"#);
    web.get("/v1/agent/connect/ca/leaf/web").ok();
    lacks(web.get("/v1/agent/connect/ca/leaf/db"), "service:write");
    add_service(&web, json!({"Name": "web", "Connect": {"SidecarService": {}}}));

    let proxy = json!({"DestinationServiceName": "db"});
    let impostor = json!({"Name": "web-db", "Kind": "connect-proxy", "Port": 1, "Proxy": proxy});
    lacks(web.put("/v1/agent/service/register", impostor), "\"db\"");
    let sidecar = json!({"Name": "web", "Connect": {"SidecarService": {"Proxy": proxy}}});
    lacks(web.put("/v1/agent/service/register", sidecar), "\"db\"");

    let watch = web.watch("/v1/agent/connect/ca/leaf/web");
    web.revoke(&root);
    watch.wait().has_status(403);
}

#[test]
fn intentions_are_the_destinations_to_write_and_either_ends_to_read() {
    let (_agent, root) = guarded(dev());
    let web = Holder::new(&root, "web", r#"service "web" { policy = "write" }"#);
    let db = Holder::new(&root, "db", r#"service "db" { policy = "write"  intentions = "write" }"#);
    assert_eq!(
        db.get("/v1/connect/intentions/check?source=web&destination=db").json()["Allowed"],
        false
    );
    for source in ["web", "api"] {
        intend(&db, source, "db", "allow");
    }
    for (holder, destination) in [(&web, "db"), (&web, "web"), (&db, "*")] {
        let path = format!("/v1/connect/intentions/exact?source=web&destination={destination}");
        lacks(holder.put(&path, json!({"Action": "allow"})), "intention:write");
    }
    assert_eq!(column(web.get("/v1/connect/intentions"), "/SourceName"), ["web"]);
    lacks(db.put("/v1/config", json!({"Kind": "mesh"})), "mesh:write");
}
