//! Whom probes trust, and what certificate they show.

mod verifier;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tribune_model::ProbeTls;

use self::verifier::{Roots, Verifier};
use crate::failure::Failure;

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

/// The agent's own TLS files. A CA here replaces the system's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentTls {
    pub ca_file: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("enable_agent_tls_for_checks cannot use {setting} {path:?}: {cause}")]
pub struct TlsError {
    setting: &'static str,
    path: PathBuf,
    cause: String,
}

impl TlsError {
    fn new(setting: &'static str, path: &Path, cause: impl Display) -> Self {
        Self { setting, path: path.to_owned(), cause: cause.to_string() }
    }
}

pub(crate) struct Tls {
    roots: Option<Arc<Roots>>,
    identity: Option<Arc<SingleCertAndKey>>,
}

impl Tls {
    pub(crate) fn load(files: &AgentTls) -> Result<Self, TlsError> {
        Ok(Self { roots: load_roots(files)?, identity: load_identity(files)?.map(Arc::new) })
    }

    pub(crate) async fn handshake(
        &self,
        stream: TcpStream,
        host: &str,
        settings: &ProbeTls,
        protocol: Option<&str>,
    ) -> Result<TlsStream<TcpStream>, Failure> {
        let name = settings.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned()).map_err(|_| {
            Failure(format!(
                "{name:?} is not a host name or an IP address; correct tls_server_name"
            ))
        })?;
        let mut config = self.config(settings.skip_verify).await?;
        config.alpn_protocols.extend(protocol.map(Vec::from));
        TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| {
            match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(cause)) => Failure(format!(
                    "failed to verify certificate: {cause}; trust its CA, or set tls_server_name or tls_skip_verify"
                )),
                Some(rustls::Error::InvalidMessage(_)) => Failure("the server did not answer in TLS".to_owned()),
                _ => error.into(),
            }
        })
    }

    async fn config(&self, skip_verify: bool) -> Result<ClientConfig, Failure> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?;
        let verifier = match &self.roots {
            _ if skip_verify => Verifier::Skipping,
            Some(roots) => Verifier::Trusting(roots.clone()),
            None => Verifier::Trusting(system_roots().await?),
        };
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(identity.clone()),
            None => builder.with_no_client_auth(),
        };
        // A resumed session would hide a certificate that has expired since.
        config.resumption = Resumption::disabled();
        Ok(config)
    }
}

async fn system_roots() -> Result<Arc<Roots>, Failure> {
    static ROOTS: OnceCell<Arc<Roots>> = OnceCell::const_new();
    let load = async || {
        let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await?;
        let advice = "install ca-certificates, or set SSL_CERT_FILE or tls_skip_verify";
        Roots::new(found.certs).ok_or_else(|| {
            Failure(format!("failed to verify certificate: this system trusts no CA; {advice}"))
        })
    };
    ROOTS.get_or_try_init(load).await.cloned()
}

fn load_roots(files: &AgentTls) -> Result<Option<Arc<Roots>>, TlsError> {
    let (setting, path, certificates) = match (&files.ca_file, &files.ca_path) {
        (Some(file), _) => ("ca_file", file, read_certificates("ca_file", file)?),
        (None, Some(directory)) => {
            let found = rustls_native_certs::load_certs_from_paths(None, Some(directory));
            if let Some(error) = found.errors.first() {
                return Err(TlsError::new("ca_path", directory, error));
            }
            ("ca_path", directory, found.certs)
        }
        (None, None) => return Ok(None),
    };
    Roots::new(certificates)
        .map(Some)
        .ok_or_else(|| TlsError::new(setting, path, "it holds no PEM certificate"))
}

fn load_identity(files: &AgentTls) -> Result<Option<SingleCertAndKey>, TlsError> {
    let (cert_file, key_file) = match (&files.cert_file, &files.key_file) {
        (Some(cert_file), Some(key_file)) => (cert_file, key_file),
        (Some(path), None) => {
            return Err(TlsError::new("cert_file", path, "key_file must be set too"));
        }
        (None, Some(path)) => {
            return Err(TlsError::new("key_file", path, "cert_file must be set too"));
        }
        (None, None) => return Ok(None),
    };
    let chain = read_certificates("cert_file", cert_file)?;
    let key = PrivateKeyDer::from_pem_slice(&read_pem("key_file", key_file)?).map_err(|error| {
        TlsError::new("key_file", key_file, format!("expected an unencrypted PEM key: {error}"))
    })?;
    let identity = CertifiedKey::from_der(chain, key, &PROVIDER).map_err(|error| {
        TlsError::new("key_file", key_file, format!("it does not suit cert_file: {error}"))
    })?;
    Ok(Some(identity.into()))
}

fn read_certificates(
    setting: &'static str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_slice_iter(&read_pem(setting, path)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => {
            Err(TlsError::new(setting, path, "it holds no PEM certificate"))
        }
        parsed => parsed.map_err(|error| TlsError::new(setting, path, error)),
    }
}

fn read_pem(setting: &'static str, path: &Path) -> Result<Vec<u8>, TlsError> {
    let bytes = std::fs::read(path).map_err(|error| TlsError::new(setting, path, error))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
