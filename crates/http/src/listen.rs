//! Accepting connections, within each client's limit, and draining them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::escaping::Escaping;
use crate::{Api, Inner, gate, response};

/// For a request's headers, and so for an idle connection too. Go's client gives up after 90 s.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long requests under way get to finish at shutdown. Blocking queries are then cut off.
const DRAIN_TIME: Duration = Duration::from_secs(1);
/// How many connections past a client's limit are told why at once. Any more are just closed.
const REFUSALS_PER_CLIENT: usize = 64;
const REFUSAL_TIME: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// The least that hyper accepts.
const MIN_BUFFER_SIZE: usize = 8192;

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Api {
    /// Serves until `stop`, and returns once the last connection has closed.
    pub async fn serve(self, listener: Listener, stop: CancellationToken) {
        let connections = Connections { api: self.0, tasks: TaskTracker::new(), stop };
        while let Some(accepted) =
            connections.stop.run_until_cancelled(connections.accept(&listener)).await
        {
            if let Err(error) = accepted {
                tracing::warn!(%error, "cannot accept an HTTP connection; check the limit on open files");
                sleep(ACCEPT_PAUSE).await;
            }
        }
        drop(listener);
        connections.tasks.close();
        connections.tasks.wait().await;
    }
}

struct Connections {
    api: Arc<Inner>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

impl Connections {
    async fn accept(&self, listener: &Listener) -> io::Result<()> {
        match listener {
            Listener::Tcp(listener) => {
                let (stream, address) = listener.accept().await?;
                // This fails only if the client has already gone, which serving it will show.
                stream.set_nodelay(true).ok();
                self.admit(stream, address.ip().to_canonical());
            }
            Listener::Unix(listener) => {
                let (stream, _) = listener.accept().await?;
                self.tasks.spawn(serve(self.api.clone(), stream, None, self.stop.child_token()));
            }
        }
        Ok(())
    }

    fn admit(&self, stream: impl Stream, client: IpAddr) {
        let limit = self.api.settings.load().max_connections_per_client.unwrap_or(usize::MAX);
        let Some(seat) = Seat::take(&self.api, client, limit) else { return };
        let (api, stop) = (self.api.clone(), self.stop.child_token());
        self.tasks.spawn(async move {
            match seat.kind {
                SeatKind::Served => serve(api, stream, Some(client), stop).await,
                SeatKind::Refused => Box::pin(refuse(stream, client, limit)).await,
            }
            drop(seat);
        });
    }
}

async fn serve(api: Arc<Inner>, io: impl Stream, client: Option<IpAddr>, stop: CancellationToken) {
    let max_header_size = api.settings.load().max_header_size;
    let service = service_fn(|request| {
        let response = gate::answer(api.clone(), request, client);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .title_case_headers(true)
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(max_header_size.max(MIN_BUFFER_SIZE))
            .serve_connection(TokioIo::new(Escaping::new(io)), service)
    );
    // An error here is the client's: it hung up, or sent what hyper has already refused.
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        timeout(DRAIN_TIME, connection).await.ok();
    }
}

/// Reads the request before refusing it: closing on unread bytes would discard the reason.
async fn refuse(io: impl Stream, client: IpAddr, limit: usize) {
    let reason = format!(
        "Your IP is issuing too many concurrent connections: {client} has {limit} open. Reuse \
         connections, or raise limits.http_max_conns_per_client"
    );
    let service = service_fn(|_| async {
        Ok::<_, Infallible>(response::text(StatusCode::TOO_MANY_REQUESTS, reason.clone()))
    });
    let mut builder = http1::Builder::new();
    let connection = builder.title_case_headers(true).keep_alive(false);
    timeout(REFUSAL_TIME, connection.serve_connection(TokioIo::new(io), service)).await.ok();
}

/// How many connections each address has open, of each [`SeatKind`].
#[derive(Default)]
pub(crate) struct Clients(Mutex<HashMap<IpAddr, [usize; 2]>>);

#[derive(Clone, Copy)]
enum SeatKind {
    Served,
    Refused,
}

/// One connection's place in [`Clients`], given up when dropped.
struct Seat {
    api: Arc<Inner>,
    client: IpAddr,
    kind: SeatKind,
}

impl Seat {
    fn take(api: &Arc<Inner>, client: IpAddr, limit: usize) -> Option<Self> {
        let mut clients = api.clients.0.lock();
        let counts = clients.entry(client).or_default();
        let kind = match *counts {
            [served, _] if served < limit => SeatKind::Served,
            [_, refused] if refused < REFUSALS_PER_CLIENT => SeatKind::Refused,
            _ => return None,
        };
        counts[kind as usize] += 1;
        Some(Self { api: api.clone(), client, kind })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut clients = self.api.clients.0.lock();
        if let Some(counts) = clients.get_mut(&self.client) {
            counts[self.kind as usize] -= 1;
            if *counts == [0, 0] {
                clients.remove(&self.client);
            }
        }
    }
}
