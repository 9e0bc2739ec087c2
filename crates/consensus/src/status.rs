//! This server's view of the cluster and of its own log.

use std::fmt;

use openraft::{RaftMetrics, ServerState};

use crate::Peer;
use crate::types::{LogId, Types};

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
}

impl Status {
    pub(crate) fn of(metrics: &RaftMetrics<Types>, stopped: bool) -> Self {
        let index = |id: &Option<LogId>| id.map_or(0, |id| id.index);
        let membership = &metrics.membership_config;
        let peer = |id| membership.get_node(&id).cloned();
        let state = match metrics.state {
            // After a panic, the last metrics still show a running server.
            _ if stopped => Role::Shutdown,
            ServerState::Leader => Role::Leader,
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
            leader: metrics.current_leader.filter(|_| state != Role::Shutdown).and_then(peer),
            voters: membership.voter_ids().filter_map(peer).collect(),
        }
    }
}
