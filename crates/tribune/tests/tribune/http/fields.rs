//! Fields of replies that clients rely on.

use tribune_testkit::{Value, json};

use crate::dev;

#[test]
fn the_catalog_records_connect_native_and_refuses_a_sidecar() {
    let agent = dev().start();
    let register = |id: &str, connect: Value| {
        let service = json!({"ID": id, "Service": "web", "Connect": connect});
        agent.put("/v1/catalog/register", json!({"Node": "a", "Address": "a", "Service": service}))
    };
    register("native", json!({"Native": true, "SidecarService": null})).ok();
    register("plain", Value::Null).ok();
    register("proxied", json!({"SidecarService": {}})).has_status(400).mentions("only an agent");

    let all = agent.get("/v1/catalog/service/web").ok().json();
    assert_eq!(all[0]["ServiceConnect"], json!({"Native": true}));
    assert_eq!(all[1]["ServiceConnect"], json!({}));
    let plain = agent.get("/v1/health/service/web?filter=Service.Connect.Native==false").json();
    assert_eq!((&plain[0]["Service"]["ID"], plain.get(1)), (&json!("plain"), None));
}

#[test]
fn a_transaction_gives_no_tags_as_null() {
    let agent = dev().start();
    let ops = |id: &str, tags: Value| {
        let service = json!({"ID": id, "Service": "web", "Tags": tags});
        let check = json!({"Node": "a", "CheckID": id, "ServiceID": id});
        json!([
            {"Node": {"Verb": "set", "Node": {"Node": "a", "Address": "a"}}},
            {"Service": {"Verb": "set", "Node": "a", "Service": service}},
            {"Check": {"Verb": "set", "Check": check}},
        ])
    };
    for (id, tags) in [("bare", Value::Null), ("tagged", json!(["v1"]))] {
        let results = &agent.put("/v1/txn", ops(id, tags.clone())).ok().json()["Results"];
        assert_eq!(results[1]["Service"].get("Tags"), Some(&tags));
        assert_eq!(results[2]["Check"].get("ServiceTags"), Some(&tags));
    }
    assert_eq!(agent.get("/v1/health/node/a").json()[0]["ServiceTags"], json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn the_agent_describes_its_machine() {
    let facts = dev().start().get("/v1/agent/host").ok().json();
    assert_eq!(facts["Errors"], Value::Null);
    let hostname = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(facts["Host"]["hostname"], hostname.trim());
    assert_eq!(facts["CPU"][0]["cpu"], 0);
    assert!(facts["Memory"]["total"].as_u64() > facts["Memory"]["free"].as_u64());
    assert!(facts["CollectionTime"].as_u64() > Some(0));
}

#[test]
fn each_kind_of_write_is_timed() {
    let telemetry = r#"telemetry { prometheus_retention_time = "10m" disable_hostname = true }"#;
    let agent = dev().hcl(telemetry).start();
    agent.put("/v1/kv/a", "1").ok();
    agent.delete("/v1/kv/a").ok();
    agent.put("/v1/txn", json!([{"KV": {"Verb": "set", "Key": "b"}}])).ok();
    agent.put("/v1/session/create", "").ok();
    (agent.get("/v1/agent/metrics?format=prometheus"))
        .mentions("consul_kvs_apply_count 2\n")
        .mentions("consul_txn_apply_count 1\n")
        .mentions("consul_session_apply_count 1\n");
}
