use std::sync::Arc;

use expect_test::{Expect, expect};
use tribune_model::{CipherSuite, TlsVersion};
use tribune_tls::{HandshakeError, PROVIDER, ServerVerifier, files};

use super::*;

async fn check_refusal(client: &TlsSettings, server: &TlsSettings, expected: Expect) {
    let (client, server) = exchange(&Tls::load(client).unwrap(), &Tls::load(server).unwrap()).await;
    expected.assert_eq(&format!(
        "client: {}\nserver: {}\n",
        client.unwrap_err(),
        server.unwrap_err()
    ));
}

#[tokio::test]
async fn only_a_server_certificate_of_this_datacenter_acts_as_a_server() {
    let pki = Pki::new();
    let server = pki.agent(Holder::Server, "dc1");
    assert!(role(&server, &server).await.may_act_as_server());
    assert!(!role(&pki.agent(Holder::Server, "dc2"), &server).await.may_act_as_server());
    let client = role(&pki.agent(Holder::Client, "dc1"), &server).await;
    assert!(!client.may_act_as_server());
    expect!["the peer may not act as a server: its certificate names client.dc1.consul, localhost, not server.dc1.consul; if it is a server, give it one from `tls cert create -server` for this datacenter and domain"].assert_eq(client.why_not_a_server().unwrap());
}

#[tokio::test]
async fn roles_are_enforced_only_with_both_settings() {
    let pki = Pki::new();
    let (client, server) = (pki.agent(Holder::Client, "dc1"), pki.agent(Holder::Server, "dc1"));
    let no_names = TlsSettings { verify_server_hostname: false, ..server.clone() };
    assert!(role(&client, &no_names).await.may_act_as_server());
    let mut open = server;
    open.internal_rpc.verify_incoming = false;
    assert!(role(&client, &open).await.may_act_as_server());
    assert!(Tls::load(&open).unwrap().accept_plain_rpc().is_ok());
    assert!(Tls::load(&no_names).unwrap().accept_plain_rpc().is_err());
}

