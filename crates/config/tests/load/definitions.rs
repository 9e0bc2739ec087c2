//! Services, checks and watches.

use expect_test::expect;
use tribune_config::load_services;
use tribune_gostyle::json::{Unknown, from_slice};
use tribune_model::{CheckDefinition, ServiceDefinition};

use crate::machine::{Machine, check, summary};

#[test]
fn a_service_in_a_file_is_the_one_that_the_http_api_decodes() {
    let hcl = r#"service {
        name = "web" id = "web-1" tags = ["a"] meta { Team = "b" } address = "10.0.0.1" enable_tag_override = true
        ports { name = "http" port = 1 default = true }
        ports { name = "admin" port = 2 }
        tagged_addresses { wan { address = "c" port = 3 } }
        weights { passing = 4 }
        locality { region = "d" zone = "e" }
    }
    service { name = "local" socket_path = "/f" }
    service { name = "plain" port = 5 check {} }"#;
    let json = r#"[
        {"Name": "web", "ID": "web-1", "Tags": ["a"], "Meta": {"Team": "b"}, "Address": "10.0.0.1",
         "EnableTagOverride": true, "Ports": [{"Name": "http", "Port": 1, "Default": true}, {"Name": "admin", "Port": 2}],
         "TaggedAddresses": {"wan": {"Address": "c", "Port": 3}}, "Weights": {"Passing": 4, "Warning": 1},
         "Locality": {"Region": "d", "Zone": "e"}},
        {"Name": "local", "SocketPath": "/f"},
        {"Name": "plain", "Port": 5}
    ]"#;
    let expected: Vec<ServiceDefinition> = from_slice(json.as_bytes(), Unknown::Refuse).unwrap();
    assert_eq!(Machine::new().config(&["--dev", "--hcl", hcl]).services, expected);
    assert_eq!(
        Machine::new().config(&["--dev", "--hcl", &format!(r#"{{"Services": {json}}}"#)]).services,
        expected
    );
}

#[test]
fn a_check_in_a_file_is_the_one_that_the_http_api_decodes() {
    let json = r#"[
        {"Name": "a", "ID": "b", "Notes": "c", "ServiceID": "web", "Status": "warning", "HTTP": "http://d", "Method": "PUT",
         "Header": {"X-E": ["f", "g"]}, "Body": "h", "DisableRedirects": true, "TLSServerName": "i", "TLSSkipVerify": true,
         "Interval": "1s", "Timeout": "2s", "SuccessBeforePassing": 3, "FailuresBeforeWarning": 4,
         "FailuresBeforeCritical": 5, "DeregisterCriticalServiceAfter": "6m", "OutputMaxSize": 7},
        {"Name": "tcp", "TCP": "j:1", "TCPUseTLS": true, "Interval": "1s"},
        {"Name": "udp", "UDP": "k:1", "Interval": "1s"},
        {"Name": "grpc", "GRPC": "l:1", "GRPCUseTLS": true, "Interval": "1s"},
        {"Name": "h2", "H2PING": "m:1", "H2PingUseTLS": false, "Interval": "1s"},
        {"Name": "script", "ScriptArgs": ["n"], "Interval": "1s"},
        {"Name": "ttl", "TTL": "8s"},
        {"Name": "alias", "AliasNode": "o", "AliasService": "p"}
    ]"#;
    let file = format!(r#"{{"service": {{"name": "web"}}, "checks": {json}}}"#);
    let config = Machine::new().config(&["--dev", "--enable-local-script-checks", "--hcl", &file]);
    assert_eq!(
        config.checks,
        from_slice::<Vec<CheckDefinition>>(json.as_bytes(), Unknown::Refuse).unwrap()
    );
}

#[test]
fn checks_are_numbered_before_check_as_in_consul() {
    let text = r#"service { name = "w" check { ttl = "1s" notes = "one" } checks = [{ ttl = "1s" notes = "list" }] }"#;
    let spec = Machine::new().config(&["--dev", "--hcl", text]).services[0].resolve().unwrap();
    let checks: Vec<_> =
        spec.checks.iter().map(|check| (check.id.as_str(), check.notes.as_str())).collect();
    assert_eq!(checks, [("service:w:1", "list"), ("service:w:2", "one")]);
}

#[test]
fn a_refusal_points_at_the_key_at_fault() {
    let cases = [
        ("service {\n port = 1 }", 1),
        ("service { name = \"a\"\n meta { a = \"\"\n \"b c\" = \"\" } }", 3),
        ("service { name = \"a\"\n weights { passing = 0 } }", 2),
        (
            "service { name = \"a\"\n check { ttl = \"1s\" }\n check { interval = \"1s\"\n ttl = \"1s\" } }",
            4,
        ),
        ("checks = [{ name = \"a\" ttl = \"1s\" },\n { name = \"b\" tcp = \"c:1\" }]", 2),
    ];
    for (text, line) in cases {
        let loaded = Machine::new().load(&["--dev", "--hcl", text]);
        let lines: Vec<_> = loaded
            .findings
            .iter()
            .map(|finding| finding.location.as_ref().unwrap().line())
            .collect();
        assert_eq!((lines, loaded.config), (vec![line], None), "{text}");
    }
}

#[test]
fn rules_that_span_definitions() {
    let texts = [
        "service { name = \"a\" }\nservice { name = \"b\" id = \"a\" }",
        "service { name = \"a\" check { ttl = \"1s\" } }\ncheck { name = \"service:a\" ttl = \"1s\" }",
        r#"check { name = "a" ttl = "1s" service_id = "web" }"#,
        r#"service { name = "a" check { ttl = "1s" service_id = "b" } }"#,
        r#"check { name = "a" args = ["true"] interval = "1s" }"#,
        r#"service { name = "my_app" }"#,
    ];
    check(
        &texts,
        expect![[r#"
        Error a.hcl:2: two services have the ID "a"; give it an `id` of its own; the other is at a.hcl:1
        Error a.hcl:2: two checks have the ID "service:a"; give it an `id` of its own; the other is at a.hcl:1
        Warning a.hcl:1: this check is for the service ID "web", which no file defines; unless that service is registered over HTTP, define it or correct `service_id`
        Warning a.hcl:1: `service_id` "b" has no effect inside the service "a"; remove it, or move the check out of the service
        Error a.hcl:1: the check "a" runs a script, and script checks are off; set `enable_local_script_checks = true`, which allows only those in files
        Warning a.hcl:1: "my_app" is not a valid DNS label, so DNS clients may not find it; use at most 63 letters, digits and dashes
    "#]],
    );
}

#[test]
fn services_can_be_read_without_an_agents_settings() {
    let text = "service { name = \"a\" check { args = [\"true\"] interval = \"1s\" } }\nretry_join = [\"b\"]";
    let loaded = load_services(&["a.hcl".into()], &Machine::new().with("a.hcl", text));
    expect![[r#"
        Warning a.hcl:2: `retry_join` has no effect: this command reads only services; remove it to silence this
    "#]].assert_eq(&summary(&loaded));
    assert_eq!(loaded.config.unwrap()[0].checks[0].args, ["true"]);
}

#[test]
fn watches() {
    let text = r#"watches = [
        { type = "key" key = "a" stale = true datacenter = "DC1" handler = "cat" },
        { type = "keyprefix" prefix = "b/" args = ["cat", "-"] },
        { type = "services" args = ["cat"] },
        { type = "nodes" filter = "Meta.a == b" args = ["cat"] },
        { type = "service" service = "c" tag = "d" passingonly = true args = ["cat"] },
        { type = "service" service = "c" tag = ["d", "e"] args = ["cat"] },
        { type = "checks" service = "f" args = ["cat"] },
        { type = "checks" state = "critical" args = ["cat"] },
        { type = "checks" state = "any" args = ["cat"] },
        { type = "agent_service" service_id = "g" args = ["cat"] },
        { type = "event" name = "h" handler_type = "http" http_handler_config { path = "http://i" header { J = ["k"] } } },
    ]"#;
    let watches = Machine::new().config(&["--dev", "--hcl", text]).watches;
    expect![[r#"
        WatchPlan { target: Key("a"), datacenter: Some("dc1"), token: None, stale: true, filter: None } Shell("cat")
        WatchPlan { target: KeyPrefix("b/"), datacenter: None, token: None, stale: false, filter: None } Program(["cat", "-"])
        WatchPlan { target: Services, datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: Nodes, datacenter: None, token: None, stale: false, filter: Some("Meta.a == b") } Program(["cat"])
        WatchPlan { target: Service { name: "c", tags: ["d"], passing_only: true }, datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: Service { name: "c", tags: ["d", "e"], passing_only: false }, datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: ServiceChecks("f"), datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: Checks(Some(Critical)), datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: Checks(None), datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: AgentService("g"), datacenter: None, token: None, stale: false, filter: None } Program(["cat"])
        WatchPlan { target: Event(Some("h")), datacenter: None, token: None, stale: false, filter: None } Http(HttpHandler { url: "http://i", method: "POST", headers: {"J": ["k"]}, timeout: 10s, tls_skip_verify: false })
    "#]].assert_eq(&watches.iter().map(|watch| format!("{:?} {:?}\n", watch.plan, watch.handler)).collect::<String>());
}

#[test]
fn mistakes_in_watches() {
    let texts = [
        r#"watches { args = ["a"] }"#,
        r#"watches { type = "node" args = ["a"] }"#,
        r#"watches { type = "keyprefix" key = "a" args = ["a"] }"#,
        r#"watches { type = "checks" service = "a" state = "any" args = ["a"] }"#,
        r#"watches { type = "nodes" filter = "Meta.a ==" args = ["a"] }"#,
        r#"watches { type = "nodes" }"#,
        r#"watches { type = "nodes" args = ["a"] handler = "a" }"#,
        r#"watches { type = "nodes" http_handler_config { path = "http://a" } }"#,
        r#"watches { type = "nodes" handler_type = "http" http_handler_config { path = "/a" } }"#,
    ];
    check(
        &texts,
        expect![[r#"
        Error a.hcl:1: a watch needs `type`; add it
        Error a.hcl:1: `type` cannot be "node"; did you mean "nodes"?
        Error a.hcl:1: a watch of type keyprefix takes no `key`; remove it, or change the type; this one takes prefix, stale
        Error a.hcl:1: a watch of type keyprefix needs `prefix`; add it
        Error a.hcl:1: `service` and `state` exclude each other; keep one
        Error a.hcl:1: this filter is invalid; at column 10: expected a value, found the end of the filter
        Error a.hcl:1: this watch has no handler; add `args`, with a program and its arguments
        Error a.hcl:1: this watch has several handlers; keep one of `args`, `handler` and the HTTP one
        Error a.hcl:1: `http_handler_config` is only for HTTP handlers; add `handler_type = "http"`
        Error a.hcl:1: the handler's `path` is not a whole URL; write it like "http://127.0.0.1:8000/changed"
    "#]],
    );
}
