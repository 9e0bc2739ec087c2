//! One server, asked over one connection that is made when it is needed.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::time::{Instant, timeout, timeout_at};
use tribune_model::{Call, Error, Index, Outcome, Query, Request, Response, Result, WriteId};
use tribune_seam::{AnswerCache, Caller, Freshness, Reply, Shared};

use crate::message::{self, Envelope, Fingerprint, Operation, Returned};
use crate::sharing::Flights;
use crate::{Dialer, Purpose, Sender, Stream};

/// Together these find a server that has stopped answering, while requests are open.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// How long one shared watch lasts. Those who share it each keep their own time.
const SHARED_WAIT: Duration = Duration::from_secs(600);
/// An answer's size in memory, decoded and then rendered, against its size on the wire.
const HELD_GROWTH: usize = 4;
const HELD_OVERHEAD: usize = 1024;
const REPORTED_SERVERS: usize = 32;

/// The server that an agent is using at the moment. Moving to another lets the last one's
/// connection close, once its requests are over.
pub struct Uplink {
    common: Arc<Common>,
    current: Mutex<Option<Arc<Remote>>>,
}

struct Common {
    dialer: Dialer,
    from: Sender,
    request_timeout: Duration,
    /// The last answer to each query. A server confirms it before it is used again.
    held: AnswerCache<Query, Held>,
    /// Why each server could not be reached, as last logged.
    reported: Cache<SocketAddr, Error>,
}

struct Held {
    fingerprint: Fingerprint,
    shared: Arc<Shared>,
}

impl Uplink {
    pub fn new(dialer: Dialer, from: Sender, request_timeout: Duration) -> Self {
        let held = AnswerCache::default();
        let common =
            Common { dialer, from, request_timeout, held, reported: Cache::new(REPORTED_SERVERS) };
        Self { common: Arc::new(common), current: Mutex::default() }
    }

    pub fn to(&self, address: SocketAddr) -> Arc<Remote> {
        let mut current = self.current.lock();
        current.take_if(|remote| remote.address != address);
        let new = || Remote {
            address,
            common: self.common.clone(),
            connection: Mutex::default(),
            connecting: Flights::default(),
            watches: Flights::default(),
        };
        current.get_or_insert_with(|| Arc::new(new())).clone()
    }
}

type Connection = SendRequest<Full<Bytes>>;

pub struct Remote {
    address: SocketAddr,
    common: Arc<Common>,
    connection: Mutex<Option<Connection>>,
    connecting: Flights<(), Result<Connection>>,
    /// `None` is a wait that ran out.
    watches: Flights<(Caller, Query, Index), Result<Option<Reply>>>,
}

