//! Which TLS setting wins, and which cannot go together.

use std::path::Path;

use expect_test::expect;
use tribune_config::{Config, Loaded};
use tribune_model::{CipherSuite, TlsProtocol, TlsVersion};

use crate::machine::{Machine, check, summary};

const FILES: &str = r#"ports { https = 8501 }
    tls { defaults { ca_file = "/ca" cert_file = "/cert" key_file = "/key" } }"#;

fn load(text: &str) -> Loaded {
    let machine = ["/ca", "/cert", "/key", "/other"]
        .into_iter()
        .fold(Machine::new(), |machine, path| machine.with(path, ""));
    machine.with("a.hcl", FILES).with("b.hcl", text).load(&[
        "--dev",
        "--config-file=a.hcl",
        "--config-file=b.hcl",
    ])
}

fn config(text: &str) -> Config {
    let loaded = load(text);
    let findings = summary(&loaded);
    loaded.config.expect(&findings)
}

#[test]
fn a_protocols_own_setting_wins_in_either_spelling() {
    for (text, https, rpc) in [
        ("tls { defaults { verify_incoming = true } }", true, true),
        (
            "tls { defaults { verify_incoming = true } https { verify_incoming = false } }",
            false,
            true,
        ),
        ("verify_incoming = true", true, true),
        ("verify_incoming_rpc = true", false, true),
        ("verify_incoming = true verify_incoming_rpc = false", true, false),
        ("verify_incoming_https = false tls { https { verify_incoming = true } }", true, false),
    ] {
        let tls = config(text).tls;
        assert_eq!(
            (tls.https.verify_incoming, tls.internal_rpc.verify_incoming),
            (https, rpc),
            "{text}"
        );
    }
    let tls = config(r#"tls { https { cert_file = "/other" } }"#).tls;
    assert_eq!(tls.https.cert_file.as_deref(), Some(Path::new("/other")));
    assert_eq!(tls.internal_rpc.cert_file.as_deref(), Some(Path::new("/cert")));
}

#[test]
fn verify_server_hostname_implies_verify_outgoing() {
    for (text, outgoing, hostname) in [
        ("", false, false),
        ("verify_outgoing = true", true, false),
        ("verify_outgoing = true tls { internal_rpc { verify_outgoing = false } }", false, false),
        ("verify_outgoing = false verify_server_hostname = true", true, true),
        ("tls { defaults { verify_server_hostname = true } }", true, true),
    ] {
        let tls = config(text).tls;
        assert_eq!(
            (tls.verify_outgoing, tls.verify_server_hostname),
            (outgoing, hostname),
            "{text}"
        );
    }
}

#[test]
fn default_suites_may_stand_beside_a_protocol_that_demands_tls_13() {
    let tls = config(
        r#"tls_cipher_suites = " tls_ecdhe_rsa_with_aes_128_gcm_sha256 ,TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,"
        tls { https { tls_min_version = "tls13" } }"#,
    )
    .tls;
    assert_eq!(tls.internal_rpc.cipher_suites, [CipherSuite::RsaAes128Gcm]);
    assert_eq!(
        (tls.internal_rpc.min_version, tls.https.min_version),
        (TlsVersion::Tls12, TlsVersion::Tls13)
    );
}

#[test]
fn https_has_settings_only_while_it_listens() {
    assert_eq!(config("").listeners.https, [([127, 0, 0, 1], 8501).into()]);
    let off = config("ports { https = -1 }");
    assert_eq!((off.listeners.https, off.tls.https), (Vec::new(), TlsProtocol::default()));
}

#[test]
fn watches_need_one_listener_of_either_kind() {
    let watch = r#"watches { type = "nodes" args = ["a"] } verify_incoming = true"#;
    assert_eq!(config(&format!("{watch} ports {{ http = -1 }}")).watches.len(), 1);
    let closed = load(&format!("{watch} ports {{ http = -1 https = -1 }}"));
    assert!(summary(&closed).contains("Error b.hcl:1: `watches` use the agent's own HTTP API"));
}

#[test]
fn a_mistake_in_the_defaults_is_named_once() {
    let texts = [
        r#"tls { defaults { key_file = "" } }"#,
        r#"tls { defaults { ca_path = "/" } }"#,
        r#"tls { defaults { tls_min_version = "TLSv1_0" } }"#,
        r#"tls { defaults { tls_cipher_suites = "TLS_RSA_WITH_RC4_128_SHA,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256" } }"#,
        r#"tls { defaults { tls_cipher_suites = "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA" } }"#,
        r#"tls { defaults { tls_min_version = "TLSv1_3" tls_cipher_suites = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256" } }"#,
        "ports { https = 8500 }",
    ];
    expect![[r#"
        Error a.hcl:2: `cert_file` and `key_file` go together; set both, or neither
        Warning b.hcl:1: `ca_path` is not read where there is a `ca_file`; keep one, with every CA in it
        Warning b.hcl:1: `tls_min_version` allows versions before TLS 1.2, which tribune does not speak; write "TLSv1_2"
        Error b.hcl:1: "TLS_RSA_WITH_RC4_128_SHA" in `tls_cipher_suites` is not a supported suite; separate names with commas, and write them like TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
        Warning b.hcl:1: the CBC suites in `tls_cipher_suites` have no effect: tribune has only GCM and CHACHA20; remove them to silence this
        Error b.hcl:1: `tls_cipher_suites` allows no suite that tribune has; remove it, or list ECDHE suites with GCM or CHACHA20
        Error b.hcl:1: `tls_cipher_suites` is for TLS 1.2, which `tls_min_version` turns off; remove one of them
        Error b.hcl:1: HTTP on 127.0.0.1:8500 and HTTPS on 127.0.0.1:8500 would take the same port; give each its own port
    "#]].assert_eq(&texts.map(|text| summary(&load(text))).concat());
}

#[test]
fn verifying_needs_its_files() {
    let texts = [
        "tls { defaults { verify_incoming = true } }",
        r#"tls { internal_rpc { verify_server_hostname = true } }"#,
        r#"ports { https = 8501 } tls { https { verify_incoming = true cert_file = "a.hcl" key_file = "a.hcl" } }"#,
        "tls { https { verify_incoming = true } }",
        "ports { https = 8501 }",
    ];
    check(
        &texts,
        expect![[r#"
        Error a.hcl:1: `verify_incoming` needs a CA to verify with; set `ca_file` or `ca_path`, in `tls.internal_rpc` or `tls.defaults`
        Error a.hcl:1: `verify_incoming` needs a certificate of this agent's own; set `cert_file` and `key_file`, in `tls.internal_rpc` or `tls.defaults`
        Warning a.hcl:1: agents with `verify_server_hostname` cannot reach this server, which has no certificate; set `cert_file` and `key_file`, from `tribune tls cert create -server`
        Error a.hcl:1: `verify_server_hostname` needs a CA to verify with; set `ca_file` or `ca_path`, in `tls.internal_rpc` or `tls.defaults`
        Error a.hcl:1: `verify_incoming` needs a CA to verify with; set `ca_file` or `ca_path`, in `tls.https` or `tls.defaults`
        Warning a.hcl:1: `tls.https.verify_incoming` has no effect: nothing listens on `ports.https`; remove it to silence this
        Warning a.hcl:1: `ports.https` has no effect: HTTPS needs `cert_file` and `key_file`, in `tls.https` or `tls.defaults`; remove it to silence this
    "#]],
    );
    let half_way = r#"server = true  data_dir = "/data"
        tls { defaults { verify_incoming = true ca_file = "a.hcl" cert_file = "a.hcl" key_file = "a.hcl" } }"#;
    let loaded = Machine::new().with("a.hcl", half_way).load(&["--config-file=a.hcl"]);
    expect![[r#"
        Warning a.hcl:2: `verify_incoming` applies to gRPC too, and Envoy has no certificate to show there; to serve Envoy over TLS, set `tls { grpc { verify_incoming = false } }`
        Warning a.hcl:2: servers with `verify_incoming` will refuse this one, which dials them without TLS; set `verify_outgoing = true` too
    "#]].assert_eq(&summary(&loaded));
}

#[test]
fn each_grpc_port_accepts_what_nomad_will_send_it() {
    let no_certificate = r#"tls { defaults { cert_file = "" key_file = "" } }"#;
    let https_only =
        format!(r#"{no_certificate} tls {{ https {{ cert_file = "/cert" key_file = "/key" }} }}"#);
    let plain = format!("{no_certificate} ports {{ https = -1 }}");
    for (certificates, ports, accepts, for_https) in [
        (&*plain, "grpc = 8502", "[Plain]", None),
        ("", "grpc = 8502", "[Tls]", Some(8502)),
        ("", "grpc = 8502  grpc_tls = -1", "[Both]", Some(8502)),
        ("", "grpc = -1  grpc_tls = 8503", "[Tls]", Some(8503)),
        ("", "grpc = 8502  grpc_tls = 8503", "[Both, Tls]", Some(8503)),
        (&https_only, "grpc = 8502", "[Both]", Some(8502)),
        (&https_only, "grpc = 8502  grpc_tls = 8503", "[Both, Tls]", Some(8502)),
        ("", "grpc = -1  grpc_tls = -1", "[]", None),
    ] {
        let listeners = config(&format!("{certificates} ports {{ {ports} }}")).listeners;
        let found = Vec::from_iter(listeners.grpc.iter().map(|listener| listener.accepts));
        assert_eq!(
            (&*format!("{found:?}"), listeners.grpc_port_for_https),
            (accepts, for_https),
            "{ports}"
        );
    }
}

#[test]
fn the_flat_verify_incoming_never_applies_to_grpc() {
    let verifies =
        |text| config(&format!("ports {{ grpc_tls = 8503 }} {text}")).tls.grpc.verify_incoming;
    assert!(!verifies("verify_incoming = true"));
    assert!(verifies("tls { defaults { verify_incoming = true } }"));
}
