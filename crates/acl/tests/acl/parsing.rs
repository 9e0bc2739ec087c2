use expect_test::expect;
use tribune_acl::{MAX_RULES_BYTES, Rules};

#[test]
fn every_spelling_gives_the_same_rules() {
    for text in [
        "service \"a\" {\n policy = \"read\"\n}\nacl = \"write\"",
        "\u{feff}Service a {\r\n Policy = \"READ\" intentions = \"\"\r\n}\r\nACL = \"write\"\r\n",
        r#"service = { "a" = { policy = "read" } } acl = "write" mesh = """#,
        r#"{"service": {"a": {"policy": "read"}}, "acl": "write", "key": null}"#,
        r#"{"service": [{"a": [{"policy": "read"}]}], "acl": "write"}"#,
    ] {
        let rules = Rules::parse(text).unwrap().to_string();
        assert_eq!(rules, "service \"a\" { policy = \"read\" }\nacl = \"write\"\n", "{text}");
    }
}

#[test]
fn a_mistake_has_its_line_cause_and_fix() {
    let errors = [
        include_str!("policies/09-unquoted-value.hcl"),
        "\nservices \"a\" { policy = \"read\" }",
        "kv \"a\" { policy = \"read\" }",
        "key \"a\" {\n polcy = \"read\"\n}",
        "node \"a\" { policy = \"read\" intentions = \"read\" }",
        "key \"a\" { policy = \"maybe\" }",
        "node \"a\" { policy = \"wirte\" }",
        "service \"a\" { policy = \"read\" intentions = \"list\" }",
        "service \"a\" { intentions = \"read\" }",
        "service { policy = \"read\" }",
        "service = \"read\"",
        "operator { policy = \"read\" }",
        "operator_prefix \"\" { policy = \"read\" }",
        "acl = \"deny\"\nacl = \"write\"",
        "key \"a\" { policy = \"deny\"\npolicy = \"write\" }",
        "intention \"a\" { policy = \"read\" }",
        "namespace_prefix \"\" { acl = \"read\" }",
        "partition \"a\" { mesh = \"read\" }",
        "key \"a\" { policy = \"write\" sentinel { code = \"\" } }",
        &"key {".repeat(10_000),
        &" ".repeat(MAX_RULES_BYTES + 1),
    ]
    .map(|text| format!("{}\n", Rules::parse(text).unwrap_err()));
    expect![[r#"
        line 15: expected a value, found `read`; a string needs quotes: "read"
        line 2: unknown resource `services`; did you mean `service`?
        line 1: unknown resource `kv`; use one of: acl, agent, agent_prefix, event, event_prefix, key, key_prefix, keyring, mesh, node, node_prefix, operator, peering, query, query_prefix, service, service_prefix, session, session_prefix
        line 2: `key` rules have no field `polcy`; did you mean `policy`?
        line 1: `node` rules have no field `intentions`; use one of: policy
        line 1: "maybe" is not a valid key policy; use one of: read, list, write, deny
        line 1: "wirte" is not a valid node policy; did you mean `write`?
        line 1: only keys have the policy "list"; use "read"
        line 1: the `service` rule for "a" has no policy; add `policy = "read"`, "write" or "deny"
        line 1: a `service` rule needs a name and a block; write `service "name" { policy = "read" }`
        line 1: a `service` rule needs a name and a block; write `service "name" { policy = "read" }`
        line 1: `operator` takes a string, found a block; write `operator = "read"`
        line 1: `operator` has no names, and so no prefixes; write `operator = "read"`
        line 2: `acl` is set twice, differently; keep one
        line 2: `policy` is set twice, differently; keep one
        line 1: `intention` is not a resource; write `service "name" { policy = "read" intentions = "write" }`
        line 1: `namespace_prefix` rules belong to Consul Enterprise; move the rules inside the block to the top level
        line 1: `partition` rules belong to Consul Enterprise; move the rules inside the block to the top level
        line 1: `sentinel` belongs to Consul Enterprise; remove it, and narrow the rule to what may be written unchecked
        line 1: values are nested more than 64 deep; flatten the structure
        line 1: the rules are longer than 1048576 bytes; use prefix rules, or divide them among several policies
    "#]].assert_eq(&errors.concat());
}

#[test]
fn identity_rules_are_ignored_with_a_warning() {
    let rules = Rules::parse("\nidentity_prefix \"\" { policy = \"write\" }").unwrap();
    assert_eq!(rules.to_string(), "");
    assert_eq!(rules.warnings(), ["line 2: `identity_prefix` rules have no effect; remove them"]);
}
