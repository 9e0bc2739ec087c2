//! The audit log.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use tribune_testkit::{Agent, Value, eventually, eventually_some, json};

use super::{Holder, UNKNOWN, guarded};
use crate::dev;
use crate::fixtures::{add_service, keys, text};

fn audit_to(path: &str) -> String {
    format!(
        r#"audit {{ enabled = true  sink "main" {{ type = "file"  format = "json"  path = {path:?} }} }}"#
    )
}

fn lines(agent: &Agent, file: &str) -> Vec<Value> {
    let text = agent.read(file);
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
}

#[test]
fn writes_and_refusals_are_recorded_and_reads_are_not() {
    let (mut agent, root) = guarded(dev().hcl(audit_to("audit.json")));
    let rules = r#"key "a" { policy = "write" }  service "web" { policy = "write" }"#;
    let app = Holder::new(&root, "app", rules);
    app.put("/v1/kv/a", "private").ok();
    app.get("/v1/kv/a").ok();
    app.get("/v1/kv/b").has_status(403);
    app.put("/v1/txn", json!([{"KV": {"Verb": "set", "Key": "b"}}])).has_status(409);
    add_service(&agent, json!({"Name": "web", "Token": app.secret}));
    agent.with_token(UNKNOWN).delete("/v1/kv/a").has_status(403);
    agent.stop();

    let all = lines(&agent, "audit.json");
    let start = all.iter().position(|line| line["path"] == "/v1/acl/token").unwrap();
    assert_eq!(all[start]["subjects"], json!([format!("token {}", app.accessor)]));
    let fields = ["accessor_id", "method", "path", "status", "subjects"];
    let seen: Vec<_> =
        all[start + 1..].iter().map(|line| json!(fields.map(|it| &line[it]))).collect();
    let id = &app.accessor;
    let expected = [
        json!([id, "PUT", "/v1/kv/a", 200, null]),
        json!([id, "GET", "/v1/kv/b", 403, null]),
        json!([id, "PUT", "/v1/txn", 409, ["key b"]]),
        json!([id, "PUT", "/v1/agent/service/register", 200, ["service web"]]),
        json!([null, "DELETE", "/v1/kv/a", 403, null]),
    ];
    assert_eq!(seen, expected);
    let write = &all[start + 1];
    assert_eq!(
        keys(write),
        ["accessor_id", "client", "method", "path", "status", "time", "version"]
    );
    assert_eq!((&write["version"], &write["client"]), (&json!(1), &json!("127.0.0.1")));
    for (offset, reason) in [(2, "'key:read'"), (3, "'key:write'"), (5, "ACL not found")] {
        assert!(text(&all[start + offset]["reason"]).contains(reason), "{}", all[start + offset]);
    }
}

#[test]
fn a_write_is_recorded_though_its_client_hangs_up() {
    let agent = dev().hcl(audit_to("audit.json")).start();
    let mut client = TcpStream::connect(agent.http_addr()).unwrap();
    let head =
        "PUT /v1/kv/a HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n";
    client.write_all(head.as_bytes()).unwrap();
    client.peek(&mut [0]).unwrap();
    drop(client);
    let line = eventually_some(|| lines(&agent, "audit.json").pop());
    assert_eq!(line["path"], "/v1/kv/a");
    assert_ne!(line["status"], 200);
}

#[test]
fn a_reload_reopens_the_file_for_its_owner_alone() {
    let agent = dev().hcl(audit_to("audit.json")).start();
    let mode = || fs::metadata(agent.path("audit.json")).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(), 0o600);
    agent.put("/v1/kv/before", "").ok();
    fs::rename(agent.path("audit.json"), agent.path("audit.json.1")).unwrap();
    agent.write("audit.json", "");
    agent.put("/v1/agent/reload", "").ok();
    agent.put("/v1/kv/after", "").ok();
    eventually(|| agent.read("audit.json").contains("/v1/kv/after"));
    eventually(|| agent.read("audit.json.1").contains("/v1/kv/before"));
    assert_eq!(mode(), 0o600);

    agent.set_hcl(audit_to("missing/audit.json"));
    agent.put("/v1/agent/reload", "").has_status(500).mentions("missing/audit.json");
    agent.put("/v1/kv/still", "").ok();
    eventually(|| agent.read("audit.json").contains("/v1/kv/still"));
}

#[test]
fn a_log_that_cannot_be_kept_stops_the_start() {
    for (config, cause) in [
        (audit_to("missing/audit.json"), "missing/audit.json"),
        ("audit { enabled = true }".into(), "no sink"),
        (r#"audit { enabled = true  sink "a" { type = "file" } }"#.into(), "no `path`"),
        (
            r#"audit { enabled = true  sink "a" { path = "a" }  sink "b" { path = "b" } }"#.into(),
            "one sink",
        ),
    ] {
        let said = dev().hcl(config).start_fails().text();
        assert!(said.contains(cause), "no {cause:?} in {said}");
    }
}

#[test]
fn sink_keys_without_effect_are_warned_of() {
    let sink = r#"sink "a" { path = "audit.json"  mode = "0644"  rotate_duration = "24h" }"#;
    let agent = dev().hcl(format!("audit {{ enabled = true  {sink} }}")).start();
    agent.wait_for_log("`rotate_duration` has no effect");
    agent.wait_for_log("`mode` has no effect");
}
