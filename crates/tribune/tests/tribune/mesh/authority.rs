//! The certificate authority, and `auto_encrypt`.

use tribune_testkit::{Agent, Cluster, Port, Setup, Value, eventually, json};
use tribune_tls::authority::{Authority, CaRequest, CertRequest, Holder};

use super::configure_ca;
use crate::fixtures::text;
use crate::{TRIBUNE, dev, on_disk};

const ROOTS: &str = "/v1/agent/connect/ca/roots";
const LEAF: &str = "/v1/agent/connect/ca/leaf/web";

fn certificates(leaf: &Value) -> usize {
    text(&leaf["CertPEM"]).matches("BEGIN CERTIFICATE").count()
}

#[test]
fn a_new_root_is_vouched_for_by_the_old_and_outlasts_a_restart() {
    let mut agent = on_disk().start();
    let (first, watch) = (agent.get(LEAF).ok().json(), agent.watch(LEAF));
    assert_eq!((certificates(&first), agent.get(LEAF).json()), (1, first.clone()));

    agent.write("ca.json", r#"{"Provider": "consul", "Config": {"PrivateKeyBits": 384}}"#);
    agent.cli(&["connect", "ca", "set-config", "-config-file=ca.json"]).ok();
    let second = watch.wait().ok().json();
    assert_eq!((certificates(&second), &second["ServiceURI"]), (2, &first["ServiceURI"]));

    let roots = agent.get(ROOTS).ok().json();
    assert_eq!([0, 1].map(|at| roots["Roots"][at]["Active"] == true), [false, true]);
    agent.restart();
    assert_eq!(agent.get(ROOTS).ok().json(), roots);
    assert_eq!(agent.cli(&["connect", "ca", "get-config"]).json()["Config"]["PrivateKeyBits"], 384);
}

#[test]
fn a_leaf_is_renewed_before_it_expires() {
    let agent = dev().start();
    configure_ca(&agent, json!({"LeafCertTTL": "2s", "SkipValidate": true}));
    let (first, watch) = (agent.get(LEAF).ok().json(), agent.watch(LEAF));
    assert!(text(&watch.wait().ok().json()["ValidBefore"]) > text(&first["ValidBefore"]));
}

#[test]
fn a_configuration_that_could_not_sign_is_refused() {
    let agent = dev().start();
    let before = agent.get(ROOTS).ok().json();
    let [one, other] = [(); 2].map(|()| Authority::generate(&CaRequest::default()).expect("a CA"));
    let leaf = one.0.issue(&CertRequest::new(Holder::Client, "dc1", "consul")).expect("a leaf");
    for (provider, config, phrase) in [
        ("vault", json!({}), "does not have the CA provider"),
        ("consul", json!({"LeafCertTTL": "5m"}), "between 1h and"),
        ("consul", json!({"LeafCertTL": "5h"}), "did you mean"),
        ("consul", json!({"RootCert": one.1.certificate}), "needs its PrivateKey"),
        (
            "consul",
            json!({"RootCert": one.1.certificate, "PrivateKey": other.1.key}),
            "not the key of",
        ),
        ("consul", json!({"RootCert": leaf.certificate, "PrivateKey": leaf.key}), "not a CA"),
    ] {
        let body = json!({"Provider": provider, "Config": config});
        agent.put("/v1/connect/ca/configuration", body).has_status(400).mentions(phrase);
    }
    assert_eq!(agent.get(ROOTS).ok().json(), before);

    let saved_on_windows = |pem: &str| pem.replace('\n', "\r\n");
    let [root, key] = [&one.1.certificate, &one.1.key].map(|pem| saved_on_windows(pem));
    configure_ca(&agent, json!({"RootCert": root, "PrivateKey": key}));
    assert_eq!(agent.get(ROOTS).ok().json()["Roots"][1]["RootCert"], one.1.certificate);
}

#[test]
fn auto_encrypt_gives_a_client_its_certificate_through_a_rotation() {
    let (authority, ca) = Authority::generate(&CaRequest::default()).expect("a CA");
    let own = authority.issue(&CertRequest::new(Holder::Server, "dc1", "consul")).expect("a pair");
    let https = Port::reserve();
    let trusting = |agent: Setup| {
        agent.file("ca.pem", &ca.certificate).hcl(
            r#"tls { defaults { ca_file = "ca.pem"  verify_outgoing = true }
                     internal_rpc { verify_server_hostname = true } }"#,
        )
    };
    let mut cluster = Cluster::of(TRIBUNE, 1, 1)
        .each(trusting)
        .servers(|server| {
            server.file("cert.pem", &own.certificate).file("key.pem", &own.key).hcl(
                r#"auto_encrypt { allow_tls = true }
                   tls { internal_rpc { cert_file = "cert.pem"  key_file = "key.pem"  verify_incoming = true } }"#,
            )
        })
        .clients(|client| client.hcl(format!("auto_encrypt {{ tls = true }} ports {{ https = {https} }}")))
        .start();

    configure_ca(&cluster.clients[0], json!({"PrivateKeyBits": 384}));
    let client = &cluster.clients[0];
    client.write("root.pem", text(&client.get(ROOTS).ok().json()["Roots"][1]["RootCert"]));
    let address = format!("-http-addr=https://localhost:{https}");
    eventually(|| {
        client.cli(&["kv", "put", &address, "-ca-file=root.pem", "a", "1"]).status.success()
    });
    cluster.servers[0].restart();
    eventually(|| cluster.clients[0].get("/v1/kv/a").status == 200);

    let mut stranger =
        trusting(Agent::client(TRIBUNE).named("stranger").joining(&cluster.seeds())).spawn();
    stranger.wait_until_listening();
    eventually(|| stranger.get("/v1/kv/a").text().contains("showed no certificate"));
}