impl Remote {
    pub async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.fetch(caller, query, None).await
    }

    /// Identical watches cost the server one, unless each needs a barrier of its own.
    pub async fn watch(
        self: &Arc<Self>,
        caller: &Caller,
        query: &Query,
        seen: Index,
        deadline: Instant,
    ) -> Result<Reply> {
        if caller.freshness == Freshness::Consistent {
            return self.fetch(caller, query, Some((seen, deadline - Instant::now()))).await;
        }
        let start = || {
            let (this, caller, query) = (self.clone(), caller.clone(), query.clone());
            async move {
                let started = Instant::now();
                let reply = this.fetch(&caller, &query, Some((seen, SHARED_WAIT))).await?;
                Ok((started.elapsed() < SHARED_WAIT).then_some(reply))
            }
            .boxed()
        };
        let key = || (caller.clone(), query.clone(), seen);
        while let Ok(result) = timeout_at(deadline, self.watches.join(key(), start)).await {
            if let Some(reply) = result? {
                return Ok(reply);
            }
        }
        self.read(caller, query).await
    }

    pub async fn write(&self, caller: &Caller, id: WriteId, request: &Request) -> Result<Outcome> {
        match self.ask(caller, Operation::Write(id, Cow::Borrowed(request))).await? {
            (Returned::Outcome(outcome), _) => Ok(outcome),
            _ => Err(Error::unexpected()),
        }
    }

    pub async fn call(&self, caller: &Caller, call: &Call) -> Result<Response> {
        match self.ask(caller, Operation::Call(Cow::Borrowed(call))).await? {
            (Returned::Response(response), _) => Ok(response),
            _ => Err(Error::unexpected()),
        }
    }

    async fn fetch(
        &self,
        caller: &Caller,
        query: &Query,
        block: Option<(Index, Duration)>,
    ) -> Result<Reply> {
        let known = self.common.held.get(query);
        let held = known.as_ref().map(|known| known.fingerprint);
        let operation = Operation::Read { query: Cow::Borrowed(query), block, held };
        let (Returned::Reply { index, filtered, known_leader, last_contact, fingerprint }, answer) =
            self.ask(caller, operation).await?
        else {
            return Err(Error::unexpected());
        };
        let (shared, reused) = match known.filter(|known| known.fingerprint == fingerprint) {
            Some(known) => (known.shared.clone(), true),
            None => {
                let shared = Shared::new(message::decode_answer(&answer)?);
                let weight =
                    HELD_OVERHEAD + message::encode(query)?.len() + answer.len() * HELD_GROWTH;
                let held = Held { fingerprint, shared: shared.clone() };
                self.common.held.insert(query.clone(), held, weight as u64);
                (shared, false)
            }
        };
        Ok(Reply { index, shared, reused, filtered, known_leader, last_contact })
    }

    /// The result, and the bytes that follow it.
    async fn ask(&self, caller: &Caller, operation: Operation<'_>) -> Result<(Returned, Bytes)> {
        let patience = match operation {
            Operation::Read { block: Some((_, wait)), .. } => {
                wait.saturating_add(self.common.request_timeout)
            }
            _ => self.common.request_timeout,
        };
        let envelope =
            Envelope { from: self.common.from, caller: Cow::Borrowed(caller), operation };
        let request = http::Request::post("http://server/").body(Full::new(envelope.encode()?));
        let request = request.map_err(|error| Error::Failed(error.to_string()))?;
        let mut connection = self.connect().await?;
        let exchange =
            async { connection.send_request(request).await?.into_body().collect().await };
        let body = match timeout(patience, exchange).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) => return Err(interrupted(self.address, "lost", error)),
            Err(_) => {
                return Err(Error::Failed(format!(
                    "rpc error making call: the server at {} did not answer within \
                     limits.rpc_client_timeout",
                    self.address
                )));
            }
        };
        let mut rest = &body[..];
        let returned = message::decode_returned(&mut rest)?;
        Ok((returned, body.slice_ref(rest)))
    }

    /// A connection apart from the shared one.
    pub(crate) async fn dial(&self, purpose: Purpose) -> Result<Box<dyn Stream>> {
        let dialed = self.common.dialer.dial(self.address, purpose).await;
        dialed.map_err(|cause| interrupted(self.address, "cannot reach", cause))
    }

    pub(crate) fn sender(&self) -> Sender {
        self.common.from
    }

    async fn connect(&self) -> Result<Connection> {
        if let Some(open) = self.connection.lock().as_ref().filter(|open| !open.is_closed()) {
            return Ok(open.clone());
        }
        let start = || open(self.common.clone(), self.address).boxed();
        let connection = self.connecting.join((), start).await?;
        *self.connection.lock() = Some(connection.clone());
        Ok(connection)
    }
}

async fn open(common: Arc<Common>, address: SocketAddr) -> Result<Connection> {
    let stream = common.dialer.dial(address, Purpose::Seam).await.map_err(|cause| {
        let error = interrupted(address, "cannot reach", cause);
        if common.reported.get(&address).as_ref() != Some(&error) {
            tracing::warn!("{error}");
            common.reported.insert(address, error.clone());
        }
        error
    })?;
    let (connection, driver) = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(|cause| interrupted(address, "cannot reach", cause))?;
    // It ends by itself, with the last sender and stream.
    tokio::spawn(driver);
    common.reported.remove(&address);
    Ok(connection)
}

/// Clients match on Consul's opening words.
fn interrupted(address: SocketAddr, what: &str, cause: impl std::fmt::Display) -> Error {
    Error::Interrupted(format!("rpc error making call: {what} the server at {address}: {cause}"))
}
