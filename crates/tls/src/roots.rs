//! Trusted CAs, and the judging of a chain as Go does it.

use std::sync::Arc;

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, Error, RootCertStore};

use crate::PROVIDER;
use crate::failure::webpki_cause;
use crate::verifier::ClientVerifier;

#[derive(Debug)]
pub struct Roots {
    pub(crate) anchors: Arc<RootCertStore>,
    pub(crate) certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    /// `None` if no certificate is usable.
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Arc<Self>> {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        (!anchors.is_empty()).then(|| Arc::new(Self { anchors: Arc::new(anchors), certificates }))
    }

    /// Reads the system's CAs from disk. `None` if it has none.
    pub fn of_system() -> Option<Arc<Self>> {
        Self::new(rustls_native_certs::load_native_certs().certs)
    }

    pub fn to_pem(&self) -> String {
        to_pem(&self.certificates)
    }

    pub(crate) fn with(self: Arc<Self>, more: &[CertificateDer<'static>]) -> Arc<Self> {
        Self::new([&self.certificates, more].concat()).unwrap_or(self)
    }

    pub(crate) fn accepts_client(
        self: &Arc<Self>,
        leaf: &CertificateDer<'_>,
        links: &[CertificateDer<'_>],
    ) -> bool {
        ClientVerifier::new(self.clone(), true)
            .verify_client_cert(leaf, links, UnixTime::now())
            .is_ok()
    }

    pub(crate) fn accepts_server(&self, chain: &[CertificateDer<'_>]) -> bool {
        chain
            .split_first()
            .is_some_and(|(leaf, links)| self.verify_server(leaf, links, UnixTime::now()).is_ok())
    }

    /// Checks the chain of a server's certificate, and not its name.
    pub fn verify_server(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let verdict = verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(leaf)?,
            &self.anchors,
            intermediates,
            now,
            PROVIDER.signature_verification_algorithms.all,
        );
        self.allow_trusted_ca(leaf, verdict)
    }

    /// `openssl req -x509` marks its certificates as CAs. Such a one may serve as a leaf if it is
    /// itself trusted. webpki has checked its dates by the time it objects to this.
    pub(crate) fn allow_trusted_ca(
        &self,
        leaf: &CertificateDer<'_>,
        verdict: Result<(), Error>,
    ) -> Result<(), Error> {
        match verdict.as_ref().err().and_then(webpki_cause) {
            Some(webpki::Error::CaUsedAsEndEntity) if self.certificates.contains(leaf) => Ok(()),
            Some(webpki::Error::CaUsedAsEndEntity) => Err(CertificateError::UnknownIssuer.into()),
            _ => verdict,
        }
    }
}

pub(crate) fn to_pem(certificates: &[CertificateDer<'_>]) -> String {
    let blocks = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.as_ref()));
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_many_config(&blocks.collect::<Vec<_>>(), config)
}
