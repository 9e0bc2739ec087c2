//! Judges a peer's certificate: its chain as usual, and its name as a SPIFFE ID.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, RootCertStore,
    SignatureScheme,
};
use tribune_mesh::{Realm, parse_service_uri};
use tribune_model::{CaRoots, ServiceName};
use tribune_tls::PROVIDER;

pub type Unusable = Box<dyn std::error::Error>;

/// Accepts any service of one realm.
#[derive(Debug)]
pub struct Trust {
    realm: Realm,
    roots: Arc<RootCertStore>,
    stock: Arc<dyn ClientCertVerifier>,
}

/// Accepts one of them.
#[derive(Debug)]
pub struct Expecting {
    pub trust: Arc<Trust>,
    pub service: ServiceName,
}

impl Trust {
    pub fn new(realm: &Realm, trusted: &CaRoots) -> Result<Self, Unusable> {
        let mut roots = RootCertStore::empty();
        for root in CertificateDer::pem_slice_iter(trusted.bundle().as_bytes()) {
            roots.add(root?)?;
        }
        let roots = Arc::new(roots);
        let stock = WebPkiClientVerifier::builder_with_provider(roots.clone(), PROVIDER.clone());
        Ok(Self { realm: realm.clone(), roots, stock: stock.build()? })
    }

    pub fn service_named_in(&self, leaf: &CertificateDer<'_>) -> Result<ServiceName, Error> {
        let leaf = webpki::EndEntityCert::try_from(leaf).or(Err(CertificateError::BadEncoding))?;
        let uris: Vec<_> = leaf.valid_uri_names().collect();
        let [uri] = uris[..] else { return Err(misnamed("does not have one SPIFFE ID".into())) };
        match parse_service_uri(uri) {
            Some((realm, service)) if realm == self.realm => Ok(service),
            _ => {
                Err(misnamed(format!("is for {uri:.300}, which is no service of this datacenter")))
            }
        }
    }
}

/// `fault` completes a sentence whose subject is the certificate.
fn misnamed(fault: String) -> Error {
    CertificateError::Other(OtherError(Arc::new(crate::Error(fault)))).into()
}

/// Of the kind `InvalidData`, by which it is told from a failure of the socket.
pub fn explain(error: Error) -> io::Error {
    use CertificateError::{BadSignature, Other, UnknownIssuer};
    let text = match error {
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "the peer's certificate is not from this mesh's CA".into()
        }
        Error::InvalidCertificate(Other(fault)) if fault.0.is::<crate::Error>() => {
            format!("the peer's certificate {fault}")
        }
        Error::AlertReceived(alert) => format!("the peer refused this sidecar ({alert:?})"),
        Error::InvalidMessage(_) => "the peer does not speak TLS: go through a sidecar".into(),
        other => other.to_string(),
    };
    io::Error::new(io::ErrorKind::InvalidData, text)
}

/// The two kinds of verifier check signatures alike.
macro_rules! check_signatures_with {
    ($($stock:ident).+) => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.$($stock).+.verify_tls12_signature(message, leaf, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.$($stock).+.verify_tls13_signature(message, leaf, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.$($stock).+.supported_verify_schemes()
        }
    };
}

impl ClientCertVerifier for Trust {
    /// None, so that a client whose root is new still offers its certificate.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verified = self.stock.verify_client_cert(leaf, intermediates, now)?;
        self.service_named_in(leaf).map(|_| verified)
    }

    check_signatures_with!(stock);
}

impl ServerCertVerifier for Expecting {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(leaf)?,
            &self.trust.roots,
            intermediates,
            now,
            PROVIDER.signature_verification_algorithms.all,
        )?;
        match self.trust.service_named_in(leaf)? {
            service if service == self.service => Ok(ServerCertVerified::assertion()),
            other => Err(misnamed(format!("is for {other}, not {}", self.service))),
        }
    }

    check_signatures_with!(trust.stock);
}
