//! An agent's TLS identities, one for HTTPS and one for RPC, and the making of their certificates.

pub mod authority;
mod failure;
pub mod files;
mod protocol;
mod role;
mod roots;
mod stream;
mod verifier;

use std::fmt;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tribune_model::TlsSettings;

pub use crate::failure::HandshakeError;
use crate::protocol::Protocol;
pub use crate::role::PeerRole;
pub use crate::roots::Roots;
pub use crate::stream::TlsStream;
pub use crate::verifier::ServerVerifier;

/// The first byte of every TLS connection, by which a port can tell TLS from plaintext.
pub const HANDSHAKE_BYTE: u8 = 0x16;

pub static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] files::FileError),
    #[error("{0}")]
    Settings(String),
}

/// Clones share one set of identities, so a reload reaches them all.
#[derive(Clone)]
pub struct Tls(Arc<ArcSwap<Identities>>);

struct Identities {
    settings: TlsSettings,
    https: Option<TlsAcceptor>,
    incoming_rpc: Option<TlsAcceptor>,
    outgoing_rpc: Option<(TlsConnector, ServerName<'static>)>,
    /// What a peer's certificate must name for it to act as a server, if that is enforced.
    server_name: Option<ServerName<'static>>,
    warnings: Vec<String>,
}

impl Tls {
    /// Reads the files, and logs any [`warnings`](Self::warnings).
    pub fn load(settings: &TlsSettings) -> Result<Self, Error> {
        Ok(Self(Arc::new(ArcSwap::from_pointee(Identities::load(settings)?))))
    }

    /// Applies to new connections. After an error, nothing has changed.
    pub fn reload(&self, settings: &TlsSettings) -> Result<(), Error> {
        self.0.store(Arc::new(Identities::load(settings)?));
        Ok(())
    }

    /// Certificates that loaded, but which peers will refuse.
    pub fn warnings(&self) -> Vec<String> {
        self.0.load().warnings.clone()
    }

    pub fn has_https_identity(&self) -> bool {
        self.0.load().https.is_some()
    }

    pub fn has_rpc_identity(&self) -> bool {
        self.0.load().incoming_rpc.is_some()
    }

    /// Whether the RPC port must refuse plaintext.
    pub fn requires_incoming_tls(&self) -> bool {
        self.0.load().settings.internal_rpc.verify_incoming
    }

    pub fn uses_outgoing_tls(&self) -> bool {
        self.0.load().outgoing_rpc.is_some()
    }

    /// The role of a peer that reached the RPC port without TLS, or why it must be turned away.
    pub fn accept_plain_rpc(&self) -> Result<PeerRole, HandshakeError> {
        if self.requires_incoming_tls() {
            return Err(HandshakeError::PlaintextRpc);
        }
        Ok(PeerRole::unrestricted())
    }

    pub async fn accept_https<S>(&self, stream: S) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.0.load_full();
        let acceptor = current.https.as_ref().ok_or(HandshakeError::NoIdentity("https"))?;
        let limit = current.settings.https_handshake_timeout;
        Ok(TlsStream::new(handshake(limit, acceptor.accept(stream)).await?))
    }

    pub async fn accept_rpc<S>(&self, stream: S) -> Result<(TlsStream<S>, PeerRole), HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.0.load_full();
        let acceptor =
            current.incoming_rpc.as_ref().ok_or(HandshakeError::NoIdentity("internal_rpc"))?;
        let limit = current.settings.rpc_handshake_timeout;
        let stream = handshake(limit, acceptor.accept(stream)).await?;
        let role = match &current.server_name {
            Some(name) => PeerRole::of(stream.get_ref().1.peer_certificates(), name),
            None => PeerRole::unrestricted(),
        };
        Ok((TlsStream::new(stream), role))
    }

    /// Under TLS 1.3 the server judges our certificate after this returns. If it refuses, the first
    /// read fails with an error that wraps a [`HandshakeError`].
    pub async fn connect_rpc<S>(&self, stream: S) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.0.load_full();
        let (connector, name) = current.outgoing_rpc.as_ref().ok_or(HandshakeError::OutgoingOff)?;
        let limit = current.settings.rpc_handshake_timeout;
        Ok(TlsStream::new(handshake(limit, connector.connect(name.clone(), stream)).await?))
    }
}

/// No certificates, and no verification.
impl Default for Tls {
    fn default() -> Self {
        Self::load(&TlsSettings::default()).expect("the default settings name no file")
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tls").field(&self.0.load().settings).finish()
    }
}

impl Identities {
    fn load(settings: &TlsSettings) -> Result<Self, Error> {
        let https = Protocol::load("https", &settings.https)?;
        let rpc = Protocol::load("internal_rpc", &settings.internal_rpc)?;
        let server_name =
            settings.verify_server_hostname.then(|| server_name(settings)).transpose()?;
        let outgoing_rpc = match &server_name {
            Some(name) => Some((rpc.connector(true)?, name.clone())),
            None if settings.verify_outgoing => Some((rpc.connector(false)?, own_name(settings))),
            None => None,
        };
        let mut warnings: Vec<_> = https.warning().into_iter().chain(rpc.warning()).collect();
        warnings.dedup();
        let identities = Self {
            settings: settings.clone(),
            https: https.acceptor(&["h2", "http/1.1"])?,
            incoming_rpc: rpc.acceptor(&[])?,
            outgoing_rpc,
            server_name: server_name.filter(|_| settings.internal_rpc.verify_incoming),
            warnings,
        };
        identities.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(identities)
    }
}

fn server_name(settings: &TlsSettings) -> Result<ServerName<'static>, Error> {
    let name = format!("server.{}.{}", settings.datacenter, settings.domain.trim_end_matches('.'));
    ServerName::try_from(name.clone()).map_err(|_| {
        Error::Settings(format!(
            "verify_server_hostname needs {name:?} to be a DNS name; change datacenter or domain"
        ))
    })
}

/// Only ever sent as SNI. A node's name need not be a DNS name, and an address sends no SNI.
fn own_name(settings: &TlsSettings) -> ServerName<'static> {
    let name = settings.server_name.as_ref().unwrap_or(&settings.node_name);
    ServerName::try_from(name.clone()).unwrap_or(std::net::Ipv4Addr::UNSPECIFIED.into())
}

async fn handshake<T>(
    limit: Duration,
    exchange: impl Future<Output = io::Result<T>>,
) -> Result<T, HandshakeError> {
    let outcome = tokio::time::timeout(limit, exchange).await;
    Ok(outcome.map_err(|_| HandshakeError::TimedOut(limit))??)
}
