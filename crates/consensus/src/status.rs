//! This server's view of the cluster and of its own log.

use std::fmt;
use std::time::Duration;

use openraft::{Instant as _, ServerState};

use crate::types::{LogId, Metrics};
use crate::{Leader, Peer, RaftId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Leader,
    Follower,
    Candidate,
    Shutdown,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An index is 0 while there is nothing for it to point at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub state: Role,
    pub term: u64,
    pub last_log_index: u64,
    pub commit_index: u64,
    pub applied_index: u64,
    pub last_snapshot_index: u64,
    pub membership_index: u64,
    pub leader: Option<Peer>,
    pub voters: Vec<Peer>,
    /// Voters and learners, by Raft ID.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub raft_id: RaftId,
    pub peer: Peer,
    pub voter: bool,
    /// Known only on the leader.
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The last entry known to be on the member's disk.
    pub matched_index: u64,
    pub matched_term: u64,
    /// `None` until the member first answers this leader, and zero for the leader itself.
    pub since_ack: Option<Duration>,
}

impl Progress {
    fn of(metrics: &Metrics, id: RaftId) -> Option<Self> {
        let matched = metrics.replication.as_ref()?.get(&id)?;
        let since_ack = metrics.heartbeat.as_ref()?.get(&id)?.map(|at| at.elapsed());
        Some(Self {
            matched_index: matched.map_or(0, |id| id.index),
            matched_term: matched.map_or(0, |id| id.leader_id.term),
            since_ack: if id == metrics.id { Some(Duration::ZERO) } else { since_ack },
        })
    }
}

impl Status {
    pub(crate) fn of(metrics: &Metrics, leader: Option<Leader>, stopped: bool) -> Self {
        let index = |id: &Option<LogId>| id.map_or(0, |id| id.index);
        let membership = &metrics.membership_config;
        let peer = |id| membership.get_node(&id).cloned();
        let members = membership.nodes().map(|(&raft_id, peer)| Member {
            raft_id,
            peer: peer.clone(),
            voter: membership.voter_ids().any(|voter| voter == raft_id),
            progress: Progress::of(metrics, raft_id),
        });
        let state = match metrics.state {
            // After a panic, the last metrics still show a running server.
            _ if stopped => Role::Shutdown,
            ServerState::Leader if leader.as_ref().is_some_and(|it| it.is_self) => Role::Leader,
            // It has yet to reach a quorum, or has lost it.
            ServerState::Leader => Role::Candidate,
            ServerState::Follower | ServerState::Learner => Role::Follower,
            ServerState::Candidate => Role::Candidate,
            ServerState::Shutdown => Role::Shutdown,
        };
        Self {
            state,
            term: metrics.current_term,
            last_log_index: metrics.last_log_index.unwrap_or(0),
            commit_index: index(&metrics.local_committed),
            applied_index: index(&metrics.last_applied),
            last_snapshot_index: index(&metrics.snapshot),
            membership_index: index(membership.log_id()),
            leader: leader.map(|leader| leader.peer),
            voters: membership.voter_ids().filter_map(peer).collect(),
            members: members.collect(),
        }
    }
}
