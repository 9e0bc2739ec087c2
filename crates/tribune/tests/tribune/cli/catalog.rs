//! `catalog` and `services`

use tribune_testkit::json;

use crate::dev;
use crate::fixtures::{register, service_ids};

#[test]
fn catalog_prints_consuls_tables() {
    let agent = dev().flag("-node-id=11111111-2222-3333-4444-555555555555").start();
    register(&agent, "far", "web", &["v1", "blue"]);
    agent.cli(&["catalog", "datacenters"]).prints("dc1\n");
    agent.cli(&["catalog", "nodes"]).prints(
        "Node  ID        Address    DC\n\
         far             10.0.0.1   dc1\n\
         n1    11111111  127.0.0.1  dc1\n",
    );
    agent.cli(&["catalog", "nodes", "-detailed"]).ok().mentions("lan=127.0.0.1");
    agent.cli(&["catalog", "services"]).prints("consul\nweb\n");
    agent.cli(&["catalog", "services", "-node=far", "-tags"]).prints("web      blue,v1\n");
    agent.cli(&["catalog", "nodes", "-service=db"]).prints("").mentions("No nodes match");
    agent.cli(&["catalog", "nodes", "-datacenter=dc9"]).fails_with("No path to datacenter");
}

#[test]
fn catalog_prints_json_even_for_nothing() {
    let agent = dev().start();
    register(&agent, "far", "web", &["v1"]);
    let listing = |kind, flag| agent.cli(&["catalog", kind, "-format=json", flag]).ok().json();
    assert_eq!(listing("datacenters", "-stale"), json!(["dc1"]));
    assert_eq!(listing("services", "-stale"), json!({"consul": [], "web": ["v1"]}));
    assert_eq!(listing("services", "-node=absent"), json!({}));
    assert_eq!(listing("nodes", "-service=web")[0]["Node"], "far");
    assert_eq!(listing("nodes", "-node-meta=rack=9"), json!([]));
}

#[test]
fn services_are_registered_from_flags() {
    let agent = dev().start();
    let flags = "services register -name=web -id=w1 -port 80 -tag=a -tag=b -meta=k=v=w";
    agent.cli(&Vec::from_iter(flags.split(' '))).prints("Registered service: web\n");
    let service = agent.get("/v1/agent/service/w1").json();
    let fields = ["Port", "Tags", "Meta"].map(|field| &service[field]);
    assert_eq!(json!(fields), json!([80, ["a", "b"], {"k": "v=w"}]));
    agent.cli(&["services", "deregister", "-id=w1"]).prints("Deregistered service: w1\n");
    agent.cli(&["services", "deregister", "-id=w1"]).fails_with("Unknown service ID");
}

#[test]
fn services_are_registered_from_files_all_or_none() {
    let agent = dev().start();
    agent.write("web.hcl", "service {\r\n name = \"web\"\r\n check { ttl = \"1h\" }\r\n}\r\n");
    agent.write("db.json", r#"{"Service": {"Name": "db", "ID": "db1"}}"#);
    agent.write("typo.hcl", r#"service { name = "cache", prot = 1 }"#);
    agent.cli(&["services", "register", "web.hcl", "typo.hcl"]).fails_with("did you mean `port`");
    assert!(service_ids(&agent).is_empty());

    agent.cli(&["services", "register", "web.hcl", "db.json"]).ok();
    assert_eq!(service_ids(&agent), ["db1", "web"]);
    agent.put("/v1/agent/check/pass/service:web", "").ok();
    agent.cli(&["services", "deregister", "web.hcl", "db.json"]).ok();
    assert!(service_ids(&agent).is_empty());
}
