//! `block_endpoints` and `allow_write_http_from`.

use crate::dev;

#[test]
fn a_blocked_endpoint_is_refused_however_it_is_spelled() {
    let agent = dev().hcl(r#"http_config { block_endpoints = ["/v1/kv/secret"] }"#).start();
    for path in ["/v1/kv/secret", "/v1/kv/secret/a?raw", "/v1/%6bv/secret", "/v1%2fkv/secret"] {
        agent.get(path).has_status(403).mentions("block_endpoints");
        agent.put(path, "x").has_status(403);
    }
    for path in ["/v1//kv/secret", "/v1/kv/open/../secret"] {
        assert_eq!(agent.get(path).has_status(301).header("Location"), Some("/v1/kv/secret"));
    }
    agent.put("/v1/kv/open", "x").ok();
}

#[test]
fn writes_are_taken_only_from_the_listed_networks() {
    let from = |network| format!("http_config {{ allow_write_http_from = [{network:?}] }}");
    let agent = dev().hcl(from("127.0.0.0/8")).start();
    agent.put("/v1/kv/a", "kept").ok();

    agent.set_hcl(from("192.0.2.0/24"));
    agent.put("/v1/agent/reload", "").ok();
    let forwarded = agent.request("PUT", "/v1/kv/a").header("X-Forwarded-For", "192.0.2.1");
    for refused in [
        forwarded.send(),
        agent.delete("/v1/kv/a"),
        agent.post("/v1/query", "{}"),
        agent.put("/v1/agent/leave", ""),
    ] {
        refused.has_status(403).mentions("127.0.0.1 is not in http_config.allow_write_http_from");
    }
    assert_eq!(agent.get("/v1/kv/a?raw").ok().text(), "kept");
}
