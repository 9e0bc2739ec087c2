//! Sidecars, proxies and native services, and how they are found.

use tribune_testkit::{Agent, Port, Stub, Value, eventually, eventually_eq, json};

use super::set_entry;
use crate::fixtures::{add_service, check, column, service_ids, status};
use crate::{dev, on_disk};

fn with_sidecar(name: &str, sidecar: Value) -> Value {
    json!({"Name": name, "Port": 80, "Tags": ["v1"], "Connect": {"SidecarService": sidecar}})
}

#[track_caller]
fn listed(agent: &Agent, id: &str) -> Value {
    agent.get("/v1/agent/services").ok().json()[id].take()
}

#[test]
fn a_sidecar_takes_a_free_port_keeps_it_and_goes_with_its_service() {
    let mut agent = on_disk()
        .hcl("ports { sidecar_min_port = 21000  sidecar_max_port = 21001 }")
        .hcl(r#"service { name = "db"  port = 81  connect { sidecar_service {} } }"#)
        .start();
    add_service(&agent, with_sidecar("web", json!({})));
    add_service(&agent, with_sidecar("web", json!({})));
    let refusal = agent.put("/v1/agent/service/register", with_sidecar("api", json!({})));
    refusal.has_status(400).mentions("ports.sidecar_max_port");

    agent.restart();
    let sidecar = listed(&agent, "web-sidecar-proxy");
    assert_eq!(listed(&agent, "db-sidecar-proxy")["Port"], 21000);
    assert_eq!((&sidecar["Port"], &sidecar["Tags"]), (&json!(21001), &json!(["v1"])));
    assert_eq!(sidecar["Proxy"]["LocalServicePort"], 80);
    assert_eq!(check(&agent, "service:web-sidecar-proxy:2")["Type"], "alias");

    agent.put("/v1/agent/service/deregister/web", "").ok();
    assert_eq!(service_ids(&agent), ["db", "db-sidecar-proxy"]);
}

#[test]
fn a_proxy_is_listed_as_it_was_sent_and_read_with_its_defaults() {
    let agent = dev().start();
    let upstream = json!({"DestinationName": "db", "LocalBindPort": 9000, "MeshGateway": {}});
    let proxy = json!({"Upstreams": [upstream], "Config": {"local_connect_timeout_ms": 1}});
    add_service(&agent, with_sidecar("web", json!({"Proxy": proxy})));
    let path = "/v1/agent/service/web-sidecar-proxy";
    let hash = agent.get(path).ok().header("X-Consul-ContentHash").expect("a hash").to_owned();
    let watch = agent.request("GET", &format!("{path}?hash={hash}")).background();

    let config = json!({"protocol": "http", "local_connect_timeout_ms": 2});
    set_entry(&agent, json!({"Kind": "proxy-defaults", "Name": "global", "Config": config}));
    let merged = &watch.wait().ok().json()["Proxy"];
    assert_eq!(merged["Config"], json!({"protocol": "http", "local_connect_timeout_ms": 1}));
    assert_eq!(merged["Upstreams"][0]["Config"], json!({"protocol": "http"}));

    let sent = &listed(&agent, "web-sidecar-proxy")["Proxy"]["Upstreams"][0];
    assert_eq!((&sent["DestinationType"], &sent["Config"]), (&json!(""), &Value::Null));
}

#[test]
fn the_mesh_finds_proxies_and_native_instances() {
    let agent = dev().start();
    let sidecar = json!({"Address": "10.0.0.1", "Check": {"TTL": "1h", "Status": "passing"}});
    add_service(&agent, with_sidecar("web", sidecar));
    let native =
        json!({"Name": "web", "ID": "own", "Address": "10.0.0.2", "Connect": {"Native": true}});
    add_service(&agent, native);
    let found = || column(agent.get("/v1/health/connect/web?passing"), "/Service/ID");
    eventually_eq(found, ["own", "web-sidecar-proxy"]);
    assert_eq!(agent.dns("web.connect.consul", "A").answers(), ["10.0.0.1", "10.0.0.2"]);

    agent.post("/v1/query", json!({"Name": "q", "Service": {"Service": "web"}})).ok();
    agent.put("/v1/agent/check/fail/service:web-sidecar-proxy", "").ok();
    eventually_eq(found, ["own"]);
    let nodes = &agent.get("/v1/query/q/execute?connect=true").ok().json()["Nodes"];
    assert_eq!((&nodes[0]["Service"]["ID"], &nodes[1]), (&json!("own"), &Value::Null));
}

#[test]
fn an_exposed_check_goes_through_the_proxy() {
    let (proxy, closed) = (Stub::answering(&[200]), Port::reserve());
    let port = proxy.addr().port();
    let agent = dev()
        .hcl(format!("ports {{ expose_min_port = {port}  expose_max_port = {port} }}"))
        .start();
    let mut service = with_sidecar("web", json!({"Proxy": {"Expose": {"Checks": true}}}));
    service["Check"] =
        json!({"HTTP": format!("http://{}/health", closed.addr()), "Interval": "1s"});
    add_service(&agent, service);
    eventually(|| status(&agent, "service:web") == "passing");
    assert!(proxy.received()[0].starts_with("GET /health "));
    let paths =
        &agent.get("/v1/agent/service/web-sidecar-proxy").json()["Proxy"]["Expose"]["Paths"];
    assert_eq!(paths[0]["LocalPathPort"], closed.number());
}

#[test]
fn a_proxy_cannot_claim_another_service_by_its_id() {
    let (agent, closed) = (dev().start(), Port::reserve());
    let check = json!({"HTTP": format!("http://{}/health", closed.addr()), "Interval": "1h"});
    add_service(&agent, json!({"Name": "db", "Check": check}));
    let proxy = json!({"DestinationServiceName": "web", "DestinationServiceID": "db", "Expose": {"Checks": true}});
    add_service(
        &agent,
        json!({"Name": "impostor", "Kind": "connect-proxy", "Port": 1, "Proxy": proxy}),
    );
    let exposed = &agent.get("/v1/agent/service/impostor").json()["Proxy"]["Expose"];
    assert_eq!(*exposed, json!({"Checks": true}));
    agent
        .cli(&["connect", "envoy", "-bootstrap", "-sidecar-for=db"])
        .fails_with("No sidecar proxy");
}

#[test]
fn what_no_proxy_could_do_is_refused_and_changes_nothing() {
    let agent = dev().start();
    let upstream = |more: Value| {
        let mut upstream = json!({"DestinationName": "db", "LocalBindPort": 1});
        upstream
            .as_object_mut()
            .expect("an object")
            .extend(more.as_object().cloned().expect("an object"));
        upstream
    };
    for (proxy, phrase) in [
        (json!({"Upstreams": [upstream(json!({"LocalBindPort": 0}))]}), "needs a LocalBindPort"),
        (json!({"Upstreams": [upstream(json!({"Datacenter": "dc2"}))]}), "federation"),
        (json!({"Upstreams": [upstream(json!({"DestinationPeer": "far"}))]}), "DestinationPeer"),
        (
            json!({"Upstreams": [upstream(json!({})), upstream(json!({"DestinationName": "x"}))]}),
            "duplicates",
        ),
        (json!({"Config": {"protocol": "htp"}}), "protocol"),
        (json!({"Config": {"bind_address": "web.example"}}), "not an IP address"),
        (
            json!({"Config": {"envoy_public_listener_json": "{"}}),
            "envoy_public_listener_json is not a JSON object",
        ),
        (json!({"LocalServiceAddress": "web.example"}), "not an IP address"),
        (json!({"Expose": {"Paths": [{"Path": "health"}]}}), "start with a slash"),
    ] {
        let service = with_sidecar("web", json!({"Proxy": proxy}));
        agent.put("/v1/agent/service/register", service).has_status(400).mentions(phrase);
    }
    assert_eq!(service_ids(&agent), [""; 0]);
}
