//! An agent's TLS identities, for HTTPS, gRPC and RPC, and the making of their certificates.

pub mod authority;
mod failure;
pub mod files;
mod identities;
mod protocol;
pub mod review;
mod role;
mod roots;
mod stream;
mod verifier;

use std::fmt;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tribune_model::{CaRoots, GrpcAccepts, Leaf, TlsSettings};

pub use crate::failure::HandshakeError;
use crate::identities::{Files, FromMesh, Identities};
pub use crate::role::PeerRole;
pub use crate::roots::Roots;
pub use crate::stream::TlsStream;
pub use crate::verifier::ServerVerifier;

/// The first byte of every TLS connection, by which a port can tell TLS from plaintext.
pub const HANDSHAKE_BYTE: u8 = 0x16;

const FIRST_CERTIFICATE_WAIT: Duration = Duration::from_secs(2);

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
pub struct Tls(watch::Sender<Arc<Identities>>);

impl Tls {
    /// Reads the files. A certificate outside its dates loads, so that an agent can start and be
    /// reloaded.
    pub fn load(settings: &TlsSettings) -> Result<Self, Error> {
        let identities = Identities::new(Files::read(settings)?, FromMesh::default())?;
        Ok(Self(watch::Sender::new(Arc::new(identities))))
    }

    /// Applies to new connections. After an error, nothing has changed.
    pub fn reload(&self, settings: &TlsSettings) -> Result<(), Error> {
        let files = Files::read(settings)?;
        self.update(|old| Identities::new(files, old.mesh.clone()))
    }

    /// Under `auto_encrypt`: the mesh's roots and, on a client, its certificate.
    pub fn adopt_mesh(&self, roots: &CaRoots, own: Option<&Leaf>) -> Result<(), Error> {
        let mesh = FromMesh::new(roots, own)?;
        self.update(|old| Identities::new(old.files.clone(), mesh))
    }

    fn update(
        &self,
        next: impl FnOnce(&Identities) -> Result<Identities, Error>,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        self.0.send_modify(|now| result = next(now).map(|next| *now = Arc::new(next)));
        result
    }

    fn current(&self) -> Arc<Identities> {
        self.0.borrow().clone()
    }

    /// As [`Self::current`], once `auto_encrypt` has its first certificate or has had a moment to.
    async fn certified(&self) -> Arc<Identities> {
        let mut changes = self.0.subscribe();
        timeout(FIRST_CERTIFICATE_WAIT, changes.wait_for(|now| !now.awaits_certificate()))
            .await
            .ok();
        self.current()
    }

    pub fn has_https_identity(&self) -> bool {
        self.current().https.is_some()
    }

    pub fn has_rpc_identity(&self) -> bool {
        self.current().incoming_rpc.is_some()
    }

    /// Whether the RPC port must refuse plaintext.
    pub fn requires_incoming_tls(&self) -> bool {
        self.current().files.settings.internal_rpc.verify_incoming
    }

    pub fn uses_outgoing_tls(&self) -> bool {
        self.current().outgoing_rpc.is_some()
    }

    /// What verifies the certificate of the gRPC ports, as PEM.
    pub fn grpc_ca(&self) -> String {
        self.current().grpc_ca()
    }

    /// The role of a peer that reached the RPC port without TLS, or why it must be turned away.
    pub fn accept_plain_rpc(&self) -> Result<PeerRole, HandshakeError> {
        if self.requires_incoming_tls() {
            return Err(HandshakeError::PlaintextRpc);
        }
        Ok(PeerRole::Unrestricted)
    }

    pub async fn accept_https<S>(&self, stream: S) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        self.accept(stream, "https", |now| &now.https).await
    }

    /// For a client that has begun with TLS, on a port that `accepts` this.
    pub async fn accept_grpc<S>(
        &self,
        stream: S,
        accepts: GrpcAccepts,
    ) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        match accepts {
            GrpcAccepts::Both => self.accept(stream, "grpc", |now| &now.optional_grpc).await,
            GrpcAccepts::Tls | GrpcAccepts::Plain => {
                self.accept(stream, "grpc", |now| &now.grpc).await
            }
        }
    }

    async fn accept<S>(
        &self,
        stream: S,
        protocol: &'static str,
        acceptor: impl FnOnce(&Identities) -> &Option<TlsAcceptor>,
    ) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.certified().await;
        let acceptor = acceptor(&current).as_ref().ok_or_else(|| current.lack(protocol))?;
        let limit = current.files.settings.https_handshake_timeout;
        let exchange = async {
            match acceptor.accept(stream).into_fallible().await {
                Ok(stream) => Ok(stream),
                Err((error, stream)) => Err(linger(error, stream).await),
            }
        };
        Ok(TlsStream::new(handshake(limit, exchange).await?))
    }

    pub async fn accept_rpc<S>(&self, stream: S) -> Result<(TlsStream<S>, PeerRole), HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.current();
        let acceptor = current.incoming_rpc.as_ref().ok_or_else(|| current.lack("internal_rpc"))?;
        let limit = current.files.settings.rpc_handshake_timeout;
        let stream = handshake(limit, acceptor.accept(stream)).await?;
        let role = current.role_of(stream.get_ref().1.peer_certificates().unwrap_or_default());
        Ok((TlsStream::new(stream), role))
    }

    /// Under TLS 1.3 the server judges our certificate after this returns. If it refuses, the first
    /// read fails with an error that wraps a [`HandshakeError`].
    pub async fn connect_rpc<S>(&self, stream: S) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.certified().await;
        if current.awaits_certificate() {
            return Err(HandshakeError::AwaitingCertificate);
        }
        connect(&current, current.outgoing_rpc.as_ref(), stream).await
    }

    /// Shows no certificate, in order to ask for one.
    pub async fn connect_rpc_anonymously<S>(
        &self,
        stream: S,
    ) -> Result<TlsStream<S>, HandshakeError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let current = self.current();
        connect(&current, current.anonymous_rpc.as_ref(), stream).await
    }
}

async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
    current: &Identities,
    connector: Option<&TlsConnector>,
    stream: S,
) -> Result<TlsStream<S>, HandshakeError> {
    let connector = connector.ok_or(HandshakeError::OutgoingOff)?;
    let connecting = connector.connect(current.peer_name.clone(), stream);
    Ok(TlsStream::new(handshake(current.files.settings.rpc_handshake_timeout, connecting).await?))
}

/// No certificates, and no verification.
impl Default for Tls {
    fn default() -> Self {
        Self::load(&TlsSettings::default()).expect("the default settings name no file")
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tls").field(&self.current().files.settings).finish()
    }
}

/// Under TLS 1.3, a client whose certificate is refused has already begun to send. To close on that
/// unread would reset the connection, and the client might never read the alert that says why.
async fn linger(error: io::Error, stream: impl AsyncRead + Unpin) -> io::Error {
    use rustls::Error::{InvalidCertificate, NoCertificatesPresented};
    let cause = error.get_ref().and_then(|it| it.downcast_ref());
    if matches!(cause, Some(NoCertificatesPresented | InvalidCertificate(_))) {
        let (mut rest, mut nowhere) = (stream.take(64 * 1024), tokio::io::sink());
        timeout(Duration::from_millis(500), tokio::io::copy(&mut rest, &mut nowhere)).await.ok();
    }
    error
}

async fn handshake<T>(
    limit: Duration,
    exchange: impl Future<Output = io::Result<T>>,
) -> Result<T, HandshakeError> {
    let outcome = timeout(limit, exchange).await;
    Ok(outcome.map_err(|_| HandshakeError::TimedOut(limit))??)
}
