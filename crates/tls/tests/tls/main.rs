#![allow(clippy::unwrap_used)]

mod authority;
mod handshakes;
mod loading;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tribune_model::{TlsProtocol, TlsSettings};
use tribune_tls::authority::{Authority, CaRequest, CertRequest, Holder, Pair, Validity};
use tribune_tls::{PeerRole, Tls};

struct Pki {
    authority: Authority,
    ca: Pair,
    directory: TempDir,
}

impl Pki {
    fn new() -> Self {
        let (authority, ca) = Authority::generate(&CaRequest::default()).unwrap();
        Self { authority, ca, directory: TempDir::new().unwrap() }
    }

    fn agent(&self, holder: Holder, datacenter: &str) -> TlsSettings {
        self.install(&CertRequest::new(holder, datacenter, "consul"))
    }

    /// Expired at 2020-09-13T12:26:40Z.
    fn expired_server(&self) -> TlsSettings {
        let mut request = CertRequest::new(Holder::Server, "dc1", "consul");
        let until = SystemTime::UNIX_EPOCH + Duration::from_secs(1_600_000_000);
        request.validity = Validity { from: until - Duration::from_secs(60), until };
        request.common_name = "expired".into();
        self.install(&request)
    }

    fn install(&self, request: &CertRequest) -> TlsSettings {
        let pair = self.authority.issue(request).unwrap();
        strict(pair.install(&self.ca, self.directory.path(), &request.common_name).unwrap())
    }
}

/// Every `verify_*` setting on.
fn strict(files: TlsProtocol) -> TlsSettings {
    TlsSettings {
        internal_rpc: TlsProtocol { verify_incoming: true, ..files },
        verify_server_hostname: true,
        rpc_handshake_timeout: Duration::from_secs(600),
        ..TlsSettings::default()
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/tls/openssl/{name}.pem"))
}

fn from_fixtures(certificate: &str, key: &str) -> TlsSettings {
    strict(TlsProtocol {
        ca_file: Some(fixture("root")),
        cert_file: Some(fixture(certificate)),
        key_file: Some(fixture(key)),
        ..TlsProtocol::default()
    })
}

/// Connects and passes a byte from the server to the client. Gives what each side made of it.
async fn exchange(client: &Tls, server: &Tls) -> (Result<(), String>, Result<PeerRole, String>) {
    let (mut near, mut far) = tokio::io::duplex(1 << 16);
    let connect = async {
        let mut stream = client.connect_rpc(&mut near).await.map_err(|error| error.to_string())?;
        assert_eq!(stream.read_u8().await.map_err(|error| error.to_string())?, 7);
        Ok(())
    };
    let accept = async {
        let (mut stream, role) =
            server.accept_rpc(&mut far).await.map_err(|error| error.to_string())?;
        stream.write_u8(7).await.unwrap();
        stream.flush().await.unwrap();
        Ok(role)
    };
    tokio::join!(connect, accept)
}

async fn role(client: &TlsSettings, server: &TlsSettings) -> PeerRole {
    let (connected, role) =
        exchange(&Tls::load(client).unwrap(), &Tls::load(server).unwrap()).await;
    connected.unwrap();
    role.unwrap()
}
