//! An agent's own tokens, and what it does with those of others.

use tribune_testkit::{Agent, Cluster, Http, Signal, eventually, eventually_eq, json};

use super::{Holder, ROOT, UNKNOWN, deny_by_default, guarded, lacks};
use crate::{TRIBUNE, dev, on_disk};

const WEB: &str = r#"service "web" { policy = "write" }"#;
const RESCUE: &str = "5ec2e700-rescue";

/// A server under a default of deny, and a client with this configuration.
fn pair(client: &str) -> (Cluster, Http) {
    let cluster = Cluster::of(TRIBUNE, 1, 1).token(ROOT).servers(|it| it.hcl(deny_by_default()));
    let cluster = cluster.clients(|it| it.hcl(client)).start();
    let root = cluster.servers[0].with_token(ROOT);
    (cluster, root)
}

fn register_web(http: &Http) {
    let web =
        json!({"Name": "web", "Check": {"CheckID": "beat", "TTL": "1h", "Status": "passing"}});
    http.put("/v1/agent/service/register", web).ok();
}

fn is_listed(root: &Http, service: &str) -> bool {
    root.get(&format!("/v1/catalog/service/{service}")).ok().json() != json!([])
}

fn set_token(http: &Http, name: &str, secret: &str) {
    http.put(&format!("/v1/agent/token/{name}"), json!({"Token": secret})).ok();
}

#[test]
fn an_agent_with_no_tokens_starts_says_what_it_lacks_and_takes_them_over_http() {
    let acl = format!(
        r#"acl {{
          enabled = true  default_policy = "deny"  enable_token_persistence = true
          tokens {{ initial_management = "{ROOT}"  dns = "{UNKNOWN}" }}
        }}
        service {{ name = "web" }}"#
    );
    let mut agent = on_disk().hcl(acl).spawn();
    agent.wait_until_listening();
    let root = agent.with_token(ROOT);
    agent.wait_for_log("acl.tokens.config_file_service_registration");
    assert!(agent.log().contains("service:write") && !is_listed(&root, "web"));
    assert!((0..3).all(|_| agent.dns("web.service.consul", "A").answers().is_empty()));
    agent.wait_for_log("a DNS lookup was refused");

    let web = Holder::new(&root, "web", WEB);
    set_token(&root, "config_file_service_registration", &web.secret);
    eventually(|| is_listed(&root, "web"));
    set_token(&root, "dns", &web.secret);
    assert!(agent.dns("web.service.consul", "A").is_nxdomain());
    agent.wait_for_log("ACLs hid part of a DNS answer");
    set_token(&root, "dns", ROOT);
    let log = agent.log();
    for once in ["ACLs block the catalog's update of service", "a DNS lookup was refused"] {
        assert_eq!(log.matches(once).count(), 1, "{log}");
    }

    agent.respawn();
    agent.wait_until_listening();
    eventually_eq(|| agent.dns("web.service.consul", "A").answers().len(), 1);
    agent.wait_for_log("acl.tokens.dns is hidden by a token that was set over HTTP");
    let own = root.get("/v1/agent/self").ok();
    assert_eq!(own.json()["DebugConfig"]["ACLsEnabled"], true);
    assert_eq!(own.json()["Stats"]["consul"]["acl"], "enabled");
    let shown = log + &agent.log() + &own.text();
    assert!([ROOT, UNKNOWN, &web.secret].iter().all(|secret| !shown.contains(secret)), "{shown}");
}

