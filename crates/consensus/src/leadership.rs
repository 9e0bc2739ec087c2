//! Who leads. openraft believes in a leader until it hears of another; here one counts only while
//! it is in touch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use openraft::{Instant as _, ServerState};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::timing::Timing;
use crate::types::{Metrics, Raft};
use crate::{Peer, RaftId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    pub raft_id: RaftId,
    pub peer: Peer,
    pub is_self: bool,
    pub term: u64,
}

/// When a leader was last known to be one.
pub(crate) struct Contact {
    origin: Instant,
    /// One more than the microseconds since `origin`, and 0 for never.
    stamp: AtomicU64,
    renewed: Notify,
}

impl Contact {
    pub fn new() -> Self {
        Self { origin: Instant::now(), stamp: AtomicU64::new(0), renewed: Notify::new() }
    }

    pub fn renew(&self) {
        self.record(Duration::ZERO);
        self.renewed.notify_one();
    }

    fn record(&self, ago: Duration) {
        let micros = self.origin.elapsed().saturating_sub(ago).as_micros() as u64;
        self.stamp.fetch_max(micros + 1, Ordering::Relaxed);
    }

    pub fn elapsed(&self) -> Option<Duration> {
        let micros = self.stamp.load(Ordering::Relaxed).checked_sub(1)?;
        Some(self.origin.elapsed().saturating_sub(Duration::from_micros(micros)))
    }
}

/// Tells the rest of the server, and the operator.
pub(crate) struct Herald {
    pub leadership: watch::Sender<Option<u64>>,
    pub leader: watch::Sender<Option<Leader>>,
    contact: Arc<Contact>,
    timing: Timing,
}

impl Herald {
    pub fn new(contact: Arc<Contact>, timing: Timing) -> Self {
        Self {
            leadership: watch::Sender::new(None),
            leader: watch::Sender::new(None),
            contact,
            timing,
        }
    }

    /// Ends only when Raft has stopped.
    pub async fn run(&self, raft: &Raft) {
        let (mut rare, mut frequent) = (raft.server_metrics(), raft.metrics());
        let mut last_state = None;
        loop {
            let seen = rare.borrow_and_update().clone();
            let metrics = frequent.borrow_and_update().clone();
            // `rare` is sent first, so its change may not show in `frequent` yet.
            let is_behind = (seen.state, seen.vote, &seen.membership_config)
                != (metrics.state, metrics.vote, &metrics.membership_config);
            if last_state.replace((metrics.state, metrics.current_term))
                != Some((metrics.state, metrics.current_term))
            {
                note_transition(&metrics);
            }
            let (leader, time_left) = self.find(&metrics).unzip();
            self.announce(leader, &metrics);

            let is_leaving = metrics.state == ServerState::Leader
                && metrics.membership_config.get_node(&metrics.id).is_none();
            let running = match time_left.filter(|_| !is_behind && !is_leaving) {
                Some(time_left) => {
                    let changed = tokio::time::timeout(time_left, rare.changed()).await;
                    !matches!(changed, Ok(Err(_)))
                }
                None => tokio::select! {
                    changed = frequent.changed() => changed.is_ok(),
                    () = self.contact.renewed.notified() => true,
                },
            };
            if !running {
                return;
            }
        }
    }

    /// The leader, and how long it remains one without further news.
    fn find(&self, metrics: &Metrics) -> Option<(Leader, Duration)> {
        let raft_id = metrics.current_leader?;
        let (is_self, term) = (raft_id == metrics.id, metrics.current_term);
        let silence = if is_self {
            // A new leader appends a blank entry. Once that is applied, so is everything before it.
            let is_current = metrics.last_applied.is_some_and(|id| id.leader_id.term == term);
            // Once it has left, nobody tells it of a successor.
            let members = &metrics.membership_config;
            let has_left =
                members.get_node(&raft_id).is_none() && metrics.last_applied >= *members.log_id();
            if metrics.state != ServerState::Leader || !is_current || has_left {
                return None;
            }
            let is_alone = metrics.membership_config.voter_ids().eq([raft_id]);
            let silence =
                if is_alone { Duration::ZERO } else { metrics.last_quorum_acked?.elapsed() };
            self.contact.record(silence);
            silence
        } else {
            self.contact.elapsed()?
        };
        let time_left = self.timing.election.checked_sub(silence).filter(|it| !it.is_zero())?;
        // A leader that is removing itself leads until that is committed.
        let known = [&metrics.membership_config, &metrics.committed_membership_config];
        let peer = known.iter().find_map(|members| members.get_node(&raft_id)).cloned();
        let last = self.leader.borrow().clone().filter(|last| last.raft_id == raft_id);
        let peer = peer.or(last.map(|last| last.peer))?;
        Some((Leader { raft_id, peer, is_self, term }, time_left))
    }

    fn announce(&self, leader: Option<Leader>, metrics: &Metrics) {
        let last = self.leader.borrow().clone();
        if last == leader {
            return;
        }
        let is_still_in_office = metrics.state == ServerState::Leader
            && metrics.membership_config.get_node(&metrics.id).is_some();
        match (&last, &leader) {
            (Some(last), Some(leader)) if last.term == leader.term => {}
            (_, Some(Leader { peer, term, .. })) => {
                tracing::info!(leader = peer.name, term, "the cluster has a leader");
            }
            (Some(last), None) if last.is_self && is_still_in_office => {
                tracing::warn!(
                    term = last.term,
                    "no longer leading: a quorum has stopped answering"
                );
            }
            (Some(last), None) if last.term == metrics.current_term && !last.is_self => {
                tracing::warn!(
                    leader = last.peer.name,
                    term = last.term,
                    "the leader has gone silent"
                );
            }
            (_, None) => {}
        }
        let term = leader.as_ref().filter(|leader| leader.is_self).map(|leader| leader.term);
        // Whoever wakes on either finds the other already changed.
        self.leader.send_modify(|shown| {
            *shown = leader;
            self.leadership.send_if_modified(|shown| std::mem::replace(shown, term) != term);
        });
    }

    pub fn retire(self) {
        self.leader.send_replace(None);
        self.leadership.send_replace(None);
    }
}

fn note_transition(metrics: &Metrics) {
    let name = match metrics.state {
        ServerState::Leader => "raft.state.leader",
        ServerState::Candidate => {
            tracing::info!(term = metrics.current_term, "standing for election");
            "raft.state.candidate"
        }
        ServerState::Follower => "raft.state.follower",
        ServerState::Learner | ServerState::Shutdown => return,
    };
    metrics::counter!(name).increment(1);
}
