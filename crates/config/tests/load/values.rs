//! Defaults, and the value that each honoured key gives.

use expect_test::{expect, expect_file};
use tribune_config::{Listener, LogLevel, NodeId, ScriptChecks};

use crate::machine::{Machine, check, summary};

const HONOURED: &str = include_str!("../fixtures/honoured.hcl");

fn machine(text: &str) -> Machine {
    Machine::new()
        .with("a.hcl", text)
        .with("/pki/ca", "")
        .with("/pki/cert", "")
        .with("/pki/key", "")
}

#[test]
fn the_defaults_are_consuls() {
    let config = Machine::new().config(&["--server", "--bootstrap-expect=1", "--data-dir=/data"]);
    expect_file!["../fixtures/defaults.txt"].assert_debug_eq(&config);
}

#[test]
fn dev_is_a_server_in_memory_on_loopback() {
    let config = Machine::new().config(&["--dev"]);
    assert_eq!((config.process.dev, config.process.data_dir), (true, None));
    assert_eq!(config.node.address.to_string(), "127.0.0.1");
    assert_eq!((config.log.level, config.server.raft_multiplier), (LogLevel::Debug, 1));
}

#[test]
fn each_honoured_key_reaches_its_field() {
    let config = machine(HONOURED).config(&["--config-file=a.hcl"]);
    expect_file!["../fixtures/honoured.txt"].assert_debug_eq(&config);
    for line in HONOURED.lines().skip(1) {
        let without = HONOURED.replace(&format!("\n{line}\n"), "\n");
        assert_ne!(
            machine(&without).load(&["--config-file=a.hcl"]).config.as_ref(),
            Some(&config),
            "{line}"
        );
    }
}

