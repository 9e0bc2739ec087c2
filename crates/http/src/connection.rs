//! One connection, from its handshake until it has drained.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use http::{StatusCode, Version};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tribune_tls::Tls;

use crate::escaping::Escaping;
use crate::{Inner, gate, response};

/// For a request's headers, and so for an idle connection too. Go's client gives up after 90 s.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long requests under way get to finish at shutdown. Blocking queries are then cut off.
const DRAIN_TIME: Duration = Duration::from_secs(1);
const REFUSAL_TIME: Duration = Duration::from_secs(2);
/// The least that hyper accepts.
const MIN_BUFFER_SIZE: usize = 8192;
/// Go's server allows as many.
const MAX_HTTP2_STREAMS: u32 = 250;

pub(crate) struct Connection {
    pub api: Arc<Inner>,
    /// `None` on a unix socket.
    pub client: Option<IpAddr>,
    /// Why every request gets a 429. They are read first: closing on unread bytes would discard
    /// the reason.
    pub refusal: Option<String>,
    pub stop: CancellationToken,
}

impl Connection {
    pub async fn serve_tls(self, stream: TcpStream, tls: Tls) {
        match self.stop.run_until_cancelled(tls.accept_https(stream)).await {
            Some(Ok(stream)) if stream.is_http2() => self.serve(stream, Version::HTTP_2).await,
            Some(Ok(stream)) => self.serve(stream, Version::HTTP_11).await,
            Some(Err(error)) => {
                let from = self.client.map(|client| client.to_string()).unwrap_or_default();
                self.api.warnings.once(format!("refused an HTTPS connection from {from}: {error}"));
            }
            None => {}
        }
    }

    pub async fn serve(
        self,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        version: Version,
    ) {
        let max_header_size = self.api.settings.load().max_header_size.max(MIN_BUFFER_SIZE);
        let service = service_fn(|request| {
            let refusal = self.refusal.clone();
            let response = gate::answer(self.api.clone(), request, self.client);
            async {
                Ok::<_, Infallible>(match refusal {
                    Some(reason) => response::text(StatusCode::TOO_MANY_REQUESTS, reason),
                    None => response.await,
                })
            }
        });
        if version == Version::HTTP_2 {
            let connection = http2::Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .keep_alive_interval(HEADER_TIMEOUT)
                .max_concurrent_streams(MAX_HTTP2_STREAMS)
                .max_header_list_size(u32::try_from(max_header_size).unwrap_or(u32::MAX))
                .serve_connection(TokioIo::new(io), service);
            return Box::pin(self.drive(connection, |it| it.graceful_shutdown())).await;
        }
        let connection = http1::Builder::new()
            .title_case_headers(true)
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(max_header_size)
            .keep_alive(self.refusal.is_none())
            .serve_connection(TokioIo::new(Escaping::new(io)), service);
        self.drive(connection, |it| it.graceful_shutdown()).await;
    }

    /// An error here is the client's: it hung up, or sent what hyper has already refused.
    async fn drive<C: Future>(&self, connection: C, wind_down: impl FnOnce(Pin<&mut C>)) {
        let mut connection = pin!(connection);
        let served = self.stop.run_until_cancelled(connection.as_mut());
        let lifetime = if self.refusal.is_some() { REFUSAL_TIME } else { Duration::MAX };
        if !matches!(timeout(lifetime, served).await, Ok(Some(_))) {
            wind_down(connection.as_mut());
            timeout(DRAIN_TIME, connection).await.ok();
        }
    }
}
