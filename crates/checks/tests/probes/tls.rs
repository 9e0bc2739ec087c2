use std::net::SocketAddr;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tribune_checks::{AgentTls, Prober, ProberOptions, TlsError};
use tribune_model::Status::{Critical, Passing};
use tribune_model::{HttpProbe, Probe, ProbeTls};

use crate::servers::{self, serve};
use crate::{PATIENT, assert_critical, get, outcome, prober, run};

struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    directory: TempDir,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        Self { issuer, directory: tempfile::tempdir().unwrap() }
    }

    fn issue(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (
            CertificateParams::new([name.to_owned()])
                .unwrap()
                .signed_by(&key, &self.issuer)
                .unwrap(),
            key,
        )
    }

    /// Saved as a Windows editor would.
    fn agent_files(&self) -> AgentTls {
        let (certificate, key) = self.issue("agent");
        let save = |name: &str, pem: String| {
            let path = self.directory.path().join(name);
            std::fs::write(&path, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
            Some(path)
        };
        AgentTls {
            ca_file: save("ca.pem", self.issuer.pem()),
            ca_path: None,
            cert_file: save("cert.pem", certificate.pem()),
            key_file: save("key.pem", key.serialize_pem()),
        }
    }

    async fn serve(&self, name: &str, mutual: bool) -> SocketAddr {
        self.serve_as(self.issue(name), mutual).await
    }

    /// Speaks HTTP/2 to clients that ask for it, and HTTP/1 to the rest.
    async fn serve_as(
        &self,
        (certificate, key): (rcgen::Certificate, KeyPair),
        mutual: bool,
    ) -> SocketAddr {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let clients = if mutual { clients } else { clients.allow_unauthenticated() };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(vec![certificate.into()], key.into())
            .unwrap();
        config.alpn_protocols = vec![b"h2".to_vec()];
        let acceptor = TlsAcceptor::from(Arc::new(config));
        serve(move |stream| {
            let accepting = acceptor.accept(stream);
            async {
                match accepting.await {
                    Ok(stream) if stream.get_ref().1.alpn_protocol().is_some() => {
                        servers::http2(stream).await
                    }
                    Ok(stream) => servers::http1(stream).await,
                    Err(_) => {}
                }
            }
        })
        .await
    }
}

fn with(files: AgentTls) -> Result<Prober, TlsError> {
    Prober::new(ProberOptions { output_max_size: 4096, agent_tls: Some(files) })
}

fn every_kind(address: SocketAddr, server_name: Option<&str>, skip_verify: bool) -> [Probe; 4] {
    let tls = ProbeTls { server_name: server_name.map(str::to_owned), skip_verify };
    [
        Probe::Http(HttpProbe { tls: tls.clone(), ..get(format!("https://{address}/200")) }),
        Probe::Grpc { target: address.to_string(), tls: Some(tls.clone()) },
        Probe::H2Ping { address: address.to_string(), tls: Some(tls.clone()) },
        Probe::Tcp { address: address.to_string(), tls: Some(tls) },
    ]
}

async fn assert_pass(prober: &Prober, probes: &[Probe]) {
    for probe in probes {
        let outcome = prober.run(probe, PATIENT).await;
        assert_eq!(outcome.status, Passing, "{probe:?}: {}", outcome.output);
    }
}

#[tokio::test]
async fn an_unknown_authority_passes_only_if_verification_is_skipped() {
    let address = Authority::new().serve("127.0.0.1", false).await;
    let trusting_another = with(Authority::new().agent_files()).unwrap();
    for probe in every_kind(address, None, false) {
        assert_critical(
            trusting_another.run(&probe, PATIENT).await,
            "failed to verify certificate",
        );
        assert_critical(run(probe).await, "failed to verify certificate");
    }
    let probes = every_kind(address, None, true);
    assert_pass(&prober(), &probes).await;
    let [.., tcp] = probes;
    assert_eq!(run(tcp).await, outcome(Passing, format!("TCP+TLS connect {address}: Success")));
}

