//! Reads from a CA's certificate what it takes to sign in its name.

use rcgen::{CertificateParams, KeyIdMethod};
use tribune_mesh::ca::{key_id, subject};
use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate};

pub(super) struct Found {
    pub params: CertificateParams,
    pub public_key: Vec<u8>,
}

pub(super) fn parse(certificate: &[u8]) -> Result<Found, &'static str> {
    let (_, certificate) = X509Certificate::from_der(certificate)
        .map_err(|_| "it is not a valid certificate; name the CA's certificate")?;
    // Version 1 has no extensions, and so no way to say that it is one.
    if !certificate.is_ca() && !certificate.extensions().is_empty() {
        return Err("it is not a CA; name the CA's certificate");
    }
    if certificate.validity().not_after < ASN1Time::now() {
        return Err("the CA has expired; make a new one with `tls ca create`");
    }
    let mut params = CertificateParams::default();
    params.distinguished_name = subject(&certificate).ok_or(
        "its subject repeats an attribute or has an unusual encoding; sign with the tool that made it",
    )?;
    if let Some(id) = key_id(&certificate) {
        params.key_identifier_method = KeyIdMethod::PreSpecified(id);
    }
    Ok(Found { params, public_key: certificate.public_key().raw.to_vec() })
}
