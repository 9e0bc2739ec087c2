//! Peers whose certificates no sidecar may accept.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection, StreamOwned};
use tribune_mesh::ca::{Order, Root, Signer, signing_request};
use tribune_model::{CaConfig, CaRoots, ServiceName, Subject, Timestamp};
use tribune_testkit::{DEADLINE, Http, Port, eventually_eq, json};
use tribune_tls::{PROVIDER, Roots, ServerVerifier};

use super::application::{line, reached};
use super::{Kind, Mesh, for_both_kinds};
use crate::fixtures::{add_service, text};
use crate::mesh::{configure_ca, intend};

for_both_kinds! {
    a_client_with_a_bad_certificate_is_refused,
    a_server_with_a_bad_certificate_is_refused,
}

const HOUR: Duration = Duration::from_secs(3600);

struct Identity(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

struct Ca {
    root: Root,
    trust_domain: String,
}

impl Ca {
    /// For the agent's trust domain, but unknown to the agent.
    fn beside(agent: &Http) -> Self {
        let trust_domain = text(&agent.get("/v1/connect/ca/roots").ok().json()["TrustDomain"]);
        let settings = CaConfig::built_in(Default::default()).settings().expect("the defaults");
        let root = Root::new(&settings, &trust_domain, 1, Timestamp::now() - 9 * HOUR);
        Self { root: root.expect("a root"), trust_domain }
    }

    fn of(agent: &Http) -> Self {
        let ca = Self::beside(agent);
        configure_ca(
            agent,
            json!({"RootCert": ca.root.public.root_cert, "PrivateKey": ca.root.private_key}),
        );
        ca
    }

    /// One that lasts an hour.
    fn issue(&self, subject: Subject, hours_ago: u32) -> Identity {
        let (trust_domain, roots) = (self.trust_domain.clone(), vec![self.root.public.clone()]);
        let roots = Arc::new(CaRoots { trust_domain, roots, ..CaRoots::default() });
        let (key, request) = signing_request(&[]).expect("a request");
        let now = Timestamp::now() - hours_ago * HOUR;
        let order = Order {
            subject: &subject,
            request: &request,
            datacenter: "dc1",
            lifetime: HOUR,
            serial: 2,
            now,
        };
        let issued = Signer::new(roots, &self.root.private_key).and_then(|it| it.sign(&order));
        let key = PrivateKeyDer::from_pem_slice(key.0.as_bytes()).expect("a key");
        Identity(vec![der(&issued.expect("a certificate").chain)], key)
    }

    /// A good one for `name`, and then one with each fault.
    fn identities(&self, agent: &Http, name: &str) -> [(&'static str, Identity); 5] {
        let service = |name| Subject::Service(ServiceName::new(name));
        [
            ("good", self.issue(service(name), 0)),
            ("another CA's", Self::beside(agent).issue(service(name), 0)),
            ("expired", self.issue(service(name), 2)),
            ("another service's", self.issue(service("other"), 0)),
            ("an agent's", self.issue(Subject::Agent(name.into()), 0)),
        ]
    }

    fn call(&self, port: &Port, Identity(chain, key): &Identity) -> Option<String> {
        let roots = Roots::new(vec![der(&self.root.public.root_cert)]).expect("a root");
        let config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(ServerVerifier::Chain(roots)))
            .with_client_auth_cert(chain.clone(), key.clone_key());
        let session =
            ClientConnection::new(Arc::new(config.expect("a pair")), "db".try_into().ok()?);
        let socket = TcpStream::connect(port.addr()).ok()?;
        socket.set_read_timeout(Some(DEADLINE)).ok()?;
        line(BufReader::new(StreamOwned::new(session.ok()?, socket)))
    }
}

fn der(pem: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(pem.as_bytes()).expect("PEM")
}

fn a_client_with_a_bad_certificate_is_refused(kind: Kind) {
    let mesh = Mesh::new();
    let ca = Ca::of(&mesh.agent);
    intend(&mesh.agent, "other", "db", "deny");
    let (db, _sidecar) = mesh.start(kind, "db", json!({}));
    let [(_, good), bad @ ..] = ca.identities(&mesh.agent, "web");
    eventually_eq(|| ca.call(&db.port, &good), Some("db".to_owned()));
    for (fault, identity) in bad {
        assert_eq!(ca.call(&db.port, &identity), None, "{fault}");
    }
    assert_eq!(ca.call(&db.port, &good).as_deref(), Some("db"));
}

fn a_server_with_a_bad_certificate_is_refused(kind: Kind) {
    let mesh = Mesh::new();
    let (ca, (upstream, _web)) = (Ca::of(&mesh.agent), mesh.client(kind));
    for (fault, identity) in ca.identities(&mesh.agent, "db") {
        let port = Port::reserve();
        let handshakes = pose_at(&port, identity);
        add_service(
            &mesh.agent,
            json!({"Name": "db", "Port": port.number(), "Connect": {"Native": true}}),
        );
        let tried = || {
            reached(&upstream);
            handshakes.try_recv().ok()
        };
        assert_eq!(tribune_testkit::eventually_some(tried), fault == "good", "{fault}");
    }
}

/// Reports whether each client finished its handshake.
fn pose_at(port: &Port, Identity(chain, key): Identity) -> Receiver<bool> {
    let config = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("the default versions")
        .with_no_client_auth()
        .with_single_cert(chain, key);
    let (config, (sender, handshakes)) = (Arc::new(config.expect("a pair")), mpsc::channel());
    let listener = TcpListener::bind(port.addr()).expect("a reserved port");
    thread::spawn(move || {
        listener.incoming().flatten().try_for_each(|socket| {
            let session = ServerConnection::new(config.clone()).expect("a session");
            sender.send(writeln!(StreamOwned::new(session, socket), "db").is_ok())
        })
    });
    handshakes
}
