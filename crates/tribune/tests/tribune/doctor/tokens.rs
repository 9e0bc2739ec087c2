//! The agent's own tokens.

use tribune_testkit::eventually_eq;

use super::doctor;
use crate::acl::Holder;
use crate::on_disk;

const ROOT: &str = "5ec2e700-aaaa-4bbb-8ccc-000000000001";

#[test]
fn acls_were_turned_on_and_the_agent_was_given_no_token() {
    let acl = format!(
        r#"acl {{ enabled = true, default_policy = "deny", tokens {{ initial_management = "{ROOT}" }} }}"#
    );
    let mut agent = on_disk()
        .hcl(acl)
        .hcl(["web", "a", "b", "c"].map(|it| format!("service {{ name = {it:?} }}\n")).concat())
        .spawn();
    agent.wait_until_listening();
    doctor(&agent).finds("agent-unreachable", "agent:read");

    let root = doctor(&agent).env("CONSUL_HTTP_TOKEN", ROOT);
    for (rule, phrase) in [
        ("agent-token", r#"lacks node:write on "n1""#),
        ("service-token", "nobody can discover: a, b, c, web"),
        ("dns-token", "consul.service.consul. has no records"),
    ] {
        root.apply(&root.finds(rule, phrase));
    }
    root.finds_nothing();
    eventually_eq(|| agent.dns("web.service.consul", "A").answers(), ["127.0.0.1"]);

    // What a token cannot see is not taken to be sound, nor to be broken.
    let rules = r#"agent_prefix "" { policy = "read" } operator = "read""#;
    let narrow = Holder::new(&agent.with_token(ROOT), "narrow", rules);
    let output = doctor(&agent).env("CONSUL_HTTP_TOKEN", &narrow.secret).run(&[]).ok();
    output.mentions("Not checked: Gossip: the token lacks node:read");
    let walked = narrow.get("/v1/internal/ui/doctor?from=web&to=web").ok();
    assert_eq!(walked.json()["Findings"][0]["Rule"], "path-registration");
}
