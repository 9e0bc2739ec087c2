//! The one set of types that openraft is built for.

use std::fmt;

use bytes::Bytes;
use openraft::impls;
use openraft::raft::responder::Responder;
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::applier::Applier;
use crate::{Peer, RaftId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Types;

impl openraft::RaftTypeConfig for Types {
    type D = Command;
    type R = Bytes;
    type NodeId = RaftId;
    type Node = Peer;
    type Term = u64;
    /// One leader a term, so that a term identifies a leadership.
    type LeaderId = impls::leader_id_std::LeaderId<u64, RaftId>;
    type Vote = impls::Vote<Self::LeaderId>;
    type Payload = openraft::EntryPayload<Command, RaftId, Peer>;
    type Entry = alias::DefaultEntryOf<Self>;
    type Responder<T: Send + 'static> = Reply<T>;
    type Batch<T: Send + 'static> = impls::InlineBatch<T>;
    type AsyncRuntime = impls::TokioRuntime;
    type ErrorSource = impls::BoxedErrorSource;
}

pub(crate) type Raft = openraft::Raft<Types, Applier>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type Payload = alias::PayloadOf<Types>;
pub(crate) type Membership = openraft::Membership<RaftId, Peer>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;
pub(crate) type Append = openraft::raft::AppendEntriesRequest<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, crate::storage::Image>;

/// Prints as its size: openraft logs entries, and commands hold secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Command(pub Bytes);

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Roughly the bytes that an entry takes, on disk or in memory.
pub(crate) fn weight(payload: &Payload) -> u64 {
    const BOOKKEEPING: u64 = 64;
    match payload {
        Payload::Normal(command) => BOOKKEEPING + command.0.len() as u64,
        Payload::Blank | Payload::Membership(_) => BOOKKEEPING,
    }
}

/// The way back to a proposer. It holds the proposal's share of the in-flight budget, so that a
/// proposer who gives up frees nothing early.
pub(crate) struct Reply<T> {
    pub proposer: oneshot::Sender<T>,
    pub _share: OwnedSemaphorePermit,
}

impl<T: Send + 'static> Responder<Types, T> for Reply<T> {
    fn on_complete(self, result: T) {
        let _ = self.proposer.send(result);
    }
}

/// Looks at Raft's state; `None` if it has stopped. openraft's `with_raft_state` does the same, but
/// logs an error whenever its caller has stopped waiting.
pub(crate) async fn look<T: Send + 'static>(
    raft: &Raft,
    at: impl FnOnce(&openraft::RaftState<Types>) -> T + Send + 'static,
) -> Option<T> {
    let (sender, seen) = oneshot::channel();
    raft.external_request(|state| drop(sender.send(at(state)))).await.ok()?;
    seen.await.ok()
}
