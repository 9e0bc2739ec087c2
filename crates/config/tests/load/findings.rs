//! How mistakes of form are reported.

use expect_test::expect;
use tribune_config::Purpose;

use crate::machine::{Machine, check, summary};

fn rendered(text: &str, args: &[&str], purpose: Purpose) -> String {
    let loaded = Machine::new()
        .with("a.hcl", text)
        .load(&[&["--dev", "--config-file=a.hcl"], args].concat());
    loaded.findings.iter().map(|finding| finding.render(purpose, false) + "\n").collect()
}

#[test]
fn an_unknown_key_gets_a_suggestion() {
    let texts = [
        r#"datadir = "/data""#,
        r#"log-level = "info""#,
        "dns_config {\n only_pasing = true }",
        "only_passing = true",
        "ports.http = 1",
        r#"service { name = "a" check { intreval = "1s" } }"#,
        r#"service { name = "a" interval = "1s" }"#,
        r#"service "web" { port = 1 }"#,
        r#"service { name = "a" connect { sidecar_service { proxy { upstream {} } } } }"#,
        "frobnicate = 1",
        r#"check { name = "a" script = "true" }"#,
    ];
    check(
        &texts,
        expect![[r#"
        Error a.hcl:1: unknown key `datadir`; did you mean `data_dir`?
        Error a.hcl:1: unknown key `log-level`; did you mean `log_level`?
        Error a.hcl:2: unknown key `dns_config.only_pasing`; did you mean `only_passing`?
        Error a.hcl:1: unknown key `only_passing`; it belongs elsewhere: did you mean `dns_config { only_passing = … }`?
        Error a.hcl:1: unknown key `ports.http`; dots do not nest keys; write `ports { http = … }`
        Error a.hcl:1: unknown key `intreval`; did you mean `interval`?
        Error a.hcl:1: unknown key `interval`; it belongs inside `checks { … }`
        Error a.hcl:1: unknown key `web`; this block takes no label; write `name = "web"` inside it
        Error a.hcl:1: unknown key `upstream`; did you mean `upstreams`?
        Error a.hcl:1: unknown key `frobnicate`; remove it; docs/configuration.md lists every key
        Error a.hcl:1: `script` was removed from Consul; use `args`, such as ["sh", "-c", "the command"]
    "#]],
    );
}

#[test]
fn a_value_of_the_wrong_type_gets_its_fix() {
    let texts = [
        r#"server = "true""#,
        r#"ports { http = "8500" }"#,
        "ports { http = 85000 }",
        "ports = 8500",
        "node_meta { rack = 1 }",
        r#"recursors = "10.0.0.2""#,
        "session_ttl_min = 10",
        r#"session_ttl_min = "10""#,
        r#"log_level = "degub""#,
        r#"log_level = "loud""#,
        "log_json = true\nlog_json = false",
        "ui = true\nui_config { enabled = false }",
    ];
    check(
        &texts,
        expect![[r#"
        Error a.hcl:1: `server` takes true or false, not a string; write true or false, without quotes
        Error a.hcl:1: `ports.http` takes a whole number, not a string; write only digits, without quotes
        Error a.hcl:1: `ports.http` cannot be 85000; make it at most 65535
        Error a.hcl:1: `ports` takes a block, not a number; put its settings inside `{ … }`
        Error a.hcl:1: `node_meta.rack` takes a string, not a number; put it in quotes
        Error a.hcl:1: `recursors` takes a list, not a string; put it in brackets, like ["a", "b"]
        Error a.hcl:1: `session_ttl_min` takes a duration, not a number; write it in quotes with a unit, like "30s"
        Error a.hcl:1: `session_ttl_min` is not a valid duration; missing unit in duration "10": add one, as in "10s"
        Error a.hcl:1: `log_level` cannot be "degub"; did you mean "debug"?
        Error a.hcl:1: `log_level` cannot be "loud"; use one of trace, debug, info, warn, warning, err, error
        Warning a.hcl:2: `log_json` is set twice, and this one replaces the first; keep one, with everything that you need in it
        Warning a.hcl:1: `ui` is ignored, because `ui_config.enabled` is set too; remove it
    "#]],
    );
}

#[test]
fn a_finding_quotes_its_line_or_flag() {
    let text = "\u{feff}dns_config {\r\n  only_pasing = true\r\n}\r\n";
    expect![[r#"
        error: unknown key `dns_config.only_pasing`
         --> a.hcl:2:3
          |
        2 |   only_pasing = true
          |   ^^^^^^^^^^^
          |
          = help: did you mean `only_passing`?
        error: `ports.http` takes a whole number, not a string
         --> command line:1:12
          |
        1 | -http-port=eighty
          |            ^^^^^^
          |
          = help: write only digits, without quotes
    "#]]
    .assert_eq(&rendered(text, &["--http-port=eighty"], Purpose::Run));
}

#[test]
fn what_cannot_start_is_a_warning_to_validate_and_an_error_to_the_agent() {
    let text = r#"retry_join_wan = ["a"]"#;
    expect![[r#"
        warning: `retry_join_wan` needs federation, which this build lacks
         --> a.hcl:1:1
          |
        1 | retry_join_wan = ["a"]
          | ^^^^^^^^^^^^^^
          |
          = note: this is valid, but the agent will refuse to start here
          = help: remove that to run a single datacenter
        error: `retry_join_wan` needs federation, which this build lacks
         --> a.hcl:1:1
          |
        1 | retry_join_wan = ["a"]
          | ^^^^^^^^^^^^^^
          |
          = help: remove that to run a single datacenter
    "#]]
    .assert_eq(&(rendered(text, &[], Purpose::Validate) + &rendered(text, &[], Purpose::Run)));
}

#[test]
fn whatever_would_guard_access_or_route_traffic_stops_the_agent() {
    for text in [
        "auto_config { enabled = true }",
        r#"start_join = ["provider=aws tag_key=a"]"#,
        r#"retry_join_wan = ["a"]"#,
        r#"config_entries { bootstrap { kind = "exported-services" name = "a" } }"#,
        r#"partition = "a""#,
        r#"service { name = "a" kind = "mesh-gateway" }"#,
        r#"service { name = "a" check { os_service = "a" interval = "1s" } }"#,
        r#"watches { type = "nodes" datacenter = "dc2" args = ["a"] }"#,
    ] {
        let loaded = Machine::new().with("a.hcl", text).load(&["--dev", "--config-file=a.hcl"]);
        assert!(
            loaded.config.is_none() && loaded.is_fit_for(Purpose::Validate),
            "{text}: {}",
            summary(&loaded)
        );
    }
}

#[test]
fn acl_keys_warn_wherever_they_do_nothing() {
    let findings = |text, flags: &[&str]| {
        let flags = [flags, &["--config-file=a.hcl", "--bind=127.0.0.1"]].concat();
        summary(&Machine::new().with("a.hcl", text).load(&flags))
    };
    let all = [
        findings(
            r#"acl { enabled = true default_policy = "allow" tokens { agent = "a" } }"#,
            &["--dev"],
        ),
        findings(
            r#"acl { default_policy = "deny" enable_key_list_policy = false tokens { default = "a" } }"#,
            &["--dev"],
        ),
        findings(
            r#"acl { enabled = true tokens { initial_management = "a" } }"#,
            &["--data-dir=d"],
        ),
        findings("acl { enabled = true enable_token_persistence = true }", &["--dev"]),
        findings(
            r#"acl { enabled = true token_ttl = "1s" enable_token_replication = true }"#,
            &["--dev"],
        ),
        findings(r#"acl_datacenter = "dc1" acl_default_policy = "refuse""#, &["--dev"]),
    ];
    expect![[r#"
        --
        Warning a.hcl:1: `acl.default_policy` has no effect: ACLs are off without `acl { enabled = true }`; remove it to silence this
        --
        Warning a.hcl:1: `acl.tokens.initial_management` has no effect: this agent is not a server; remove it to silence this
        --
        Warning a.hcl:1: `acl.enable_token_persistence` has no effect: -dev keeps nothing on disk; remove it to silence this
        --
        Warning a.hcl:1: `acl.token_ttl` has no effect: changes to tokens, policies and roles reach every agent at once; remove it to silence this
        Warning a.hcl:1: `acl.enable_token_replication` has no effect: there is no other datacenter to replicate ACLs from; remove it to silence this
        --
        Warning a.hcl:1: `acl_datacenter` is now called `primary_datacenter`; write `primary_datacenter = …` and `acl { enabled = true }`
        Error a.hcl:1: `acl_default_policy` cannot be "refuse"; use one of allow, deny
    "#]].assert_eq(&all.join("--\n"));
}

#[test]
fn secrets_stay_out_of_findings() {
    let text = r#"acl { tokens { master = "hunter2" } } acl_token = "hunter2é""#;
    let shown = rendered(text, &["--encrypt=hunter2"], Purpose::Run);
    assert!(
        shown.contains(r#"master = "*******""#) && shown.contains("-encrypt=*******"),
        "{shown}"
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_flood_of_mistakes_is_cut_short() {
    let findings = Machine::new().load(&["--dev", "--hcl", &"nonsense = 1\n".repeat(150)]).findings;
    assert_eq!((findings.len(), findings[100].message.as_str()), (101, "50 more are not shown"));
}
