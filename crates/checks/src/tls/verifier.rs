//! Judging a server's certificate as Go does, so that a check that passes under Consul passes here.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::PROVIDER;

#[derive(Debug)]
pub(super) struct Roots {
    anchors: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    /// `None` if no certificate is usable.
    pub(super) fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Arc<Self>> {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        (!anchors.is_empty()).then(|| Arc::new(Self { anchors, certificates }))
    }
}

#[derive(Debug)]
pub(super) enum Verifier {
    Trusting(Arc<Roots>),
    /// `tls_skip_verify`. A signature by an unverified key proves nothing, and checking it would refuse the
    /// version 1 certificates and short keys for which people turn this on.
    Skipping,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Self::Trusting(roots) = self {
            let parsed = ParsedCertificate::try_from(leaf)?;
            let algorithms = PROVIDER.signature_verification_algorithms.all;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots.anchors,
                intermediates,
                now,
                algorithms,
            ) {
                // `openssl req -x509` marks its certificates as CAs. Such a one may serve if it is itself trusted.
                // webpki has checked its dates by the time it objects to this.
                Err(error) if is_ca_as_leaf(&error) && roots.certificates.contains(leaf) => {}
                Err(error) if is_ca_as_leaf(&error) => {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verdict => verdict?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Trusting(_) => verify_tls12_signature(
                message,
                leaf,
                signed,
                &PROVIDER.signature_verification_algorithms,
            ),
            Self::Skipping => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Trusting(_) => verify_tls13_signature(
                message,
                leaf,
                signed,
                &PROVIDER.signature_verification_algorithms,
            ),
            Self::Skipping => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

fn is_ca_as_leaf(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return false };
    matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
