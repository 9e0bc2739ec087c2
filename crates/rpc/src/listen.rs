//! The servers' port: who gets in, and for what.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tribune_tls::{HANDSHAKE_BYTE, PeerRole, Tls};

use crate::answer::Answerer;
use crate::{Handler, Purpose, Stream, greeting, snapshots};

const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// A refusal is logged once in this long, as are this many different ones.
const WARNING_PERIOD: Duration = Duration::from_secs(60);
const WARNINGS_PER_PERIOD: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub handshake_timeout: Duration,
    pub max_connections_per_client: Option<usize>,
}

struct Port {
    handler: Arc<dyn Handler>,
    answerer: Answerer,
    datacenter: String,
    tls: Tls,
    limits: Limits,
    warned: Mutex<(Instant, HashSet<(IpAddr, String)>)>,
}

/// Serves until dropped, which closes every connection.
pub async fn serve(
    listener: TcpListener,
    handler: Arc<dyn Handler>,
    datacenter: String,
    tls: Tls,
    limits: Limits,
) {
    let warned = Mutex::new((Instant::now(), HashSet::new()));
    let answerer = Answerer::new(handler.clone());
    let port = Arc::new(Port { handler, answerer, datacenter, tls, limits, warned });
    let (mut connections, mut open) = (JoinSet::new(), HashMap::<IpAddr, usize>::new());
    let mut callers = HashMap::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, address)) => {
                    let caller = address.ip().to_canonical();
                    if port.has_room(caller, open.get(&caller).copied().unwrap_or(0)) {
                        *open.entry(caller).or_default() += 1;
                        callers.insert(connections.spawn(port.clone().serve(stream, caller)).id(), caller);
                    }
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an RPC connection; check the limit on open files");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
            Some(ended) = connections.join_next_with_id() => {
                let task = ended.map_or_else(|failure| failure.id(), |(task, ())| task);
                if let Some(caller) = callers.remove(&task) && let Some(count @ 2..) = open.remove(&caller) {
                    open.insert(caller, count - 1);
                }
            }
        }
    }
}

impl Port {
    fn has_room(&self, caller: IpAddr, open: usize) -> bool {
        let is_full = self.limits.max_connections_per_client.is_some_and(|limit| open >= limit);
        if is_full {
            self.warn(
                caller,
                format!("it has {open} open, which is limits.rpc_max_conns_per_client"),
            );
        }
        !is_full
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, caller: IpAddr) {
        match timeout(self.limits.handshake_timeout, self.admit(stream)).await {
            Ok(Ok((stream, Purpose::Seam))) => self.answerer.serve(stream).await,
            Ok(Ok((stream, Purpose::Certify))) => {
                self.answerer.for_applicants().serve(stream).await
            }
            Ok(Ok((stream, Purpose::Raft))) => self.handler.raft(stream).await,
            Ok(Ok((stream, Purpose::Snapshot))) => snapshots::serve(&*self.handler, stream).await,
            Ok(Err(Some(refusal))) => self.warn(caller, refusal),
            // A TCP health check, or a caller that gave up.
            Ok(Err(None)) | Err(_) => {}
        }
    }

    async fn admit(&self, tcp: TcpStream) -> Result<(Box<dyn Stream>, Purpose), Option<String>> {
        let mut first = [0];
        tcp.set_nodelay(true).and(tcp.peek(&mut first).await).map_err(|_| None)?;
        let (mut stream, role): (Box<dyn Stream>, _) = if first == [HANDSHAKE_BYTE] {
            let (stream, role) =
                self.tls.accept_rpc(tcp).await.map_err(|error| error.to_string())?;
            (Box::new(stream), Ok(role))
        } else {
            (Box::new(tcp), self.tls.accept_plain_rpc())
        };
        let wanted = greeting::receive(&mut stream, &self.datacenter).await.map_err(|_| None)?;
        let verdict = wanted.and_then(|purpose| {
            let role = role.map_err(|error| error.to_string())?;
            match (purpose, role) {
                (Purpose::Certify, _) => Ok(purpose),
                (Purpose::Raft, PeerRole::Client(reason)) | (_, PeerRole::Applicant(reason)) => {
                    Err(reason)
                }
                _ => Ok(purpose),
            }
        });
        let replied =
            greeting::reply(&mut stream, verdict.as_ref().err().map_or("", String::as_str)).await;
        let purpose = verdict?;
        replied.map(|()| (stream, purpose)).map_err(|_| None)
    }

    fn warn(&self, caller: IpAddr, refusal: String) {
        let (since, warned) = &mut *self.warned.lock();
        if since.elapsed() >= WARNING_PERIOD {
            (*since, *warned) = (Instant::now(), HashSet::new());
        }
        if warned.len() < WARNINGS_PER_PERIOD && warned.insert((caller, refusal.clone())) {
            tracing::warn!(from = %caller, "refused an RPC connection: {refusal}");
        }
    }
}
