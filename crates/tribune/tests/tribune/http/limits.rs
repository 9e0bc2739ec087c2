//! Each limit admits what reaches it, names itself to what passes it, and changes nothing.

use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use tribune_testkit::{Value, eventually_eq, eventually_some, exchange_tcp, json};

use crate::dev;
use crate::fixtures::service_ids;

const KIB: usize = 1024;

fn set(key: impl ToString, size: usize) -> Value {
    let value = BASE64_STANDARD.encode(vec![0; size]);
    json!({"KV": {"Verb": "set", "Key": key.to_string(), "Value": value}})
}

#[test]
fn a_value_may_have_512_kib() {
    let agent = dev().start();
    agent.put("/v1/kv/a", vec![1; 512 * KIB]).ok();
    agent.put("/v1/kv/a", vec![2; 512 * KIB + 1]).has_status(413).mentions("kv_max_value_size");
    assert!(agent.get("/v1/kv/a?raw").body == vec![1; 512 * KIB]);
}

#[test]
fn the_limits_on_values_and_transactions_can_be_set() {
    let agent = dev().hcl("limits { kv_max_value_size = 100, txn_max_req_len = 1000 }").start();
    agent.put("/v1/kv/a", vec![0; 101]).has_status(413);
    agent.put("/v1/txn", json!([set("a", 101)])).has_status(413).mentions("kv_max_value_size");
    let many: Value = (0..10).map(|key| set(key, 100)).collect();
    agent.put("/v1/txn", many).has_status(413).mentions("txn_max_req_len");
    assert_eq!(agent.get("/v1/kv/?keys").json(), json!([]));
    agent.put("/v1/txn", json!([set("a", 100)])).ok();
}

#[test]
fn a_transaction_may_have_128_operations_and_is_all_or_nothing() {
    let agent = dev().start();
    let sets = |count: usize| (0..count).map(|key| set(key, 1)).collect::<Value>();
    agent.put("/v1/txn", sets(129)).has_status(413).mentions("129 > 128");
    let failing = json!([set("a", 1), {"KV": {"Verb": "get", "Key": "absent"}}]);
    assert_eq!(agent.put("/v1/txn", failing).has_status(409).json()["Errors"][0]["OpIndex"], 1);
    assert_eq!(agent.get("/v1/kv/?keys").json(), json!([]));
    agent.put("/v1/txn", sets(128)).ok();
}

