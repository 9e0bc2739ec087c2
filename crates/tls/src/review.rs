//! Looking at certificates without relying on them.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use x509_parser::extensions::GeneralName;

use crate::files::Source;
use crate::{PROVIDER, Roots, ServerVerifier};

pub type Der = CertificateDer<'static>;

pub struct Certificate {
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// DNS names and addresses.
    pub names: Vec<String>,
    pub uris: Vec<String>,
    der: Der,
}

impl Certificate {
    pub fn parse(der: &Der) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).ok()?;
        let time = |time: x509_parser::time::ASN1Time| {
            Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
        };
        let (mut names, mut uris) = (Vec::new(), Vec::new());
        for name in
            parsed.subject_alternative_name().ok()?.iter().flat_map(|it| &it.value.general_names)
        {
            match *name {
                GeneralName::DNSName(name) => names.push(name.to_owned()),
                GeneralName::URI(uri) => uris.push(uri.to_owned()),
                GeneralName::IPAddress(bytes) => {
                    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                    let address = v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
                    names.extend(address.map(|address| address.to_string()));
                }
                _ => {}
            }
        }
        let validity = parsed.validity();
        let (not_before, not_after) = (time(validity.not_before), time(validity.not_after));
        Some(Self { not_before, not_after, names, uris, der: der.clone() })
    }

    /// As a handshake would judge, wildcards included.
    pub fn is_for(&self, name: &str) -> bool {
        let (own, name) = (webpki::EndEntityCert::try_from(&self.der), ServerName::try_from(name));
        own.ok()
            .zip(name.ok())
            .is_some_and(|(own, name)| own.verify_is_valid_for_subject_name(&name).is_ok())
    }
}

/// Those of a file or a directory. None if it cannot be read.
pub fn read(path: &Path) -> Vec<Certificate> {
    let source = Source("cert_file", path);
    let all = if path.is_dir() { source.walk() } else { source.certificates() };
    all.iter().flatten().filter_map(Certificate::parse).collect()
}

/// Whether one of the roots vouches for the chain's first certificate, as a server's. An
/// unreadable file is not held against it.
pub fn is_from(chain: &[Certificate], roots: &[Certificate]) -> bool {
    let [chain, roots] =
        [chain, roots].map(|all| Vec::from_iter(all.iter().map(|it| it.der.clone())));
    chain.is_empty() || Roots::new(roots).is_none_or(|roots| roots.accepts_server(&chain))
}

/// Whether one of the roots, in PEM, vouches for the chain's first certificate.
pub fn leads_to(chain: &[Der], roots: &str) -> bool {
    let roots = Roots::new(CertificateDer::pem_slice_iter(roots.as_bytes()).flatten().collect());
    roots.is_some_and(|roots| roots.accepts_server(chain))
}

/// The chain that a server shows. Nothing is sent but the handshake, with no certificate.
pub async fn shown_by(stream: TcpStream) -> io::Result<Vec<Der>> {
    // Only TLS 1.3 ends the client's handshake before the server has refused it.
    let config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(ServerVerifier::Skipping))
        .with_no_client_auth();
    let name = ServerName::from(stream.peer_addr()?.ip());
    let stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
    Ok(stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec())
}
