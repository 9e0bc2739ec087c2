//! Accepting connections, with or without TLS, and speaking HTTP/2 on them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_server::AggregatedDiscoveryServiceServer;
use hyper::server::conn::http2;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, UnixListener};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tribune_model::GrpcAccepts;
use tribune_tls::{HANDSHAKE_BYTE, Tls};

use crate::Xds;

const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// For the first byte, and again for the first request.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// Envoy needs one. The rest are for a load balancer that shares its connections.
const STREAMS_PER_CONNECTION: u32 = 256;
const MAX_REQUEST_BYTES: usize = 1 << 20;

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

impl Listener {
    /// A connection, and where it is from.
    async fn accept(&self) -> io::Result<(Box<dyn Socket>, String)> {
        match self {
            Self::Tcp(listener) => {
                let (stream, address) = listener.accept().await?;
                // This fails only if the client has already gone, which serving it will show.
                stream.set_nodelay(true).ok();
                Ok((Box::new(stream), address.to_string()))
            }
            Self::Unix(listener) => Ok((Box::new(listener.accept().await?.0), "unix".into())),
        }
    }
}

impl Xds {
    /// Serves until `stop`. Proxies keep what they have until they reconnect.
    pub async fn serve(
        self,
        listener: Listener,
        accepts: GrpcAccepts,
        tls: Tls,
        stop: CancellationToken,
    ) {
        let tasks = TaskTracker::new();
        while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
            let (socket, from) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a gRPC connection; check the limit on open files");
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let (xds, tls) = (self.clone(), tls.clone());
            tasks.spawn(stop.clone().run_until_cancelled_owned(async move {
                let roll = xds.roll.clone();
                if let Err(cause) = xds.greet(socket, accepts, &tls).await {
                    roll.refused(None, &cause);
                    tracing::warn!(from, "refused a gRPC connection: {cause}");
                }
            }));
        }
        drop(listener);
        tasks.close();
        tasks.wait().await;
    }

    async fn greet(
        self,
        socket: Box<dyn Socket>,
        accepts: GrpcAccepts,
        tls: &Tls,
    ) -> Result<(), String> {
        // Larger reads go around the buffer.
        let mut socket = BufReader::with_capacity(1, socket);
        let Ok(Ok(&[first])) = timeout(HANDSHAKE_TIMEOUT, socket.fill_buf()).await else {
            // A port scan, or a TCP health check.
            return Ok(());
        };
        match (first == HANDSHAKE_BYTE, accepts) {
            (true, GrpcAccepts::Tls | GrpcAccepts::Both) => {
                let socket = tls.accept_grpc(socket, accepts).await.map_err(|it| it.to_string())?;
                self.converse(Box::new(socket)).await;
            }
            (false, GrpcAccepts::Plain | GrpcAccepts::Both) => {
                self.converse(Box::new(socket)).await;
            }
            (true, GrpcAccepts::Plain) => Err(
                "it spoke TLS to a plaintext port; give the agent a certificate, or give `connect \
                 envoy` no gRPC CA and no https://",
            )?,
            (false, GrpcAccepts::Tls) => Err(
                "it spoke plaintext to a TLS port; give `connect envoy` -grpc-ca-file, and start \
                 a TCP -grpc-addr with https://",
            )?,
        }
        Ok(())
    }

    async fn converse(self, socket: Box<dyn Socket>) {
        let grpc = AggregatedDiscoveryServiceServer::new(self);
        let grpc = TowerToHyperService::new(grpc.max_decoding_message_size(MAX_REQUEST_BYTES));
        let is_used = Arc::new(AtomicBool::new(false));
        let was_used = is_used.clone();
        let service = service_fn(move |request| {
            is_used.store(true, Ordering::Relaxed);
            grpc.call(request)
        });
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .max_concurrent_streams(STREAMS_PER_CONNECTION)
            .serve_connection(TokioIo::new(socket), service);
        // Pings start only after HTTP/2's own handshake, which has no time limit.
        let unused = async {
            sleep(HANDSHAKE_TIMEOUT).await;
            if was_used.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            result = connection => if let Err(error) = result {
                tracing::debug!(%error, "a gRPC connection failed");
            },
            () = unused => {}
        }
    }
}
