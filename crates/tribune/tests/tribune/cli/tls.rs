use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use expect_test::expect;
use tempfile::TempDir;
use tokio::net::UnixStream;
use tribune_model::{TlsProtocol, TlsSettings};
use tribune_testkit::{DEADLINE, Output};
use tribune_tls::Tls;

use crate::TRIBUNE;

struct Directory(TempDir);

impl Directory {
    fn with_ca(flags: &str) -> Self {
        let directory = Self(TempDir::new().expect("a directory"));
        directory.tls(&format!("ca create {flags}")).ok();
        directory
    }

    fn tls(&self, args: &str) -> Output {
        Output::of(
            Command::new(TRIBUNE).arg("tls").args(args.split_whitespace()).current_dir(&self.0),
        )
    }

    /// An agent of datacenter `east` and domain `corp`, with every `verify_*` setting on.
    fn agent(&self, stem: &str) -> Tls {
        let path = |name: &str| Some(self.0.path().join(name));
        let settings = TlsSettings {
            datacenter: "east".into(),
            domain: "corp".into(),
            internal_rpc: TlsProtocol {
                ca_file: path("corp-agent-ca.pem"),
                cert_file: path(&format!("{stem}.pem")),
                key_file: path(&format!("{stem}-key.pem")),
                verify_incoming: true,
                ..TlsProtocol::default()
            },
            verify_server_hostname: true,
            rpc_handshake_timeout: DEADLINE,
            ..TlsSettings::default()
        };
        Tls::load(&settings).expect("usable files")
    }
}

#[test]
fn files_get_consuls_names_and_keys_are_private() {
    let directory = Directory(TempDir::new().unwrap());
    let commands = [
        "ca create",
        "cert create -server",
        "cert create -client",
        "cert create -client",
        "cert create -cli -dc east",
    ];
    expect![[r#"
        ==> Saved consul-agent-ca.pem
        ==> Saved consul-agent-ca-key.pem
        ==> WARNING: Server Certificates grants authority to become a
            server and access all state in the cluster including root keys
            and all ACL tokens. Do not distribute them to production hosts
            that are not server nodes. Store them as securely as CA keys.
        ==> Using consul-agent-ca.pem and consul-agent-ca-key.pem
        ==> Saved dc1-server-consul-0.pem
        ==> Saved dc1-server-consul-0-key.pem
        ==> Using consul-agent-ca.pem and consul-agent-ca-key.pem
        ==> Saved dc1-client-consul-0.pem
        ==> Saved dc1-client-consul-0-key.pem
        ==> Using consul-agent-ca.pem and consul-agent-ca-key.pem
        ==> Saved dc1-client-consul-1.pem
        ==> Saved dc1-client-consul-1-key.pem
        ==> Using consul-agent-ca.pem and consul-agent-ca-key.pem
        ==> Saved east-cli-consul-0.pem
        ==> Saved east-cli-consul-0-key.pem
    "#]]
    .assert_eq(&commands.map(|args| directory.tls(args).ok().stdout).concat());
    for key in ["consul-agent-ca-key.pem", "dc1-server-consul-0-key.pem"] {
        let mode = fs::metadata(directory.0.path().join(key)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[tokio::test]
async fn only_the_server_certificate_acts_as_a_server() {
    let directory = Directory::with_ca(
        "-domain=corp -name-constraint -additional-name-constraint=example.com -cluster-id=c1",
    );
    let create = |flags| directory.tls(&format!("cert create -dc=east -domain=corp {flags}")).ok();
    create("-server -node=n1 -additional-dnsname=*.example.com -additional-ipaddress=fd00::1");
    create("-client");
    create("-cli");
    let server = directory.agent("east-server-corp-0");
    for holder in ["server", "client", "cli"] {
        let peer = directory.agent(&format!("east-{holder}-corp-0"));
        let (near, far) = UnixStream::pair().unwrap();
        let (_, (_, role)) =
            tokio::try_join!(peer.connect_rpc(near), server.accept_rpc(far)).unwrap();
        assert_eq!(role.may_act_as_server(), holder == "server");
    }
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let directory = Directory::with_ca("-name-constraint");
    let mistakes = [
        "ca create",
        "ca create -domain=../up",
        "ca create -domain=other -additional-name-constraint=example.com",
        "cert create",
        "cert create -server -client",
        "cert create -client -node=n1",
        "cert create -client -domain=other",
        "cert create -client -key=consul-agent-ca.pem",
        "cert create -client -additional-dnsname=a,b",
        "cert create -client -additional-dnsname=10.0.0.1",
        "cert create -client -additional-dnsname=example.com",
        "cert create -client -additional-ipaddress=10.0.0",
        "cert create -client -days=0",
    ];
    expect![[r#"
        consul-agent-ca.pem already exists.
        -domain takes one DNS name, of letters, digits, dashes and dots, not "../up"
        -additional-name-constraint requires -name-constraint
        Please provide either -server, -client, or -cli
        Please provide either -server, -client, or -cli
        -node requires -server
        Error reading CA: cannot use -ca "other-agent-ca.pem": it does not exist; correct the path, which is relative to the working directory
        Error reading CA: cannot use -key "consul-agent-ca.pem": it holds no PEM private key; name a file with a BEGIN PRIVATE KEY, RSA PRIVATE KEY or EC PRIVATE KEY line
        -additional-dnsname takes one DNS name, of letters, digits, dashes and dots, not "a,b"
        10.0.0.1 is an address: give it with -additional-ipaddress
        the certificate would be useless: it has a name that the CA's name constraints forbid; leave the name out, or use another CA
        -additional-ipaddress takes one IP address, not "10.0.0"
        error: invalid value '0' for '-days <DAYS>': 0 is not in 1..=65535

        For more information, try '-help'.
    "#]].assert_eq(&mistakes.map(|args| directory.tls(args).exits(1).stderr).concat());
    assert_eq!(fs::read_dir(&directory.0).unwrap().count(), 2);
}
