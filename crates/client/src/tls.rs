//! Whom to trust, and which certificate to present.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::sign::SingleCertAndKey;
use tribune_tls::files::{self, FileError};
use tribune_tls::{PROVIDER, Roots, ServerVerifier};

use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsSettings {
    /// With neither this nor `ca_path`, the system's authorities are trusted.
    pub ca_file: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    /// Authorities that are not in files. They are trusted instead of any others.
    pub ca_certificates: Vec<CertificateDer<'static>>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// The name to expect in the certificate, if not the address's host.
    pub server_name: Option<String>,
    pub skip_verify: bool,
}

impl TlsSettings {
    pub fn load(&self) -> Result<ClientConfig, Error> {
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err(Error::Invalid("give both a client certificate and its key".into()));
        }
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.verifier()?));
        let identity = files::identity(self.cert_file.as_deref(), self.key_file.as_deref());
        Ok(match identity.map_err(unusable)? {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        })
    }

    fn verifier(&self) -> Result<ServerVerifier, Error> {
        if self.skip_verify {
            return Ok(ServerVerifier::Skipping);
        }
        if !self.ca_certificates.is_empty() {
            let roots = Roots::new(self.ca_certificates.clone());
            let roots = roots.ok_or_else(|| Error::Invalid("no CA certificate is usable".into()));
            return roots.map(ServerVerifier::ChainAndName);
        }
        let given = files::roots(self.ca_file.as_deref(), self.ca_path.as_deref());
        let roots = given.map_err(unusable)?.or_else(Roots::of_system).ok_or_else(|| {
            Error::Invalid("this system trusts no CA; name one, or install ca-certificates".into())
        })?;
        Ok(ServerVerifier::ChainAndName(roots))
    }
}

fn unusable(error: FileError) -> Error {
    Error::Invalid(error.to_string())
}
