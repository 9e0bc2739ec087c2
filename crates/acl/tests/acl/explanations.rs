use expect_test::expect;
use tribune_acl::DefaultPolicy::{Allow, Deny};
use tribune_acl::Permission;

use crate::{authorizer, permission};

#[test]
fn an_explanation_gives_the_rule_and_the_remedy() {
    let authorizer = authorizer(
        Deny,
        &[
            r#"service_prefix "" {policy="read" intentions="write"} key "a" {policy="deny"}"#,
            r#"service "db" {policy="deny"} key_prefix "" {policy="write"} operator="read""#,
        ],
    );
    let asked = "service:read web, service:write web, service:write DB, key:read a, mesh:write, \
                 node:read n1, intention:write *";
    let explained = asked.split(", ").map(|text| authorizer.explain(&permission(text)).to_string());
    expect![[r#"
        Allowed: permission 'service:read' on "web"
        Decided by policy 1:
          service_prefix "" { policy = "read" intentions = "write" }

        Denied: permission 'service:write' on "web"
        Decided by policy 1:
          service_prefix "" { policy = "read" intentions = "write" }
        To allow it, add:
          service "web" { policy = "write" intentions = "write" }

        Denied: permission 'service:write' on "DB"
        Decided by policy 2:
          service "db" { policy = "deny" }
        A deny beats any rule added. To allow it, remove from policy 2:
          service "db" { policy = "deny" }
        Then add:
          service "db" { policy = "write" intentions = "write" }

        Denied: permission 'key:read' on "a"
        Decided by policy 1:
          key "a" { policy = "deny" }
        A deny beats any rule added. To allow it, remove from policy 1:
          key "a" { policy = "deny" }

        Denied: permission 'mesh:write'
        Decided by policy 2:
          operator = "read"
        To allow it, add:
          mesh = "write"

        Denied: permission 'node:read' on "n1"
        No rule applies, and the default policy is deny.
        To allow it, add:
          node "n1" { policy = "read" }

        Denied: permission 'intention:write' on "*"
        Decided by policy 2:
          service "db" { policy = "deny" }
        To allow it, add:
          service "db" { policy = "deny" intentions = "write" }
    "#]]
    .assert_eq(&explained.collect::<Vec<_>>().join("\n"));
}

#[test]
fn an_explanation_is_json() {
    let explanation = authorizer(Allow, &[""]).explain(&permission("acl:read"));
    expect![[r#"{"Permission":{"Resource":"acl","Access":"read","Name":""},"Allowed":false,"DecidedBy":null,"DefaultPolicy":"allow","Remove":[],"Add":"acl = \"read\""}"#]].assert_eq(&serde_json::to_string(&explanation).unwrap());
    assert!(explanation.to_string().contains("allow, which never covers acl"));
}

#[test]
fn a_mistyped_action_gets_its_fix() {
    assert_eq!(Permission::parse("Service:WRITE", "a"), Ok(permission("service:write a")));
    let errors = ["service", "servce:read", "key:delete", "node:list", "acl:read"]
        .map(|action| Permission::parse(action, "a").unwrap_err() + "\n");
    expect![[r#"
        "service" is not an action; write resource:access, as in `service:write`
        unknown resource "servce"; did you mean `service`?
        unknown access "delete"; use one of: read, list, write
        only keys have `list`; use `node:read`
        `acl` covers the whole cluster; leave out "a"
    "#]]
    .assert_eq(&errors.concat());
}
