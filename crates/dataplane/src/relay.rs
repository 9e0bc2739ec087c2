//! Carries Envoy's xDS stream to a server. Envoy's bootstrap is fixed, so this is where the server
//! and the token can change without a restart.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self as client, SendRequest};
use hyper::server::conn::http2 as server;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixListener};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tribune_client::TlsSettings;
use tribune_kubernetes::Server;
use tribune_proxy::Uplink;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Twice this is how long a server that has vanished goes unnoticed.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

pub struct Relay {
    pub server: watch::Receiver<Server>,
    pub port: u16,
    pub uplink: Uplink,
}

impl Relay {
    /// It never returns.
    pub async fn serve(self, listener: UnixListener) {
        let relay = Arc::new(self);
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let relay = relay.clone();
            let service = service_fn(move |request| relay.clone().forward(request));
            tokio::spawn(
                server::Builder::new(TokioExecutor::new())
                    .serve_connection(TokioIo::new(socket), service),
            );
        }
    }

    async fn forward(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Incoming>> {
        // Envoy opens a stream when its last has ended. If this one fails too, the next will not.
        self.uplink.report_trouble();
        let (address, tls, token) = {
            let server = self.server.borrow();
            (
                SocketAddr::new(server.address.ip(), self.port),
                server.tls.clone(),
                server.client.token().map(HeaderValue::try_from),
            )
        };
        if let Some(token) = token {
            request.headers_mut().insert("x-consul-token", token?);
        }
        let response = async {
            Ok(timeout(CONNECT_TIMEOUT, connect(address, tls))
                .await??
                .send_request(request)
                .await?)
        };
        response.await.inspect_err(|error: &anyhow::Error| tracing::warn!(%address, "Cannot reach a server's gRPC port: {error:#}"))
    }
}

async fn connect(address: SocketAddr, tls: Option<TlsSettings>) -> Result<SendRequest<Incoming>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let Some(tls) = tls else { return speak_http2(socket).await };
    let mut config = tls.load()?;
    config.alpn_protocols = vec![b"h2".into()];
    let name = tls.server_name.context("the server has no name")?.try_into()?;
    speak_http2(TlsConnector::from(Arc::new(config)).connect(name, socket).await?).await
}

async fn speak_http2(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<SendRequest<Incoming>> {
    let mut builder = client::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_INTERVAL);
    // To hyper, a connection is idle once nobody can start another stream on it.
    let (sender, connection) =
        builder.keep_alive_while_idle(true).handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    Ok(sender)
}