#[tokio::test]
async fn verify_outgoing_checks_the_chain_and_not_the_name() {
    let (pki, other) = (Pki::new(), Pki::new());
    let mut client = pki.agent(Holder::Client, "dc1");
    (client.verify_outgoing, client.verify_server_hostname) = (true, false);
    client.node_name = "not a DNS name".into();
    role(&client, &pki.agent(Holder::Client, "dc9")).await;
    check_refusal(&client, &other.agent(Holder::Server, "dc1"), expect![[r#"
        client: the peer's certificate is not signed by a CA in ca_file or ca_path; use one CA at both ends, and put any intermediate after the certificate in cert_file
        server: the peer does not trust the CA of this agent's certificate; use one CA at both ends, and put any intermediate after the certificate in cert_file
    "#]]).await;
}

#[tokio::test]
async fn a_server_of_another_datacenter_is_refused() {
    let pki = Pki::new();
    let (client, server) = (pki.agent(Holder::Client, "dc1"), pki.agent(Holder::Server, "dc2"));
    check_refusal(&client, &server, expect![[r#"
        client: the peer's certificate names server.dc2.consul, localhost, but verify_server_hostname demands server.dc1.consul; check datacenter and domain at both ends, or give the server a certificate from `tls cert create -server`
        server: the peer refused this agent's certificate, most likely for its name or CA; check that it has the name that the peer expects, and that datacenter and domain agree
    "#]]).await;
}

#[tokio::test]
async fn a_client_needs_a_current_certificate_from_the_ca() {
    let (pki, other) = (Pki::new(), Pki::new());
    let server = pki.agent(Holder::Server, "dc1");
    let mut client = other.agent(Holder::Client, "dc1");
    client.internal_rpc.ca_file = server.internal_rpc.ca_file.clone();
    check_refusal(&client, &server, expect![[r#"
        client: the peer does not trust the CA of this agent's certificate; use one CA at both ends, and put any intermediate after the certificate in cert_file
        server: the peer's certificate is not signed by a CA in ca_file or ca_path; use one CA at both ends, and put any intermediate after the certificate in cert_file
    "#]]).await;
    client.internal_rpc =
        TlsProtocol { ca_file: client.internal_rpc.ca_file, ..TlsProtocol::default() };
    check_refusal(&client, &server, expect![[r#"
        client: the peer demands a client certificate (verify_incoming); set cert_file and key_file
        server: the peer sent no client certificate, which verify_incoming demands; give it a certificate and key from this CA
    "#]]).await;
    check_refusal(&pki.expired_server(), &server, expect![[r#"
        client: the peer finds this agent's certificate expired or not yet valid; renew it, or check the clocks of both machines
        server: the peer's certificate expired at 2020-09-13T12:26:40Z; renew it, or check this machine's clock
    "#]]).await;
}

#[tokio::test]
async fn a_certificate_for_serving_only_cannot_connect() {
    let (client, server) = (from_fixtures("server-only", "ec-key"), from_fixtures("ec", "ec-key"));
    check_refusal(&client, &server, expect![[r#"
        client: the peer refused this agent's certificate for this use; issue it with both the serverAuth and clientAuth extended key usages
        server: the peer's certificate is not allowed this use; issue it with both the serverAuth and clientAuth extended key usages
    "#]]).await;
}

#[tokio::test]
async fn plaintext_and_hanging_up_are_told_apart() {
    let pki = Pki::new();
    let tls = Tls::load(&pki.agent(Holder::Server, "dc1")).unwrap();
    let peer = |says: &'static [u8]| tokio::io::join(says, tokio::io::sink());
    let accepting = tls.accept_rpc(peer(b"GET / HTTP/1.1\r\n\r\n")).await.unwrap_err();
    let connecting = tls.connect_rpc(peer(b"HTTP/1.1 400 Bad Request\r\n")).await.unwrap_err();
    for error in [accepting, connecting] {
        assert!(error.to_string().starts_with("the peer does not speak TLS"), "{error}");
    }
    assert!(matches!(tls.accept_rpc(peer(b"")).await, Err(HandshakeError::Closed)));
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_times_out() {
    let pki = Pki::new();
    let mut settings = pki.agent(Holder::Server, "dc1");
    settings.https = settings.internal_rpc.clone();
    let tls = Tls::load(&settings).unwrap();
    let (mut near, _far) = tokio::io::duplex(1 << 16);
    let seconds = |error| match error {
        HandshakeError::TimedOut(limit) => limit.as_secs(),
        other => panic!("{other}"),
    };
    assert_eq!(seconds(tls.accept_https(&mut near).await.unwrap_err()), 5);
    assert_eq!(seconds(tls.accept_rpc(&mut near).await.unwrap_err()), 600);
    assert_eq!(seconds(tls.connect_rpc(&mut near).await.unwrap_err()), 600);
}

#[tokio::test]
async fn a_reload_is_all_or_nothing() {
    let (old, new) = (Pki::new(), Pki::new());
    let server = Tls::load(&old.agent(Holder::Server, "dc1")).unwrap();
    let client = Tls::load(&new.agent(Holder::Client, "dc1")).unwrap();
    let mut settings = new.agent(Holder::Server, "dc1");
    settings.https.ca_file = Some("/missing.pem".into());
    assert!(server.clone().reload(&settings).is_err());
    assert!(exchange(&client, &server).await.0.is_err());
    settings.https.ca_file = None;
    server.clone().reload(&settings).unwrap();
    assert_eq!(exchange(&client, &server).await.0, Ok(()));
}

/// A TLS 1.2 client with no certificate. Gives whether HTTP/2 was chosen, and the suite.
async fn browse(https: &TlsProtocol, alpn: &str) -> Result<(bool, rustls::CipherSuite), String> {
    let settings = TlsSettings {
        https: https.clone(),
        https_handshake_timeout: Duration::from_secs(600),
        ..TlsSettings::default()
    };
    let tls = Tls::load(&settings).unwrap();
    let roots = files::roots(https.ca_file.as_deref(), None).unwrap().unwrap();
    let mut config = rustls::ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS12])
        .unwrap()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(ServerVerifier::ChainAndName(roots)))
        .with_no_client_auth();
    config.alpn_protocols = vec![alpn.into()];
    let (near, far) = tokio::io::duplex(1 << 16);
    let connect = tokio_rustls::TlsConnector::from(Arc::new(config))
        .connect("127.0.0.1".try_into().unwrap(), near);
    let (client, server) = tokio::join!(connect, tls.accept_https(far));
    let is_http2 = server.map_err(|error| error.to_string())?.is_http2();
    Ok((is_http2, client.unwrap().get_ref().1.negotiated_cipher_suite().unwrap().suite()))
}

#[tokio::test]
async fn https_follows_its_own_settings() {
    let pki = Pki::new();
    let verifying = pki.agent(Holder::Server, "dc1").internal_rpc;
    assert!(browse(&verifying, "h2").await.unwrap_err().contains("no client certificate"));
    let mut https = TlsProtocol { verify_incoming: false, ..verifying };
    https.cipher_suites = vec![CipherSuite::EcdsaChaCha20];
    let suite = rustls::CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256;
    assert_eq!(browse(&https, "h2").await, Ok((true, suite)));
    assert_eq!(browse(&https, "http/1.1").await, Ok((false, suite)));
    https.min_version = TlsVersion::Tls13;
    assert!(browse(&https, "h2").await.unwrap_err().contains("tls_min_version"));
}