#[test]
fn other_bodies_may_have_one_mib() {
    let agent = dev().start();
    let padded = |size: usize| format!(r#"{{"Name":"web"}}{}"#, " ".repeat(size - 14));
    for path in
        ["agent/service/register", "agent/check/register", "catalog/register", "session/create"]
    {
        let reply = agent.put(&format!("/v1/{path}"), padded(KIB * KIB + 1));
        reply.has_status(413).mentions("max size: 1048576 bytes");
    }
    assert!(service_ids(&agent).is_empty());
    agent.put("/v1/agent/service/register", padded(KIB * KIB)).ok();
}

#[test]
fn an_oversized_body_is_refused_whether_declared_or_chunked() {
    let agent = dev().hcl("limits { kv_max_value_size = 3 }").start();
    for rest in [
        "Content-Length: 1000000000000\r\n\r\n",
        "Content-Length: 4\r\nExpect: 100-continue\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n",
    ] {
        let request = format!("PUT /v1/kv/a HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{rest}");
        let reply = exchange_tcp(agent.http_addr(), request);
        assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
    }
    agent.get("/v1/kv/a").has_status(404);
}

#[test]
fn deep_nesting_is_refused() {
    let agent = dev().start();
    let deep = format!(r#"{{"Name":"web","Meta":{}}}"#, "[".repeat(100_000));
    for path in ["agent/service/register", "catalog/register", "session/create", "txn"] {
        agent.put(&format!("/v1/{path}"), &deep).has_status(400).mentions("decode failed");
    }
}

#[test]
fn filters_are_bounded_in_length_depth_and_patterns() {
    let agent = dev().start();
    let filtered = |filter: String| agent.get(&format!("/v1/catalog/nodes?filter={filter}"));
    let nested = |depth| format!("{}Node==n1{}", "(".repeat(depth), ")".repeat(depth));
    let patterns = |count| vec!["Node matches n1"; count].join(" or ");
    // A bad filter is a 500 in Consul.
    filtered(nested(60)).ok().mentions("n1");
    filtered(nested(10_000)).has_status(500).mentions("64");
    filtered(format!("{}Node==n1", "not+".repeat(5_000))).has_status(500).mentions("64");
    filtered(patterns(64)).ok().mentions("n1");
    filtered(patterns(65)).has_status(500).mentions("64");
    filtered(format!("Node=={}", "a".repeat(32 * KIB))).has_status(500).mentions("32");
    filtered("Node matches `(a%7B1000%7D)%7B1000%7D`".into()).has_status(500);
}

#[test]
fn metadata_and_events_are_bounded() {
    let agent = dev().start();
    let pairs = |count| (0..count).map(|n| (format!("k{n}"), "v")).collect::<Value>();
    let with = |meta| agent.put("/v1/agent/service/register", json!({"Name": "a", "Meta": meta}));
    with(pairs(65)).has_status(400).mentions("64");
    with(json!({"k": "v".repeat(513)})).has_status(400).mentions("512");
    with(json!({"k".repeat(129): "v"})).has_status(400).mentions("128");
    with(pairs(64)).ok();

    assert_ne!(agent.put("/v1/event/fire/e", vec![0; 513]).mentions("512").status, 200);
    assert_eq!(agent.get("/v1/event/list").json(), json!([]));
}

#[test]
fn headers_are_bounded() {
    let agent = dev().hcl("http_config { max_header_bytes = 16384 }").start();
    for (size, status) in [(15 * KIB, "200"), (40 * KIB, "431")] {
        let head = format!(
            "GET /v1/status/leader HTTP/1.1\r\nConnection: close\r\nX: {}\r\n\r\n",
            "a".repeat(size)
        );
        let reply = exchange_tcp(agent.http_addr(), head);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{size}: {reply}");
    }
}

#[test]
fn writes_are_shed_while_too_many_wait_and_sessions_live_on() {
    let agent = dev().start();
    let session = crate::fixtures::create_session(&agent, json!({"TTL": "1h"}));
    agent.put("/v1/agent/check/register", json!({"Name": "beat", "TTL": "1h"})).ok();
    let stall = |_| {
        let mut stream = TcpStream::connect(agent.http_addr()).unwrap();
        let head = "PUT /v1/kv/slow HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
        std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
        stream
    };
    // One of these is itself shed if it comes while the probing write is under way.
    let mut stalled = Vec::from_iter((0..128).map(stall));
    let refusal = eventually_some(|| {
        stalled.extend((stalled.len() < 160).then(|| stall(0)));
        Some(agent.put("/v1/kv/key", "")).filter(|reply| reply.status != 200)
    });
    assert_eq!(refusal.has_status(503).mentions("was not made").header("retry-after"), Some("1"));
    agent.put(&format!("/v1/session/renew/{session}"), "").ok();
    for verdict in ["pass", "warn", "fail"] {
        agent.put(&format!("/v1/agent/check/{verdict}/beat"), "").ok();
    }
    agent.get("/v1/catalog/nodes").ok();
    drop(stalled);
    eventually_eq(|| agent.put("/v1/kv/key", "").status, 200);
}

#[test]
fn a_connection_too_many_is_told_why() {
    let agent = dev().hcl("limits { http_max_conns_per_client = 4 }").start();
    let mut idle = Vec::new();
    let refusal = eventually_some(|| {
        idle.push(TcpStream::connect(agent.http_addr()).unwrap());
        Some(agent.get("/v1/status/leader")).filter(|reply| reply.status != 200)
    });
    refusal.has_status(429).mentions("127.0.0.1 has 4 open").mentions("http_max_conns_per_client");
    drop(idle);
    eventually_eq(|| agent.get("/v1/status/leader").status, 200);
}
