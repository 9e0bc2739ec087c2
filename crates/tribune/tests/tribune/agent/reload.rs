//! Reading the configuration again.

use tribune_testkit::{Signal, Stub, eventually_eq, json};

use crate::dev;
use crate::fixtures::{add_service, column, keys, service_ids, status};

#[test]
fn sighup_applies_the_files_and_keeps_what_came_over_http() {
    let agent = dev().hcl(r#"service { name = "old" }"#).start();
    add_service(&agent, json!({"Name": "api"}));
    agent.write("conf.d/new.json", r#"{"service": {"name": "new"}}"#);
    agent.set_hcl(r#"node_meta { rack = "r2" }"#);
    agent.signal(Signal::SIGHUP);
    eventually_eq(|| keys(&agent.get("/v1/catalog/services").json()), ["api", "consul", "new"]);
    eventually_eq(|| column(agent.get("/v1/catalog/nodes?node-meta=rack:r2"), "/Node"), ["n1"]);
}

#[test]
fn limits_and_dns_settings_change_without_a_restart() {
    let agent = dev().start();
    agent.set_hcl(r#"limits { kv_max_value_size = 1 }, dns_config { node_ttl = "7s" }"#);
    agent.cli(&["reload"]).prints("Configuration reload triggered\n");
    agent.put("/v1/kv/a", "12").has_status(413);
    assert_eq!(agent.dns("n1.node.consul", "A").message.answers[0].ttl, 7);
}

#[test]
fn a_reload_disturbs_no_check() {
    let target = Stub::answering(&[200, 500]);
    let agent = dev()
        .hcl(r#"check { name = "ttl", ttl = "1h" }"#)
        .hcl(format!(r#"check {{ name = "http", http = "{}", interval = "1h" }}"#, target.url()))
        .start();
    agent.put("/v1/agent/check/warn/ttl?note=busy", "").ok();
    agent.put("/v1/agent/maintenance?enable=true", "").ok();
    eventually_eq(|| status(&agent, "http"), "passing");
    let before = agent.get("/v1/agent/checks").json();
    agent.write("conf.d/new.hcl", r#"service { name = "new" }"#);
    agent.put("/v1/agent/reload", "").ok();
    super::wait_for_first_probes(&agent);
    assert_eq!(agent.get("/v1/agent/checks").json(), before);
    assert_eq!(target.received().len(), 1);
}

#[test]
fn a_bad_file_leaves_the_old_configuration_in_force() {
    let agent = dev().hcl(r#"service { name = "old" }"#).start();
    for (mistake, phrase) in [
        ("log_levle = \"info\"", "log_level"),
        ("check {", "agent.hcl"),
        (r#"check { name = "c", args = ["true"], interval = "1s" }"#, "script_checks"),
    ] {
        agent.set_hcl(format!("service {{ name = \"new\" }}\n{mistake}"));
        agent.put("/v1/agent/reload", "").has_status(500).mentions(phrase);
        agent.cli(&["reload"]).fails_with(phrase);
        assert_eq!(service_ids(&agent), ["old"]);
    }
    agent.set_hcl("pid_fiel = \"x\"");
    agent.signal(Signal::SIGHUP);
    agent.wait_for_log("did you mean `pid_file`");
    assert_eq!(service_ids(&agent), ["old"]);
}

#[test]
fn what_needs_a_restart_is_warned_of_and_the_rest_applied() {
    let agent = dev().start();
    agent.set_hcl("datacenter = \"dc2\"\nservice { name = \"web\" }");
    agent.put("/v1/agent/reload", "").ok();
    agent.wait_for_log("only when the agent restarts");
    assert!(
        agent.log().lines().any(|line| line.contains("restarts") && line.contains("datacenter"))
    );
    assert_eq!(agent.get("/v1/agent/self").json()["Config"]["Datacenter"], "dc1");
    assert_eq!(service_ids(&agent), ["web"]);
}

#[test]
fn auto_reload_config_follows_a_changed_file() {
    let agent = dev().flag("-auto-reload-config").start();
    agent.write("conf.d/web.hcl", r#"service { name = "web" }"#);
    tribune_testkit::eventually_eq(|| crate::fixtures::service_ids(&agent), ["web"]);
}
