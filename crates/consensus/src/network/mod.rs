//! Raft between servers, over streams that others supply.
//!
//! A stream serves one lane, so that nothing urgent waits behind anything big: heartbeats, votes
//! and hand-overs share one, entries are pipelined on another, and each snapshot gets its own.

mod frames;
mod inbound;
mod link;
mod pipeline;
mod remote;
mod snapshot;
mod wire;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use openraft::RaftNetworkFactory;
use openraft::async_runtime::watch::WatchReceiver;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use self::inbound::Inbound;
use self::link::Link;
use self::remote::Remote;
use crate::cluster::Allegiance;
use crate::compaction::Floor;
use crate::timing::Timing;
use crate::types::{Raft, Types};
use crate::{Peer, RaftId};

/// Bytes in order, both ways. Small writes should not be delayed (`TCP_NODELAY`).
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Makes a stream that ends in the peer's [`serve`](crate::Consensus::serve). `peer.address` is
    /// the last one recorded, and may be out of date. The caller sets the time limit.
    async fn connect(&self, peer: &Peer) -> io::Result<Box<dyn Stream>>;
}

/// For a server that will always be alone.
pub struct NoTransport;

#[async_trait]
impl Transport for NoTransport {
    async fn connect(&self, _peer: &Peer) -> io::Result<Box<dyn Stream>> {
        Err(io::Error::other("this server does not connect to others"))
    }
}

/// This server, as both ends of a stream need it.
pub(crate) struct Local {
    pub id: RaftId,
    pub name: String,
    pub allegiance: Allegiance,
    pub transport: Arc<dyn Transport>,
    pub floor: Floor,
    pub timing: Timing,
}

#[derive(Clone)]
pub(crate) struct Network {
    local: Arc<Local>,
    /// openraft asks for a new link for every vote; what is known of a peer outlasts them.
    remotes: Arc<Mutex<HashMap<RaftId, Arc<Remote>>>>,
}

impl Network {
    pub fn new(local: Arc<Local>) -> Self {
        Self { local, remotes: Arc::default() }
    }

    /// Passes on new addresses, and forgets former members. Ends only when Raft has stopped.
    pub async fn follow_membership(&self, raft: &Raft) {
        let mut metrics = raft.server_metrics();
        while metrics.changed().await.is_ok() {
            let members = metrics.borrow_and_update().membership_config.clone();
            self.remotes.lock().retain(|id, remote| {
                let peer = members.get_node(id).inspect(|peer| remote.moved(peer));
                peer.is_some() || Arc::strong_count(remote) > 1
            });
        }
    }

    fn remote(&self, id: RaftId, peer: &Peer) -> Arc<Remote> {
        let mut remotes = self.remotes.lock();
        let new = || Arc::new(Remote::new(self.local.clone(), id));
        let remote = remotes.entry(id).or_insert_with(new);
        remote.moved(peer);
        remote.clone()
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, target: RaftId, peer: &Peer) -> Link {
        Link::new(self.remote(target, peer))
    }

    async fn new_heartbeat_client(&mut self, target: RaftId, peer: &Peer) -> Link {
        Link::for_heartbeats(self.remote(target, peer))
    }
}
