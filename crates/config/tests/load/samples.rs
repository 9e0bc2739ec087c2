//! Files as people write them, and what `validate` says of each.

use expect_test::{Expect, expect};
use tribune_config::Purpose;

use crate::machine::{Machine, summary};

const ACCEPTED: bool = true;
const REFUSED: bool = false;

#[track_caller]
fn validate(name: &str, extra: &str, verdict: bool, findings: Expect) {
    let path = format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read(path).expect("the fixture exists");
    let short = format!("{}.{}", &name[..2], name.rsplit('.').next().unwrap_or_default());
    let loaded = Machine::new().with(&short, text).load(&[
        "--config-file",
        &short,
        "--data-dir=/data",
        "--hcl",
        extra,
    ]);
    findings.assert_eq(&summary(&loaded));
    assert_eq!(loaded.is_fit_for(Purpose::Validate), verdict);
    assert_eq!(loaded.is_fit_for(Purpose::Run), loaded.config.is_some());
}

#[test]
fn an_address_template_as_a_pipeline() {
    validate("01-server-sockaddr-pipeline.hcl", "", ACCEPTED, expect![""]);
}

#[test]
fn several_client_addresses_and_a_renamed_token() {
    validate(
        "03-acl-master-multi-client-addr.hcl",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 03.hcl:8: `acl.tokens.master` is now called `acl.tokens.initial_management`; write `acl { tokens { initial_management = … } }`
            Warning 03.hcl:37: `ui` is now called `ui_config.enabled`; write `ui_config { enabled = … }`
            Warning 03.hcl:27: `protocol` has no effect: tribune agents speak their own protocol; remove it to silence this
            Warning 03.hcl:8: `acl.tokens.initial_management` has no effect: this agent is not a server; remove it to silence this
        "#]],
    );
}

#[test]
fn backticks_empty_strings_and_flat_tls_keys() {
    validate(
        "05-client-auto-encrypt-flat-tls.hcl",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 05.hcl:7: `ca_file` is now called `tls.defaults.ca_file`; write `tls { defaults { ca_file = … } }`
            Warning 05.hcl:34: `verify_outgoing` is now called `tls.defaults.verify_outgoing`; write `tls { defaults { verify_outgoing = … } }`
            Warning 05.hcl:36: `verify_server_hostname` is now called `tls.internal_rpc.verify_server_hostname`; write `tls { internal_rpc { verify_server_hostname = … } }`
            Warning 05.hcl:32: `verify_incoming` now belongs in the `tls` block; write it in `tls.https` and `tls.internal_rpc`; in `tls.defaults` it would shut Envoy out of gRPC
            CannotStart 05.hcl:7: cannot read /etc/consul.d/root-ca.pem on this machine: entity not found; put it there, or correct `ca_file`
        "#]],
    );
}

#[test]
fn legacy_acl_keys_turn_acls_on() {
    validate(
        "07-legacy-acl-autopilot.hcl",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 07.hcl:9: `acl_datacenter` is now called `primary_datacenter`; write `primary_datacenter = …` and `acl { enabled = true }`
            Warning 07.hcl:12: `acl_default_policy` is now called `acl.default_policy`; write `acl { default_policy = … }`
            Warning 07.hcl:11: `acl_down_policy` is now called `acl.down_policy`; write `acl { down_policy = … }`
            Warning 07.hcl:10: `acl_master_token` is now called `acl.tokens.initial_management`; write `acl { tokens { initial_management = … } }`
            Warning 07.hcl:8: `non_voting_server` is now called `read_replica`; write `read_replica = …`
            Warning 07.hcl:7: `ui` is now called `ui_config.enabled`; write `ui_config { enabled = … }`
            Warning 07.hcl:19: `autopilot.redundancy_zone_tag` has no effect: only Consul Enterprise has that feature; remove it to silence this
        "#]],
    );
}

#[test]
fn a_value_on_the_next_line_and_a_block_in_a_list() {
    validate(
        "08-config-entries-list.hcl",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 08.hcl:9: `ui` is now called `ui_config.enabled`; write `ui_config { enabled = … }`
        "#]],
    );
}

