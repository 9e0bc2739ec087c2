//! The seam on a client agent: each request goes to a server, and to another if that one fails.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;
use tribune_model::{Call, Error, Index, Outcome, Query, Request, Response, Result};
use tribune_seam::{Archive, Caller, Cluster, Provenance, Reply, Snapshots};

use crate::{Dialer, Remote, Sender, Uplink, Upload, WriteIds, hold, hold_watch};

/// How long a server that failed a request is passed over.
const PENALTY: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownServer {
    pub address: SocketAddr,
    /// A server that gossip takes for dead is tried only if all are.
    pub alive: bool,
}

pub struct Relay {
    uplink: Uplink,
    servers: Mutex<Servers>,
    write_ids: WriteIds,
    patience: Duration,
    started: Instant,
}

#[derive(Default)]
struct Servers {
    known: Vec<KnownServer>,
    failed_at: HashMap<SocketAddr, Instant>,
    /// Gives each agent its own order of preference, which spreads agents evenly over the servers
    /// and brings them back to one that has restarted.
    ranks: RandomState,
}

impl Servers {
    fn best(&self, now: Instant) -> Option<SocketAddr> {
        let order = |server: &&KnownServer| {
            let failed_at = self.failed_at.get(&server.address).filter(|at| now - **at < PENALTY);
            (!server.alive, failed_at, self.ranks.hash_one(server.address))
        };
        self.known.iter().min_by_key(order).map(|server| server.address)
    }

    /// Requests that were under way together count as one failure. If each moved the agent on, it
    /// would open a connection for each, throughout an election.
    fn blame(&mut self, address: SocketAddr, began: Instant, now: Instant) {
        if self.failed_at.get(&address).is_none_or(|at| *at <= began) {
            self.failed_at.insert(address, now);
        }
    }
}

impl Relay {
    pub fn new(dialer: Dialer, hold_timeout: Duration, request_timeout: Duration) -> Self {
        Self {
            uplink: Uplink::new(dialer, Sender::Client, request_timeout),
            servers: Mutex::default(),
            write_ids: WriteIds::default(),
            patience: hold_timeout,
            started: Instant::now(),
        }
    }

    pub fn set_servers(&self, known: Vec<KnownServer>) {
        let mut servers = self.servers.lock();
        servers.failed_at.retain(|address, _| known.iter().any(|it| it.address == *address));
        servers.known = known;
    }

    pub fn live_servers(&self) -> usize {
        self.servers.lock().known.iter().filter(|server| server.alive).count()
    }

    async fn relay<T, F>(&self, send: impl Fn(Arc<Remote>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        hold(self.patience, || self.attempt(&send)).await
    }

    async fn attempt<T, F>(&self, send: impl Fn(Arc<Remote>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let began = Instant::now();
        let Some(address) = self.servers.lock().best(began) else {
            let cause =
                "No known Consul servers: give this agent a retry_join, or run `tribune join`";
            // An agent that has just started is probably about to join.
            let is_early = began - self.started < self.patience;
            return Err(if is_early { Error::Interrupted } else { Error::Failed }(cause.into()));
        };
        let result = send(self.uplink.to(address)).await;
        if result.as_ref().is_err_and(Error::is_transient) {
            self.servers.lock().blame(address, began, Instant::now());
        }
        result
    }
}

#[async_trait]
impl Cluster for Relay {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.relay(|server| async move { server.read(caller, query).await }).await
    }

    async fn watch(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        let deadline = Instant::now() + wait;
        let watch = |to: Arc<Remote>| async move { to.watch(caller, query, seen, deadline).await };
        let read = |to: Arc<Remote>| async move { to.read(caller, query).await };
        hold_watch(self.patience, || self.attempt(watch), || self.attempt(read)).await
    }

    async fn write(&self, caller: &Caller, request: Request) -> Result<Outcome> {
        let open = self.write_ids.open();
        let (id, request) = (open.id, &request);
        self.relay(|server| async move { server.write(caller, id, request).await }).await
    }

    async fn call(&self, caller: &Caller, call: Call) -> Result<Response> {
        let call = &call;
        self.relay(|server| async move { server.call(caller, call).await }).await
    }
}

#[async_trait]
impl Snapshots for Relay {
    async fn save(&self, caller: &Caller) -> Result<(Provenance, Archive<'static>)> {
        self.relay(|server| async move { server.save(caller).await }).await
    }

    async fn restore(
        &self,
        caller: &Caller,
        archive: Archive<'_>,
        loss: tribune_model::Loss,
    ) -> Result<()> {
        let upload = &Upload::new(archive, loss);
        self.relay(|server| async move { server.restore(caller, upload).await }).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_servers_take_turns_as_they_fail_and_the_first_choice_returns() {
        let server = |port, alive| KnownServer { address: ([127, 0, 0, 1], port).into(), alive };
        let known = vec![server(1, true), server(2, true), server(3, false)];
        let (mut servers, start) = (Servers { known, ..Servers::default() }, Instant::now());
        let mut fail = |second| {
            let now = start + Duration::from_secs(second);
            let chosen = servers.best(now).unwrap();
            servers.blame(chosen, now, now);
            chosen.port()
        };
        let [first, second, third, much_later] = [1, 2, 3, 1000].map(&mut fail);
        assert_eq!([first + second, third, much_later], [3, first, first]);
    }

    #[test]
    fn a_straggler_does_not_move_the_agent_on_again() {
        let known =
            [1, 2].map(|port| KnownServer { address: ([127, 0, 0, 1], port).into(), alive: true });
        let (mut servers, start) =
            (Servers { known: known.into(), ..Servers::default() }, Instant::now());
        let at = |second| start + Duration::from_secs(second);
        servers.blame(known[0].address, at(0), at(1));
        servers.blame(known[1].address, at(1), at(2));
        servers.blame(known[0].address, at(0), at(3));
        assert_eq!(servers.best(at(3)), Some(known[0].address));
    }
}
