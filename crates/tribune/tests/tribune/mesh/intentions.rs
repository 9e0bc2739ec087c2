//! Intentions, through the commands and as services ask about them.

use tribune_testkit::{Http, json};

use super::intend;
use crate::dev;

#[track_caller]
fn authorizes(agent: &Http, source: &str) -> bool {
    let uri = format!("spiffe://any.consul/ns/default/dc/dc1/svc/{source}");
    let verdict =
        agent.post("/v1/agent/connect/authorize", json!({"Target": "db", "ClientCertURI": uri}));
    verdict.ok().json()["Authorized"] == true
}

#[test]
fn the_commands_manage_what_the_entry_holds() {
    let agent = dev().start();
    let intention = |args: &[&str]| agent.cli(&[&["intention"], args].concat());
    intention(&["create", "-deny", "*", "db"]).prints("Created: * => db (deny)\n");
    intention(&["create", "-deny", "-meta=by=ops", "web", "db"]).ok();
    intention(&["check", "web", "db"]).exits(1).mentions("Denied");
    intention(&["create", "web", "db"]).fails_with("duplicate intention");
    intention(&["create", "-replace", "default/web", "db"]).prints("Updated: web => db (allow)\n");
    intention(&["check", "web", "db"]).prints("Allowed\n");
    intention(&["match", "db"]).prints("web => db (allow)\n* => db (deny)\n");

    let entry = agent.get("/v1/config/service-intentions/db").ok().json();
    let id = entry["Sources"][0]["LegacyID"].as_str().expect("an ID");
    intention(&["get", id]).ok().mentions("Source:       web");
    intention(&["delete", id]).prints("Intention deleted.\n");
    assert_eq!(intention(&["list", "-format=json"]).ok().json()[0]["SourceName"], "*");
}

#[test]
fn what_no_intention_names_follows_the_default_policy() {
    for (policy, is_allowed) in [("", true), (r#"default_intention_policy = "deny""#, false)] {
        let agent = dev().hcl(policy).start();
        assert_eq!(authorizes(&agent, "api"), is_allowed);
        intend(&agent, "API", "db", if is_allowed { "deny" } else { "allow" });
        assert_eq!(authorizes(&agent, "api"), !is_allowed);
        assert_eq!(authorizes(&agent, "web"), is_allowed);
    }
}
