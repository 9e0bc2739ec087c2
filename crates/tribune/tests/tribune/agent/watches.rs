//! Watches in the configuration.

use tribune_testkit::{Stub, Value, eventually, eventually_eq, eventually_some, json};

use crate::dev;
use crate::fixtures::add_service;

fn watching(watches: Value) -> String {
    json!({"watches": watches}).to_string()
}

#[test]
fn each_type_of_watch_runs_its_handler() {
    let mut watches = json!([
        {"type": "key", "key": "app/web"},
        {"type": "keyprefix", "prefix": "app/"},
        {"type": "services"},
        {"type": "service", "service": "web", "tag": ["v1"]},
        {"type": "checks", "state": "critical"},
        {"type": "event", "name": "web"},
        {"type": "nodes"},
    ]);
    let mut files = Vec::new();
    for watch in watches.as_array_mut().unwrap() {
        files.push(watch["type"].as_str().unwrap().to_owned());
        watch["args"] = json!(["sh", "-c", r#"cat >> "$0""#, watch["type"]]);
    }
    let agent = dev().file("conf.d/watches.json", watching(watches)).start();
    agent.put("/v1/kv/app/web", "1").ok();
    agent.put("/v1/event/fire/web", "").ok();
    agent.put("/v1/catalog/register", json!({"Node": "web", "Address": "10.0.0.1"})).ok();
    add_service(&agent, json!({"Name": "web", "Tags": ["v1"], "Check": {"TTL": "1h"}}));
    for file in files {
        eventually(|| agent.read(&file).contains("web"));
    }
}

#[test]
fn an_http_handler_gets_the_result_and_its_index() {
    let handler = Stub::answering(&[200]);
    let config = json!({"path": handler.url() + "hook", "header": {"X-Team": ["core"]}});
    let watch =
        json!({"type": "key", "key": "a", "handler_type": "http", "http_handler_config": config});
    let agent = dev().file("conf.d/watches.json", watching(json!([watch]))).start();
    agent.put("/v1/kv/a", "blue").ok();
    let call =
        eventually_some(|| handler.received().pop().filter(|call| call.contains("Ymx1ZQ==")));
    let index = format!("x-consul-index: {}\r\n", agent.get("/v1/kv/a").index());
    for part in ["post /hook ", "x-team: core\r\n", &index] {
        assert!(call.to_lowercase().contains(part), "no {part:?} in {call}");
    }
}

#[test]
fn a_reload_adds_watches_without_calling_the_others_again() {
    let watch = |file| json!({"type": "key", "key": "a", "handler": format!("cat >> {file}")});
    let agent = dev().start();
    let reload = |watches| {
        agent.write("conf.d/watches.json", watching(watches));
        agent.put("/v1/agent/reload", "").ok();
    };
    let calls = |file| agent.read(file).lines().count();
    agent.put("/v1/kv/a", "old").ok();
    reload(json!([watch("kept"), watch("dropped")]));
    eventually_eq(|| [calls("kept"), calls("dropped")], [1, 1]);
    reload(json!([watch("added"), watch("kept")]));
    eventually_eq(|| calls("added"), 1);
    agent.put("/v1/kv/a", "new").ok();
    eventually(|| ["kept", "added"].iter().all(|file| agent.read(file).contains("bmV3")));
    assert_eq!([calls("kept"), calls("added"), calls("dropped")], [2, 2, 1]);
}

#[test]
fn a_failing_handler_is_logged_with_its_output() {
    let watch = json!({"type": "nodes", "handler": "echo out of $((40 + 2)) inodes; exit 3"});
    let agent = dev().file("conf.d/watches.json", watching(json!([watch]))).start();
    agent.wait_for_log("out of 42 inodes");
}
