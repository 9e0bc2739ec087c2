//! What every sidecar does.

use std::io::BufReader;
use std::os::unix::net::UnixStream;

use tribune_testkit::{NODE, Port, eventually, eventually_eq, eventually_some, json};

use super::application::{Call, all_reached, line, reached};
use super::{Kind, Member, Mesh, for_both_kinds, server};
use crate::acl::{Holder, guarded};
use crate::mesh::{configure_ca, intend};

for_both_kinds! {
    intentions_decide_who_connects,
    bytes_arrive_whole_and_each_direction_ends_alone,
    upstreams_follow_health_and_the_registration,
    an_instance_that_has_died_unnoticed_fails_no_connection,
    no_connection_fails_while_roots_rotate,
    traffic_outlasts_the_agent,
    a_proxy_needs_its_services_token,
    a_server_serves_a_proxy_that_has_no_agent,
}

pub fn intentions_decide_between(client: Kind, server: Kind) {
    let mesh = Mesh::new();
    let ((upstream, _web), _db) = (mesh.client(client), mesh.start(server, "db", json!({})));
    eventually_eq(|| reached(&upstream), "db");
    for (source, action, expected) in [
        ("WEB", "deny", "nobody"),
        ("web", "allow", "db"),
        ("web", "deny", "nobody"),
        // Neither is `web`, though one starts the other.
        ("we", "deny", "nobody"),
        ("webs", "deny", "nobody"),
    ] {
        intend(&mesh.agent, source, "db", action);
        eventually_eq(|| reached(&upstream), expected);
    }
    mesh.agent.delete("/v1/connect/intentions/exact?source=web&destination=db").ok();
    eventually_eq(|| reached(&upstream), "db");
    intend(&mesh.agent, "*", "*", "deny");
    eventually_eq(|| reached(&upstream), "nobody");
    intend(&mesh.agent, "web", "*", "allow");
    eventually_eq(|| reached(&upstream), "db");

    let bytes: Vec<u8> = (0..100_000u32).flat_map(u32::to_le_bytes).collect();
    assert!(
        eventually_some(|| Call::to(&upstream)).finish(&bytes) == [&bytes[..], b"bye\n"].concat()
    );
}

fn intentions_decide_who_connects(kind: Kind) {
    intentions_decide_between(kind, kind);
}

fn bytes_arrive_whole_and_each_direction_ends_alone(kind: Kind) {
    let mesh = Mesh::new();
    let ((upstream, _web), _db) = (mesh.client(kind), mesh.start(kind, "db", json!({})));
    for length in [0, 1, 4_000_000] {
        let bytes: Vec<u8> = (0..length).flat_map(u32::to_le_bytes).collect();
        let reply = eventually_some(|| Call::to(&upstream)).finish(&bytes);
        assert!(reply == [&bytes[..], b"bye\n"].concat(), "{} came back for {length}", reply.len());
    }
}

fn upstreams_follow_health_and_the_registration(kind: Kind) {
    let mesh = Mesh::new();
    let (upstream, (web, _sidecar)) = mesh.client(kind);
    let _instances = ["db1", "db2"].map(|id| mesh.start(kind, id, json!({})));
    eventually_eq(|| all_reached(&upstream), ["db1", "db2"]);
    mesh.agent.put("/v1/agent/check/fail/service:db1-sidecar-proxy", "").ok();
    eventually_eq(|| all_reached(&upstream), ["db2"]);

    mesh.agent.post("/v1/query", json!({"Name": "any-db", "Service": {"Service": "db"}})).ok();
    let (query, socket) = (Port::reserve(), mesh.agent.path("db.sock"));
    let upstreams = json!([
        {"DestinationName": "db", "LocalBindSocketPath": socket, "LocalBindSocketMode": "0600"},
        {"DestinationName": "any-db", "DestinationType": "prepared_query", "LocalBindPort": query.number()},
    ]);
    web.update(&mesh.agent, json!({"Upstreams": upstreams}));
    eventually_eq(|| reached(&query), "db2");
    assert_eq!(eventually_some(|| line(BufReader::new(UnixStream::connect(&socket).ok()?))), "db2");
    eventually_eq(|| reached(&upstream), "nobody");
}