#[tokio::test]
async fn the_name_must_match() {
    let authority = Authority::new();
    let (prober, address) =
        (with(authority.agent_files()).unwrap(), authority.serve("web.test", false).await);
    assert_pass(&prober, &every_kind(address, Some("web.test"), false)).await;
    for probe in every_kind(address, None, false) {
        assert_critical(prober.run(&probe, PATIENT).await, "not valid for name \"127.0.0.1\"");
    }
}

#[tokio::test]
async fn the_agents_certificate_is_shown_and_its_ca_may_be_a_directory() {
    let authority = Authority::new();
    let address = authority.serve("127.0.0.1", true).await;
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("any-name.crt"), authority.issuer.pem()).unwrap();
    let files = AgentTls {
        ca_file: None,
        ca_path: Some(directory.path().into()),
        ..authority.agent_files()
    };
    assert_pass(&with(files).unwrap(), &every_kind(address, None, false)).await;
    // TLS 1.3 refuses a client only after the handshake, which is as far as the TCP probe goes.
    for probe in every_kind(address, None, true).into_iter().take(3) {
        assert_eq!(run(probe).await.status, Critical);
    }
}

#[tokio::test]
async fn credentials_follow_an_upgrade_to_https_but_not_a_downgrade() {
    let (secure, plain) =
        (Authority::new().serve("web.test", false).await, serve(servers::http1).await);
    let cases = [
        (format!("http://a:b@{plain}/302?https://{secure}/200"), true),
        (format!("https://a:b@{secure}/302?http://{plain}/200"), false),
    ];
    for (url, kept) in cases {
        let tls = ProbeTls { server_name: None, skip_verify: true };
        let outcome = run(Probe::Http(HttpProbe { tls, ..get(url) })).await;
        assert_eq!((outcome.status, outcome.output.contains("authorization")), (Passing, kept));
    }
}

#[tokio::test]
async fn a_self_signed_ca_may_serve_only_if_trusted_current_and_rightly_named() {
    let cases = [
        (true, 4000, "127.0.0.1", "Success"),
        (false, 4000, "127.0.0.1", "UnknownIssuer"),
        (true, 2001, "127.0.0.1", "certificate expired"),
        (true, 4000, "web.test", "not valid for name"),
    ];
    for (trusted, last_year, name, phrase) in cases {
        let (authority, key) = (Authority::new(), KeyPair::generate().unwrap());
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let certificate = params.self_signed(&key).unwrap();
        let files = authority.agent_files();
        if trusted {
            std::fs::write(files.ca_file.as_ref().unwrap(), certificate.pem()).unwrap();
        }
        let [.., tcp] =
            every_kind(authority.serve_as((certificate, key), false).await, None, false);
        let output = with(files).unwrap().run(&tcp, PATIENT).await.output;
        assert!(output.contains(phrase), "{output}");
    }
}

#[test]
fn unusable_files_are_named() {
    let (authority, other, empty) =
        (Authority::new(), Authority::new(), tempfile::tempdir().unwrap());
    let good = authority.agent_files();
    let cases = [
        (
            AgentTls { ca_file: Some(empty.path().join("gone.pem")), ..good.clone() },
            "gone.pem\": it does not exist",
        ),
        (AgentTls { ca_file: good.key_file.clone(), ..good.clone() }, "no PEM certificate"),
        (
            AgentTls { ca_file: None, ca_path: Some(empty.path().into()), ..good.clone() },
            "no PEM certificate",
        ),
        (AgentTls { key_file: None, ..good.clone() }, "key_file must be set too"),
        (AgentTls { key_file: other.agent_files().key_file, ..good }, "not the key of"),
    ];
    for (files, phrase) in cases {
        let error = with(files).err().unwrap().to_string();
        assert!(error.contains(phrase), "{error}");
    }
}
