//! Whom probes trust, and what certificate they show.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tribune_model::ProbeTls;
use tribune_tls::files::{self, FileError};
use tribune_tls::{PROVIDER, Roots, ServerVerifier};

use crate::failure::Failure;

/// The agent's own TLS files. A CA here replaces the system's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentTls {
    pub ca_file: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("enable_agent_tls_for_checks {0}")]
pub struct TlsError(FileError);

pub(crate) struct Tls {
    roots: Option<Arc<Roots>>,
    identity: Option<Arc<SingleCertAndKey>>,
}

impl Tls {
    pub(crate) fn load(agent: &AgentTls) -> Result<Self, TlsError> {
        let roots = files::roots(agent.ca_file.as_deref(), agent.ca_path.as_deref());
        let identity = files::identity(agent.cert_file.as_deref(), agent.key_file.as_deref());
        Ok(Self {
            roots: roots.map_err(TlsError)?,
            identity: identity.map_err(TlsError)?.map(|identity| Arc::new(identity.into())),
        })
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
            _ if skip_verify => ServerVerifier::Skipping,
            Some(roots) => ServerVerifier::ChainAndName(roots.clone()),
            None => ServerVerifier::ChainAndName(system_roots().await?),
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
        let found = tokio::task::spawn_blocking(Roots::of_system).await?;
        let advice = "install ca-certificates, or set SSL_CERT_FILE or tls_skip_verify";
        found.ok_or_else(|| {
            Failure(format!("failed to verify certificate: this system trusts no CA; {advice}"))
        })
    };
    ROOTS.get_or_try_init(load).await.cloned()
}
