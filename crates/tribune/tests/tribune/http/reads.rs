//! The parameters that shape a read.

use tribune_testkit::{eventually_eq, json};

use crate::dev;
use crate::fixtures::{add_service, column, keys, register};

#[test]
fn a_reply_says_how_consistent_it_is() {
    let agent = dev().start();
    for (query, mode) in [
        ("", "leader"),
        ("?stale", "stale"),
        ("?max_stale=5s", "stale"),
        ("?consistent", "consistent"),
    ] {
        let reply = agent.get(&format!("/v1/catalog/nodes{query}")).ok();
        assert_eq!(reply.header("X-Consul-Effective-Consistency"), Some(mode), "{query}");
        assert_eq!(reply.header("X-Consul-KnownLeader"), Some("true"));
        assert_eq!(reply.header("X-Consul-LastContact"), Some("0"));
    }
    for query in ["stale&consistent", "cached&consistent"] {
        agent.get(&format!("/v1/catalog/nodes?{query}")).has_status(400).mentions("conflicting");
    }
}

#[test]
fn discovery_max_stale_applies_to_discovery_alone() {
    let agent = dev().hcl(r#"discovery_max_stale = "5s""#).start();
    for (path, mode) in [
        ("/v1/health/service/web", "stale"),
        ("/v1/health/service/web?leader", "leader"),
        ("/v1/kv/?keys", "leader"),
    ] {
        assert_eq!(agent.get(path).header("X-Consul-Effective-Consistency"), Some(mode), "{path}");
    }
}

#[test]
fn a_cached_read_hits_and_follows_changes() {
    let agent = dev().start();
    let read = || agent.get("/v1/health/service/web?cached").ok();
    assert_eq!(read().header("X-Cache"), Some("MISS"));
    let again = read();
    assert_eq!((again.header("X-Cache"), again.header("Age")), (Some("HIT"), Some("0")));
    register(&agent, "a", "web", &[]);
    eventually_eq(|| column(read(), "/Node/Node"), ["a"]);

    agent.set_hcl("http_config { use_cache = false }");
    agent.put("/v1/agent/reload", "").ok();
    assert_eq!(read().header("X-Cache"), None);
}

#[test]
fn filters_tags_and_node_meta_select() {
    let agent = dev().start();
    for (node, rack, tags) in [("a", "1", ["blue", "v1"]), ("b", "2", ["blue", "v2"])] {
        let service = json!({"Service": "web", "Tags": tags, "Meta": {"rack": rack}});
        let body = json!({
            "Node": node, "Address": "10.0.0.1", "NodeMeta": {"rack": rack}, "Service": service,
        });
        agent.put("/v1/catalog/register", body).ok();
    }
    for (query, nodes) in [
        ("tag=blue", &["a", "b"][..]),
        ("tag=blue&tag=v2", &["b"]),
        ("tag=green", &[]),
        ("node-meta=rack:1", &["a"]),
        (r#"filter=Service.Meta.rack == "2""#, &["b"]),
        (r#"filter=Node.Node matches "^[ab]$" and "v1" not in Service.Tags"#, &["b"]),
        ("tag=v1&filter=Node.Meta.rack != `1`", &[]),
    ] {
        let reply = agent.get(&format!("/v1/health/service/web?{query}"));
        assert_eq!(column(reply, "/Node/Node"), nodes, "{query}");
    }
    add_service(&agent, json!({"Name": "web", "Port": 80}));
    add_service(&agent, json!({"Name": "db", "Port": 5432}));
    assert_eq!(keys(&agent.get("/v1/agent/services?filter=Port == 80").json()), ["web"]);
}

#[test]
fn a_wrong_selector_is_refused_even_when_nothing_would_be_listed() {
    let agent = dev().start();
    for path in [
        "agent/checks",
        "agent/members",
        "agent/services",
        "catalog/node/none",
        "catalog/node-services/none",
        "catalog/nodes",
        "catalog/service/none",
        "catalog/services",
        "health/checks/none",
        "health/node/none",
        "health/service/none",
        "health/state/critical",
    ] {
        agent.get(&format!("/v1/{path}?filter=Colour == red")).has_status(500).mentions("Colour");
    }
}

#[test]
fn near_sorts_by_round_trip_time() {
    let agent = dev().start();
    for (node, x) in [("a", 0.3), ("b", 0.1), ("c", 0.2)] {
        register(&agent, node, "web", &[]);
        let coord = json!({"Vec": [x, 0, 0, 0, 0, 0, 0, 0], "Error": 1.5, "Height": 1e-5});
        agent.put("/v1/coordinate/update", json!({"Node": node, "Coord": coord})).ok();
    }
    let order = |path, pointer| column(agent.get(path), pointer);
    eventually_eq(|| order("/v1/health/service/web?near=a", "/Node/Node"), ["a", "c", "b"]);
    eventually_eq(|| order("/v1/catalog/service/web?near=_agent", "/Node"), ["b", "c", "a"]);
    assert_eq!(order("/v1/catalog/service/web?near=nowhere", "/Node"), ["a", "b", "c"]);
}

#[test]
fn a_multi_port_service_reports_its_default_as_port() {
    let agent = dev().start();
    let ports = json!([
        {"Name": "admin", "Port": 9090, "Default": false},
        {"Name": "http", "Port": 8080, "Default": true},
    ]);
    add_service(&agent, json!({"Name": "web", "Ports": ports}));
    for (path, port, list) in [
        ("/v1/agent/service/web", "/Port", "/Ports"),
        ("/v1/health/service/web", "/0/Service/Port", "/0/Service/Ports"),
        ("/v1/catalog/service/web", "/0/ServicePort", "/0/ServicePorts"),
    ] {
        let reply = agent.get(path).ok().json();
        assert_eq!(reply.pointer(port), Some(&json!(8080)), "{path}");
        assert_eq!(reply.pointer(list), Some(&ports), "{path}");
    }
    assert_eq!(agent.dns("web.service.consul", "SRV").answers(), ["1 1 8080 n1.node.dc1.consul."]);

    let no_default = json!({"Name": "db", "Ports": [{"Name": "a", "Port": 1}]});
    agent.put("/v1/agent/service/register", no_default).has_status(400).mentions("efault");
}

#[test]
fn weights_and_tagged_addresses_reach_the_catalog() {
    let agent = dev().start();
    let weights = json!({"Passing": 10, "Warning": 2});
    let wan = json!({"Address": "198.51.100.7", "Port": 443});
    add_service(
        &agent,
        json!({"Name": "web", "Weights": weights, "TaggedAddresses": {"wan": wan}}),
    );
    let service = &agent.get("/v1/health/service/web").json()[0]["Service"];
    assert_eq!((&service["Weights"], &service["TaggedAddresses"]["wan"]), (&weights, &wan));
}

#[test]
fn a_parameter_without_effect_is_warned_of_once() {
    let mut agent = dev().start();
    for path in [
        "/v1/health/service/web?pasing",
        "/v1/health/service/db?pasing",
        "/v1/session/list?filter=Name == a",
        "/v1/health/service/web?passing&tag=a&tag=b&near=_agent&dc=dc1&wait=1s&pretty",
        "/v1/agent/services?stale",
    ] {
        agent.get(path).ok();
    }
    agent.get("/v1/kv/absent?raw").has_status(404);
    for command in
        ["lock a true", "kv get -keys -stale", "members -wan", "maint -enable", "catalog nodes"]
    {
        agent.cli(&Vec::from_iter(command.split(' '))).ok();
    }
    let log = agent.stop().text();
    let warnings: Vec<_> =
        log.lines().filter(|line| line.contains("parameter that has no")).collect();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].contains("?pasing in GET /v1/health/service/*"), "{warnings:?}");
    assert!(warnings[1].contains("?filter in GET /v1/session/list"), "{warnings:?}");
}
