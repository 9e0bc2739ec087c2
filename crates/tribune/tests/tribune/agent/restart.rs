//! What an agent remembers of its own services and checks.

use tribune_testkit::{eventually, eventually_eq, json};

use crate::fixtures::{add_check, add_service, column, output, service_ids, status};
use crate::{dev, on_disk};

#[test]
fn services_check_states_and_maintenance_survive_a_crash() {
    let mut agent = on_disk().hcl(r#"check { name = "configured", ttl = "1h" }"#).start();
    add_service(&agent, json!({"Name": "web", "Tags": ["v1"], "Check": {"TTL": "1h"}}));
    add_service(&agent, json!({"Name": "db"}));
    add_service(&agent, json!({"Name": "gone"}));
    agent.put("/v1/agent/service/deregister/gone", "").ok();
    agent.put("/v1/agent/service/maintenance/db?enable=true&reason=upgrade", "").ok();
    agent.put("/v1/agent/check/pass/service:web?note=fine", "").ok();
    agent.put("/v1/agent/check/warn/configured?note=busy", "").ok();
    let paths = ["agent/services", "agent/checks", "health/service/web", "catalog/nodes"];
    let before = paths.map(|path| agent.get(&format!("/v1/{path}")).json());

    agent.restart();
    assert_eq!(paths.map(|path| agent.get(&format!("/v1/{path}")).json()), before);
    assert_eq!(service_ids(&agent), ["db", "web"]);
    assert_eq!([status(&agent, "configured"), output(&agent, "configured")], ["warning", "busy"]);
}

#[test]
fn a_ttl_keeps_running_across_a_restart() {
    let mut agent = on_disk().start();
    add_check(&agent, json!({"Name": "c", "TTL": "500ms"}));
    agent.put("/v1/agent/check/pass/c", "").ok();
    agent.restart();
    eventually_eq(|| status(&agent, "c"), "critical");
}

#[test]
fn a_service_taken_out_of_the_files_leaves_the_catalog() {
    let mut agent = on_disk().hcl(r#"service { name = "web" }"#).start();
    eventually_eq(|| column(agent.get("/v1/catalog/service/web"), "/Node"), ["n1"]);
    agent.stop();
    agent.set_hcl("");
    agent.restart();
    eventually(|| agent.get("/v1/catalog/service/web").json() == json!([]));
}

#[test]
fn a_dev_agent_keeps_nothing() {
    let mut agent = dev().start();
    add_service(&agent, json!({"Name": "web"}));
    agent.put("/v1/kv/a", "1").ok();
    agent.restart();
    assert!(service_ids(&agent).is_empty());
    agent.get("/v1/kv/a").has_status(404);
}