#[test]
fn keys_that_act_through_another() {
    let config = |text| Machine::new().config(&["--dev", "--hcl", text]);
    assert_eq!(config("disable_host_node_id = false").node.id, NodeId::FromHost);
    assert_eq!(
        config("enable_local_script_checks = true").check_policy.scripts,
        ScriptChecks::Local
    );
    assert!(config("dns_config { allow_stale = false use_cache = true }").dns.allow_stale);
    assert_eq!(config("limits { kv_max_value_size = 1000000 }").limits.txn_max_req_len, 1_000_000);
    assert_eq!(
        config("limits { http_max_conns_per_client = -1 }").limits.http_max_conns_per_client,
        None
    );
    assert_eq!(
        config(r#"datacenter = " East" primary_datacenter = "EAST ""#).node.datacenter,
        "east"
    );
}

#[test]
fn what_is_off_or_so_anyway_draws_no_finding() {
    let text = r#"
        disable_update_check = true  disable_remote_exec = true  raft_protocol = 3  partition = "default"
        encrypt = ""  retry_join = []  ports { https = -1 }  acl { enabled = false }
        tls { defaults { verify_incoming = false ca_file = "" } }  config_entries { bootstrap = [] }
    "#;
    assert_eq!(Machine::new().config(&["--dev", "--hcl", text]), Machine::new().config(&["--dev"]));
}

#[test]
fn the_go_clients_test_server_starts() {
    let text = r#"{
        "node_name": "node-1", "node_id": "11111111-2222-3333-4444-555555555555", "performance": {"raft_multiplier": 1},
        "bootstrap": true, "server": true, "data_dir": "/data", "segments": null, "disable_update_check": true,
        "log_level": "debug", "bind_addr": "127.0.0.1", "addresses": {}, "acl": {"tokens": {}},
        "ports": {"dns": 1, "http": 2, "https": 3, "serf_lan": 4, "serf_wan": 5, "server": 6, "grpc": 7, "grpc_tls": 8},
        "connect": {"ca_config": {"cluster_id": "11111111-2222-3333-4444-555555555555"}, "enabled": true}, "skip_leave_on_interrupt": true,
        "peering": {"enabled": true}, "version": "1.22.0"
    }"#;
    let loaded = Machine::new().with("a.json", text).load(&["--config-file=a.json"]);
    expect![[r#"
        Warning a.json:5: `ports.serf_wan` and `peering.enabled` have no effect: this build has no federation or peering; remove them to silence this
        Warning a.json:7: `version` has no effect: that is internal to Consul; remove it to silence this
        Warning a.json:5: `ports.https` has no effect: HTTPS needs `cert_file` and `key_file`, in `tls.https` or `tls.defaults`; remove it to silence this
        Warning a.json:5: `ports.grpc_tls` has no certificate, so every connection to it will fail; set `cert_file` and `key_file` in `tls.grpc` or `tls.defaults`, or with `auto_encrypt` set `tls.grpc.use_auto_cert`
    "#]].assert_eq(&summary(&loaded));
    assert_eq!(loaded.config.unwrap().listeners.http, [Listener::Tcp(([127, 0, 0, 1], 2).into())]);
}

#[test]
fn bad_values_are_named() {
    let texts = [
        r#"datacenter = "eu.west""#,
        r#"primary_datacenter = "dc2""#,
        r#"node_id = "1""#,
        r#"node_name = "my box""#,
        "node_meta {\n a = \"\"\n consul-x = \"\" }",
        r#"locality { zone = "a" }"#,
        r#"encrypt = "c2hvcnQ=""#,
        r#"domain = "a b""#,
        r#"alt_domain = "service.consul""#,
        r#"recursors = ["10.0.0", "a:b"]"#,
        r#"http_config { allow_write_http_from = ["10.0.0.1"] block_endpoints = ["v1/kv"] }"#,
        r#"http_config { response_headers { "A:" = "" B = "x\ny" } }"#,
        r#"telemetry { prefix_filter = ["a"] statsd_address = "localhost" }"#,
        "log_rotate_bytes = 1",
        "disable_update_check = false",
        r#"enable_agent_tls_for_checks = true tls { defaults { cert_file = "a.hcl" } }"#,
    ];
    check(
        &texts,
        expect![[r#"
            Error a.hcl:1: `datacenter` cannot be "eu.west"; use only letters, digits, - and _
            CannotStart a.hcl:1: a primary datacenter (dc2) other than this one (dc1) needs federation, which this build lacks; make `datacenter` and `primary_datacenter` the same
            Error a.hcl:1: `node_id` is not a UUID; use one from `uuidgen`, or remove the key to have one made
            Warning a.hcl:1: "my box" is not a valid DNS label, so DNS clients may not find it; use at most 63 letters, digits and dashes
            Error a.hcl:3: metadata key consul-x: Key prefix 'consul-' is reserved for internal use; rename the key; change or remove that entry of `node_meta`
            Error a.hcl:1: `locality` has a zone but no region; add `region`
            Error a.hcl:1: `encrypt` is not 16, 24 or 32 bytes in base64; make a key with `tribune keygen`
            Error a.hcl:1: `domain` is not a DNS name; write it like "consul" or "consul.example.com"
            Error a.hcl:1: `alt_domain` would hide the lookups under service.consul; start it with a label other than service
            Error a.hcl:1: "10.0.0" in `recursors` is not the address of a DNS server; write it like "10.0.0.2", "10.0.0.2:5353" or "[fd00::2]:53"
            Error a.hcl:1: "a:b" in `recursors` is not the address of a DNS server; write it like "10.0.0.2", "10.0.0.2:5353" or "[fd00::2]:53"
            Warning a.hcl:1: "v1/kv" in `http_config.block_endpoints` blocks nothing; write the start of an API path, like "/v1/kv"
            Error a.hcl:1: "10.0.0.1" in `http_config.allow_write_http_from` is not a network; write it like "10.0.0.0/8", or "10.0.0.7/32" for one address
            Error a.hcl:1: "A:" is not an HTTP header name; use letters, digits and dashes, with no colon
            Error a.hcl:1: the header B has a line break or control character; write its value on one line
            Warning a.hcl:1: "a" in `telemetry.prefix_filter` has no effect; start it with + to allow that prefix, or - to block it
            Error a.hcl:1: `telemetry.statsd_address` is not a host and a port; write it like "127.0.0.1:8125"
            Warning a.hcl:1: `log_rotate_bytes` has no effect: `log_file` is not set; remove it to silence this
            Warning a.hcl:1: `disable_update_check` has no effect: tribune never contacts HashiCorp; remove it to silence this
            Error a.hcl:1: `cert_file` and `key_file` go together; set both, or neither
        "#]],
    );
}

#[test]
fn a_licence_in_the_environment_has_no_effect() {
    let mut machine = Machine::new();
    machine.env.push(("CONSUL_LICENSE", "x"));
    expect![[r#"
        Warning CONSUL_LICENSE has no effect: tribune needs no licence; unset it
    "#]]
    .assert_eq(&summary(&machine.load(&["--dev"])));
}
