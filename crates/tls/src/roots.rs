//! Trusted CAs, and the judging of a chain as Go does it.

use std::sync::Arc;

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};

use crate::PROVIDER;
use crate::failure::webpki_cause;

#[derive(Debug)]
pub struct Roots {
    pub(crate) anchors: Arc<RootCertStore>,
    certificates: Vec<CertificateDer<'static>>,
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
