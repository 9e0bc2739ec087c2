//! Accepting connections, within each client's limit.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::Version;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tribune_tls::Tls;

use crate::connection::Connection;
use crate::{Api, Inner};

/// How many connections past a client's limit are told why at once. Any more are just closed.
const REFUSALS_PER_CLIENT: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

pub enum Listener {
    Tcp(TcpListener),
    Tls(TcpListener, Tls),
    Unix(UnixListener),
}

impl Api {
    /// Serves until `stop`, and returns once the last connection has closed.
    pub async fn serve(self, listener: Listener, stop: CancellationToken) {
        let acceptor = Acceptor { api: self.0, tasks: TaskTracker::new(), stop };
        while let Some(accepted) =
            acceptor.stop.run_until_cancelled(acceptor.accept(&listener)).await
        {
            if let Err(error) = accepted {
                tracing::warn!(%error, "cannot accept an HTTP connection; check the limit on open files");
                sleep(ACCEPT_PAUSE).await;
            }
        }
        drop(listener);
        acceptor.tasks.close();
        acceptor.tasks.wait().await;
    }
}

struct Acceptor {
    api: Arc<Inner>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Acceptor {
    async fn accept(&self, listener: &Listener) -> io::Result<()> {
        match listener {
            Listener::Tcp(listener) => self.admit(listener.accept().await?, None),
            Listener::Tls(listener, tls) => self.admit(listener.accept().await?, Some(tls.clone())),
            Listener::Unix(listener) => {
                let (stream, _) = listener.accept().await?;
                self.tasks.spawn(self.connection(None, None).serve(stream, Version::HTTP_11));
            }
        }
        Ok(())
    }

    fn admit(&self, (stream, address): (TcpStream, SocketAddr), tls: Option<Tls>) {
        // This fails only if the client has already gone, which serving it will show.
        stream.set_nodelay(true).ok();
        let client = address.ip().to_canonical();
        let limit = self.api.settings.load().max_connections_per_client.unwrap_or(usize::MAX);
        let Some(seat) = Seat::take(&self.api, client, limit) else { return };
        let refusal = matches!(seat.kind, SeatKind::Refused).then(|| {
            format!(
                "Your IP is issuing too many concurrent connections: {client} has {limit} open. \
                 Reuse connections, or raise limits.http_max_conns_per_client"
            )
        });
        let connection = self.connection(Some(client), refusal);
        self.tasks.spawn(async move {
            match tls {
                Some(tls) => Box::pin(connection.serve_tls(stream, tls)).await,
                None => connection.serve(stream, Version::HTTP_11).await,
            }
            drop(seat);
        });
    }

    fn connection(&self, client: Option<IpAddr>, refusal: Option<String>) -> Connection {
        Connection { api: self.api.clone(), client, refusal, stop: self.stop.child_token() }
    }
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