#[test]
fn a_service_whose_token_was_deleted_can_be_deregistered_and_stays_gone() {
    let (mut cluster, root) = pair("acl { enabled = true  enable_token_persistence = true }");
    let (web, other) = (Holder::new(&root, "web", WEB), Holder::new(&root, "other", WEB));
    let [as_web, as_other, as_root] =
        [&web.secret, &other.secret, ROOT].map(|it| cluster.clients[0].with_token(it));
    register_web(&as_web);
    eventually(|| is_listed(&root, "web"));
    web.revoke(&root);
    eventually_eq(|| as_web.put("/v1/agent/check/pass/beat", "").status, 403);
    as_other.put("/v1/agent/service/deregister/web", "").ok();
    eventually(|| !is_listed(&root, "web"));

    // Now the servers hear of it only after a restart, when the agent's token is all that is left.
    let node = Holder::new(&root, "node", r#"node "c1" { policy = "write" }"#);
    set_token(&as_root, "agent", &node.secret);
    register_web(&as_other);
    eventually(|| is_listed(&root, "web"));
    cluster.servers[0].kill();
    as_other.put("/v1/agent/service/deregister/web", "").ok();
    cluster.clients[0].kill();
    cluster.servers[0].respawn();
    cluster.servers[0].wait_until_listening();
    eventually(|| root.get("/v1/catalog/service/web").text().contains("c1"));
    other.revoke(&root);
    cluster.clients[0].respawn();
    eventually(|| !is_listed(&root, "web"));
    cluster.clients[0].wait_until_listening();
    eventually_eq(|| as_root.get("/v1/agent/services").text().trim().to_owned(), "{}");
}

#[test]
fn a_service_whose_token_was_deleted_can_still_fail() {
    let (_agent, root) = guarded(dev());
    let web = Holder::new(&root, "web", WEB);
    register_web(&web);
    let passing = || root.get("/v1/health/service/web?passing").ok().text().contains("beat");
    eventually(passing);
    web.revoke(&root);
    root.put("/v1/agent/check/fail/beat", "").ok();
    eventually(|| !passing());
}

#[test]
fn a_client_takes_the_servers_default_and_outlasts_them_on_what_it_knows() {
    let (mut cluster, root) =
        pair(&format!(r#"acl {{ enabled = true  tokens {{ agent_recovery = "{RESCUE}" }} }}"#));
    let (web, unseen) = (Holder::new(&root, "web", ""), Holder::new(&root, "unseen", WEB));
    let [as_web, as_unseen, rescuer] =
        [&web.secret, &unseen.secret, RESCUE].map(|it| cluster.clients[0].with_token(it));
    lacks(cluster.clients[0].get("/v1/agent/self"), "agent:read");
    let default_policy =
        || rescuer.get("/v1/agent/self").ok().json()["DebugConfig"]["ACLDefaultPolicy"].clone();
    eventually_eq(default_policy, "deny");
    rescuer.get("/v1/kv/a").has_status(403).mentions("ACL not found");
    let register = |http: &Http| http.put("/v1/agent/service/register", json!({"Name": "web"}));
    lacks(register(&as_web), "service:write");
    web.set_rules(&root, WEB);
    eventually_eq(|| register(&as_web).status, 200);

    cluster.servers[0].kill();
    register(&as_unseen).has_status(403).mentions("acl.down_policy");
    register(&as_web).ok();
    rescuer.get("/v1/agent/self").ok();
}

#[test]
fn agents_that_disagree_with_their_servers_say_so() {
    let (cluster, _) = pair("");
    cluster.clients[0].wait_for_log("the servers have ACLs on and this agent has them off");
    let mut lax = Agent::server(TRIBUNE, 0)
        .named("lax")
        .hcl("acl { enabled = true }")
        .joining(&cluster.seeds())
        .spawn();
    lax.wait_until_listening();
    cluster.servers[0].wait_for_log("the servers disagree about ACLs");

    let cluster = Cluster::of(TRIBUNE, 1, 1).clients(|it| it.hcl("acl { enabled = true }")).start();
    cluster.clients[0].get("/v1/agent/self").has_status(403).mentions("servers have them off");
}

#[test]
fn definitions_and_watches_use_their_own_token_and_a_reload_changes_the_agents() {
    let (agent, root) = guarded(dev());
    root.put("/v1/kv/a", "1").ok();
    let reader = Holder::new(&root, "reader", r#"key "a" { policy = "read" }"#);
    let web = Holder::new(&root, "web", WEB);
    agent.set_hcl(format!(
        r#"acl {{ enabled = true  default_policy = "allow"  tokens {{ dns = "{ROOT}" }} }}
        service {{ name = "web"  token = "{}" }}
        watches {{ type = "key"  key = "a"  token = "{}"  args = ["sh", "-c", "cat > seen"] }}"#,
        web.secret, reader.secret
    ));
    agent.signal(Signal::SIGHUP);
    eventually_eq(|| agent.dns("web.service.consul", "A").answers().len(), 1);
    eventually(|| agent.read("seen").contains("MQ=="));
    agent.wait_for_log("only when the agent restarts");
    lacks(agent.get("/v1/agent/self"), "agent:read");
    let log = agent.log();
    assert!(
        [ROOT, &web.secret, &reader.secret].iter().all(|secret| !log.contains(secret)),
        "{log}"
    );
}
