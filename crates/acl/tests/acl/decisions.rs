use tribune_acl::DefaultPolicy::{Allow, Deny};
use tribune_acl::{Access, Resource};

use crate::{authorizer, check};

#[test]
fn policies_as_people_write_them() {
    check(
        &authorizer(Deny, &[include_str!("policies/01-app-with-sidecar.hcl")]),
        "service:write billing, service:read db, node:write billing-1, intention:read billing",
        "service:write billing-1, node:write db, intention:write billing, key:read app",
    );
    let keys = authorizer(Deny, &[include_str!("policies/05-kv-longest-prefix.hcl")]);
    check(
        &keys,
        "key:read a, key:write team/a, key:list team/, key:write team/db/passphrase2, mesh:read",
        "key:write team, key:list a, key:read team/payroll/a, key:read team/db/passphrase",
    );
    for (prefix, expected) in
        [("team/web/", true), ("team/", false), ("team/db", false), ("team/pay", false)]
    {
        assert_eq!(keys.allows_all(Resource::Key, Access::Write, prefix), expected, "{prefix}");
    }
    check(
        &authorizer(Deny, &[include_str!("policies/07-one-line-admin.hcl")]),
        "intention:write *, mesh:write, session:write a, event:write a, query:write a",
        "acl:read, operator:read, peering:read, keyring:read",
    );
}

#[test]
fn rules_decide_as_in_consul() {
    // The default; the policies, divided by `|`; what is allowed; what is denied.
    for (default, policies, allowed, denied) in [
        (Allow, "", "key:write a, keyring:write, intention:write *", "acl:read, acl:write"),
        (Allow, r#"key "a" {policy="read"}"#, "key:read a, key:write ab", "key:write a"),
        (Deny, r#"key "" {policy="read"}"#, "key:read", "key:read a"),
        (Deny, r#"key_prefix "a" {policy="list"}"#, "key:read a, key:list ab", "key:write a"),
        (
            Deny,
            r#"key_prefix "a" {policy="deny"} key "a" {policy="read"}"#,
            "key:read a",
            "key:read ab",
        ),
        (Deny, r#"key "a" {policy="write"} | key "a" {policy="deny"}"#, "", "key:read a"),
        (Deny, r#"key "a" {policy="write"} key "a" {policy="read"}"#, "key:write a", ""),
        (Deny, r#"key_prefix "" {policy="write"} | key "a" {policy="read"}"#, "", "key:write a"),
        (Deny, r#"operator="write""#, "mesh:write, peering:write", "keyring:read"),
        (Deny, r#"operator="write" | mesh="read""#, "mesh:read, peering:write", "mesh:write"),
        (Allow, r#"operator="deny" peering="read""#, "peering:read", "mesh:read"),
        (
            Allow,
            r#"service "a" {policy="write"}"#,
            "intention:read a",
            "intention:write a, intention:write *",
        ),
        (Allow, r#"service_prefix "" {policy="deny"}"#, "", "intention:read a, intention:read *"),
        (Deny, r#"service "a" {policy="read"}"#, "intention:read *", "service:read *"),
        (
            Deny,
            r#"service "a" {policy="deny"} | service "a" {policy="write" intentions="write"}"#,
            "intention:write a",
            "service:read a, intention:write *",
        ),
    ] {
        let policies: Vec<_> = policies.split('|').collect();
        check(&authorizer(default, &policies), allowed, denied);
    }
}

#[test]
fn a_deny_is_not_escaped_by_letter_case() {
    for resource in ["service", "node", "agent", "session", "query"] {
        let rules = format!(
            r#"{resource} "db" {{policy="deny"}} {resource} "DB" {{policy="write"}}
               {resource}_prefix "ÉΣ" {{policy="deny"}}"#
        );
        let denied = ["db", "DB", "dB", "éσa", "éς"].map(|name| format!("{resource}:read {name}"));
        check(&authorizer(Allow, &[rules]), &format!("{resource}:write db2"), &denied.join(", "));
    }
    let exact = authorizer(Deny, &[r#"key "a" {policy="read"} event "a" {policy="read"}"#]);
    check(&exact, "key:read a, event:read a", "key:read A, event:read A");
}

#[test]
fn fingerprints_follow_the_merged_rules() {
    let print = |default, policies: &[&str]| authorizer(default, policies).fingerprint();
    let (read, write) = (r#"node "a" {policy="read"}"#, r#"node "A" {policy="write"}"#);
    assert_eq!(print(Deny, &[read, write]), print(Deny, &[write, ""]));
    let mut distinct = vec![
        print(Deny, &[]),
        print(Allow, &[]),
        print(Deny, &[read]),
        print(Deny, &[write]),
        print(Deny, &[r#"node "b" {policy="read"}"#]),
        print(Deny, &[r#"node_prefix "a" {policy="read"}"#]),
        print(Deny, &[r#"service "a" {policy="read"}"#]),
        print(Deny, &[r#"service "a" {policy="read" intentions="deny"}"#]),
    ];
    distinct.sort();
    distinct.dedup();
    assert_eq!(distinct.len(), 8);
}