#[test]
fn an_unquoted_star() {
    validate(
        "15-dns-bare-star.hcl",
        "",
        REFUSED,
        expect![[r#"
        Error 15.hcl:6: expected a key, found `*`; a key that is not a plain word needs quotes: "*"
    "#]],
    );
}

#[test]
fn upstreams_as_a_block() {
    validate("16-client-with-sidecar.hcl", "", ACCEPTED, expect![""]);
}

#[test]
fn a_script_check_while_scripts_are_off() {
    validate(
        "18-services-block-script-check.hcl",
        "server = true bootstrap = true",
        REFUSED,
        expect![[r#"
            Error 18.hcl:29: the check "door-status" runs a script, and script checks are off; set `enable_local_script_checks = true`, which allows only those in files
        "#]],
    );
}

#[test]
fn a_script_check_while_local_scripts_are_on() {
    validate(
        "18-services-block-script-check.hcl",
        "server = true bootstrap = true enable_local_script_checks = true",
        ACCEPTED,
        expect![""],
    );
}

#[test]
fn start_join_and_flat_tls_keys() {
    validate(
        "23-old-start-join-tls.json",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 23.json:7: `ca_file` is now called `tls.defaults.ca_file`; write `tls { defaults { ca_file = … } }`
            Warning 23.json:8: `cert_file` is now called `tls.defaults.cert_file`; write `tls { defaults { cert_file = … } }`
            Warning 23.json:9: `key_file` is now called `tls.defaults.key_file`; write `tls { defaults { key_file = … } }`
            Warning 23.json:11: `verify_outgoing` is now called `tls.defaults.verify_outgoing`; write `tls { defaults { verify_outgoing = … } }`
            Warning 23.json:14: `start_join` is now called `retry_join`; write `retry_join = …`
            Warning 23.json:10: `verify_incoming` now belongs in the `tls` block; write it in `tls.https` and `tls.internal_rpc`; in `tls.defaults` it would shut Envoy out of gRPC
            CannotStart 23.json:7: cannot read /etc/consul.d/pki/root.cert on this machine: entity not found; put it there, or correct `ca_file`
            CannotStart 23.json:8: cannot read /etc/consul.d/pki/node.cert on this machine: entity not found; put it there, or correct `cert_file`
            CannotStart 23.json:9: cannot read /etc/consul.d/pki/node.key on this machine: entity not found; put it there, or correct `key_file`
        "#]],
    );
}

#[test]
fn a_key_that_was_removed() {
    validate(
        "24-pre-1.0-recursor.json",
        "",
        REFUSED,
        expect![[r#"
            Warning 24.json:10: `start_join` is now called `retry_join`; write `retry_join = …`
            Warning 24.json:8: `ui_dir` is now called `ui_config.dir`; write `ui_config { dir = … }`
            Error 24.json:14: `recursor` was removed from Consul; use `recursors`, which takes a list
        "#]],
    );
}

#[test]
fn tls_per_protocol() {
    validate(
        "26-tls-per-protocol.json",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 26.json:25: `verify_incoming` applies to gRPC too, and Envoy has no certificate to show there; to serve Envoy over TLS, set `tls { grpc { verify_incoming = false } }`
            CannotStart 26.json:20: cannot read /etc/pki/mesh/root.pem on this machine: entity not found; put it there, or correct `ca_file`
            CannotStart 26.json:21: cannot read /etc/pki/mesh/voter-a.pem on this machine: entity not found; put it there, or correct `cert_file`
            CannotStart 26.json:22: cannot read /etc/pki/mesh/voter-a-key.pem on this machine: entity not found; put it there, or correct `key_file`
        "#]],
    );
}

#[test]
fn a_repeated_json_key_and_grpc_with_tls() {
    validate(
        "28-duplicate-ports-key.json",
        "",
        ACCEPTED,
        expect![[r#"
            Warning 28.json:16: `ports` is set twice, and this one replaces the first; keep one, with everything that you need in it
            Warning 28.json:18: `ports.grpc` with a certificate accepts only TLS, as it did before Consul 1.14; call it `grpc_tls`, or add `grpc_tls = -1` to accept plaintext too
            CannotStart 28.json:26: cannot read /etc/pki/mesh/chain.pem on this machine: entity not found; put it there, or correct `ca_file`
            CannotStart 28.json:27: cannot read /etc/pki/mesh/worker-7.pem on this machine: entity not found; put it there, or correct `cert_file`
            CannotStart 28.json:28: cannot read /etc/pki/mesh/worker-7-key.pem on this machine: entity not found; put it there, or correct `key_file`
        "#]],
    );
}

#[test]
fn a_watch_with_a_handler_string() {
    validate("31-watches-handler.json", "server = true bootstrap = true", ACCEPTED, expect![""]);
}

#[test]
fn json_in_an_hcl_file_with_a_comma_missing() {
    validate(
        "33-json-in-hcl-missing-comma.hcl",
        "",
        REFUSED,
        expect![[r#"
        Error 33.hcl:16: a comma is missing after this value; add a `,` here
    "#]],
    );
}
