//! TLS between agents, and for the API.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tribune_testkit::{
    Agent, Cluster, DEADLINE, Port, Setup, Signal, eventually, eventually_eq, json,
};
use tribune_tls::authority::{Authority, CaRequest, CertRequest, Holder, Pair};

use super::{PATIENT, QUICK_PROMOTION, client, cluster, peers};
use crate::{TRIBUNE, dev};

const STRICT: &str = r#"tls {
  defaults {
    ca_file = "ca.pem"
    cert_file = "cert.pem"
    key_file = "key.pem"
    verify_incoming = true
    verify_outgoing = true
  }
  internal_rpc { verify_server_hostname = true }
}"#;

struct Ca(Authority, Pair);

impl Ca {
    fn new() -> Self {
        let (authority, pair) = Authority::generate(&CaRequest::default()).expect("a CA");
        Self(authority, pair)
    }

    fn issue(&self, holder: Holder) -> Pair {
        self.0.issue(&CertRequest::new(holder, "dc1", "consul")).expect("a certificate")
    }

    fn equip(&self, agent: Setup, holder: Holder) -> Setup {
        let Pair { certificate, key } = self.issue(holder);
        let agent = agent.file("ca.pem", &self.1.certificate).file("cert.pem", certificate);
        agent.file("key.pem", key).hcl(STRICT)
    }

    /// Sends `request` to a port, trusting this CA. Returns the first bytes of the reply.
    fn ask(
        &self,
        port: u16,
        own: Option<&Pair>,
        alpn: &str,
        request: &[u8],
    ) -> io::Result<Vec<u8>> {
        let parse = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).expect("PEM");
        let mut roots = RootCertStore::empty();
        roots.add(parse(&self.1.certificate)).expect("a root");
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.expect("the default versions").with_root_certificates(roots);
        let mut config = match own {
            Some(Pair { certificate, key }) => {
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).expect("a key");
                config.with_client_auth_cert(vec![parse(certificate)], key).expect("a pair")
            }
            None => config.with_no_client_auth(),
        };
        config.alpn_protocols.extend((!alpn.is_empty()).then(|| alpn.into()));
        let name = "localhost".try_into().expect("a name");
        let session = ClientConnection::new(Arc::new(config), name).expect("a session");
        let mut stream = StreamOwned::new(session, TcpStream::connect(("127.0.0.1", port))?);
        stream.sock.set_read_timeout(Some(DEADLINE))?;
        stream.write_all(request)?;
        let mut reply = vec![0; 4096];
        let length = stream.read(&mut reply)?;
        assert_eq!(stream.conn.alpn_protocol().unwrap_or_default(), alpn.as_bytes());
        reply.truncate(length);
        Ok(reply)
    }
}

#[test]
fn only_the_cas_certificates_get_in_and_only_a_servers_as_a_server() {
    let ca = Ca::new();
    let mut cluster = cluster(3, 1)
        .servers(|server| ca.equip(server, Holder::Server).hcl(QUICK_PROMOTION))
        .clients(|client| ca.equip(client, Holder::Client))
        .start();
    cluster.clients[0].put("/v1/kv/secret", "blue").ok();

    client(&cluster, "plain").spawn().wait_for_log("does not use TLS, which verify_incoming");
    let foreign = Ca::new().equip(client(&cluster, "foreign"), Holder::Client).spawn();
    foreign.wait_for_log("is not signed by a CA in ca_file");
    drop(foreign);
    a_client_cannot_pose_as_a_server(&cluster, &ca);

    // Open connections carry on, so the new CA shows only in those made afterwards.
    let next = Ca::new();
    let reissue = |agent: &Agent, holder| {
        let Pair { certificate, key } = next.issue(holder);
        agent.write("ca.pem", &next.1.certificate);
        agent.write("cert.pem", certificate);
        agent.write("key.pem", key);
        agent.put("/v1/agent/reload", "").ok();
    };
    cluster.servers.iter().for_each(|server| reissue(server, Holder::Server));
    reissue(&cluster.clients[0], Holder::Client);
    let leader = cluster.leader();
    cluster.servers[leader].restart();
    cluster.clients[0].restart();
    assert_eq!(cluster.clients[0].get("/v1/kv/secret?raw&consistent").ok().text(), "blue");
}

fn a_client_cannot_pose_as_a_server(cluster: &Cluster, ca: &Ca) {
    let raft = |holder| {
        let (port, own) = (cluster.servers[0].rpc_addr().port(), ca.issue(holder));
        ca.ask(port, Some(&own), "", b"tribune\x01\x02\x00\x03dc1").expect("a reply")
    };
    assert_eq!(raft(Holder::Server), [0, 0]);
    assert!(String::from_utf8_lossy(&raft(Holder::Client)).contains("server.dc1.consul"));

    let poser = Agent::server(TRIBUNE, 3).named("s4").joining(&cluster.seeds()).hcl(PATIENT);
    let mut poser = ca.equip(poser, Holder::Client).spawn();
    let refused =
        |server: &Agent| server.log().contains("verify_server_hostname demands server.dc1");
    eventually(|| cluster.servers.iter().any(refused));
    assert_eq!(poser.get("/v1/agent/self").ok().json()["Stats"]["raft"]["last_log_index"], "0");
    assert!(!peers(&cluster.servers[0]).contains(" s4"));
    poser.kill();
}

#[test]
fn https_alone_serves_both_protocols_and_watches_and_takes_new_certificates() {
    let (ca, port) = (Ca::new(), Port::reserve());
    let watch = json!({"type": "key", "key": "a", "args": ["sh", "-c", "cat >> seen"]});
    let agent = ca
        .equip(dev(), Holder::Server)
        .hcl(format!("ports {{\n http = -1\n https = {port}\n}}"))
        .file("conf.d/watch.json", json!({"watches": [watch]}).to_string())
        .spawn();
    agent.wait_for_log("agent running!");
    let cli = ca.issue(Holder::Cli);
    let put = |ca: &Ca, own, key: &str| {
        let request = format!("PUT /v1/kv/{key} HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n");
        let reply = ca.ask(port.number(), own, "http/1.1", request.as_bytes());
        reply.is_ok_and(|reply| reply.starts_with(b"HTTP/1.1 200"))
    };
    let (stranger, next) = (Ca::new().issue(Holder::Cli), Ca::new());
    assert!(!put(&ca, None, "b") && !put(&ca, Some(&stranger), "b"));
    assert!(put(&ca, Some(&cli), "a"));
    eventually(|| agent.read("seen").contains(r#""Key":"a""#));

    // The preface and empty settings, which a server of HTTP/2 answers with a frame of its own.
    let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    assert_eq!(ca.ask(port.number(), Some(&cli), "h2", preface).unwrap()[3], 4);

    let reload = |file: &str, contents: &str, outcome: &str| {
        agent.write(file, contents);
        agent.signal(Signal::SIGHUP);
        agent.wait_for_log(outcome);
    };
    let (renewed, next_cli) = (next.issue(Holder::Server), next.issue(Holder::Cli));
    reload("cert.pem", &renewed.certificate, "Failed to reload");
    assert!(put(&ca, Some(&cli), "b"));
    agent.write("ca.pem", &next.1.certificate);
    reload("key.pem", &renewed.key, "reloaded the configuration");
    assert!(put(&next, Some(&next_cli), "b") && !put(&ca, Some(&cli), "b"));
    // The watch starts again with the new certificate, and so reports the key again.
    eventually_eq(|| agent.read("seen").matches(r#""Key":"a""#).count(), 2);
}