fn an_instance_that_has_died_unnoticed_fails_no_connection(kind: Kind) {
    let mesh = Mesh::new();
    let (upstream, _web) = mesh.client(kind);
    let [mut first, _second] = ["db1", "db2"].map(|id| mesh.start(kind, id, json!({})));
    eventually_eq(|| all_reached(&upstream), ["db1", "db2"]);
    first.1.kill();
    assert_eq!(all_reached(&upstream), ["db2"]);
}

fn no_connection_fails_while_roots_rotate(kind: Kind) {
    let mesh = Mesh::new();
    let ((upstream, _web), _db) = (mesh.client(kind), mesh.start(kind, "db", json!({})));
    let mut lasting = eventually_some(|| Call::to(&upstream));
    let leaves = || {
        ["web", "db"]
            .map(|name| mesh.agent.get(&format!("/v1/agent/connect/ca/leaf/{name}")).index())
    };
    for config in [json!({"PrivateKeyBits": 384}), json!({"PrivateKeyType": "rsa"})] {
        let before = leaves();
        configure_ca(&mesh.agent, config);
        eventually(|| {
            let is_renewed = leaves().iter().zip(&before).all(|(now, before)| now != before);
            assert_eq!(all_reached(&upstream), ["db"]);
            is_renewed
        });
    }
    assert!(lasting.is_open());
}

fn traffic_outlasts_the_agent(kind: Kind) {
    let mut mesh = Mesh::new();
    let ((upstream, _web), _db) = (mesh.client(kind), mesh.start(kind, "db", json!({})));
    let mut lasting = eventually_some(|| Call::to(&upstream));
    mesh.agent.kill();
    assert_eq!(all_reached(&upstream), ["db"]);
    mesh.agent.restart();
    assert!(lasting.is_open());
    intend(&mesh.agent, "web", "db", "deny");
    eventually_eq(|| reached(&upstream), "nobody");
}

fn a_proxy_needs_its_services_token(kind: Kind) {
    let (grpc, upstream) = (Port::reserve(), Port::reserve());
    let (agent, root) = guarded(server(&grpc));
    let token = |name: &str| {
        let reads = r#"service_prefix "" { policy = "read" } node_prefix "" { policy = "read" }"#;
        let holder =
            Holder::new(&root, name, &format!("{reads} service {name:?} {{ policy = \"write\" }}"));
        format!("-token={}", holder.secret)
    };
    let proxy =
        json!({"Upstreams": [{"DestinationName": "db", "LocalBindPort": upstream.number()}]});
    let (web, db) =
        (Member::register(&root, "web", proxy), Member::register(&root, "db", json!({})));
    let (of_web, of_db) = (token("web"), token("db"));

    let impostor = db.run(&agent, kind, &[&of_web]);
    // Envoy shows gRPC's message as it was sent.
    eventually(|| impostor.log().replace("%20", " ").contains("lacks permission 'service:write'"));
    drop(impostor);

    let _sidecars = [web.run(&agent, kind, &[&of_web]), db.run(&agent, kind, &[&of_db])];
    intend(&root, "web", "db", "allow");
    eventually_eq(|| reached(&upstream), "db");
    root.delete("/v1/config/service-intentions/db").ok();
    eventually_eq(|| reached(&upstream), "nobody");
}

fn a_server_serves_a_proxy_that_has_no_agent(kind: Kind) {
    let mesh = Mesh::new();
    let (upstream, _web) = mesh.client(kind);
    let db = Member::register(&mesh.agent, "db", json!({}));
    mesh.agent.put("/v1/agent/service/deregister/db", "").ok();
    let proxy =
        json!({"DestinationServiceName": "db", "LocalServicePort": db.application.port.number()});
    let service = json!({"Service": "far-db", "Kind": "connect-proxy", "Port": db.port.number(), "Proxy": proxy});
    let node = format!("not-{NODE}");
    mesh.agent
        .put(
            "/v1/catalog/register",
            json!({"Node": node, "Address": "127.0.0.1", "Service": service}),
        )
        .ok();
    let _sidecar = db.run(&mesh.agent, kind, &["-proxy-id=far-db", "-node-name", &node]);
    eventually_eq(|| reached(&upstream), "db");
}
