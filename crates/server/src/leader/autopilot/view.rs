//! What autopilot knows of each member of Raft, from Raft, gossip and its own earlier looks.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio::time::Instant;
use tribune_consensus::{Member, RaftId};
use tribune_gossip::Status as Membership;
use tribune_gostyle::GoDuration;
use tribune_model::{AutopilotConfig, ClusterHealth, ServerHealth};

use crate::{Announced, Roster};

#[derive(Clone, Debug)]
pub(super) struct Seat {
    pub member: Member,
    pub announced: Option<Announced>,
    /// Gossip has forgotten it, or knows another server under its name or node ID.
    pub is_replaced: bool,
    /// Since it last answered this leader, less the time between heartbeats.
    pub silence: Duration,
    /// It is alive, answers promptly, and keeps up with the log.
    pub healthy: bool,
    /// How long `healthy` has been as it is.
    pub stable_for: Duration,
}

pub(super) struct Tracker {
    heartbeat: Duration,
    term_began: Instant,
    /// The log's end at the last look. Under load nobody is ever at its present end.
    last_index: u64,
    memories: HashMap<RaftId, Memory>,
}

#[derive(Clone, Copy)]
struct Memory {
    healthy: bool,
    since: Instant,
    was_announced: bool,
}

impl Tracker {
    pub fn new(heartbeat: Duration, now: Instant) -> Self {
        Self { heartbeat, term_began: now, last_index: 0, memories: HashMap::new() }
    }

    pub fn observe(
        &mut self,
        config: &AutopilotConfig,
        status: &tribune_consensus::Status,
        roster: &Roster,
        now: Instant,
    ) -> Vec<Seat> {
        self.memories.retain(|id, _| status.members.iter().any(|member| member.raft_id == *id));
        let seats = status.members.iter().map(|it| self.seat(config, it, roster, now)).collect();
        self.last_index = status.last_log_index;
        seats
    }

    fn seat(
        &mut self,
        config: &AutopilotConfig,
        member: &Member,
        roster: &Roster,
        now: Instant,
    ) -> Seat {
        let announced = roster.values().filter(|it| it.raft_id == member.raft_id);
        let announced = announced.max_by_key(|it| it.status.is_live()).cloned();
        let since_ack = member.progress.and_then(|progress| progress.since_ack);
        let silence = since_ack.unwrap_or(now - self.term_began).saturating_sub(2 * self.heartbeat);
        let matched = member.progress.map_or(0, |progress| progress.matched_index);
        let healthy = announced.as_ref().is_some_and(|it| it.status == Membership::Alive)
            && since_ack.is_some()
            && silence <= config.last_contact_threshold.0
            && matched > 0
            && matched.saturating_add(config.max_trailing_logs) >= self.last_index;
        let fresh = Memory { healthy, since: now, was_announced: false };
        let memory = self.memories.entry(member.raft_id).or_insert(fresh);
        if memory.healthy != healthy {
            (memory.healthy, memory.since) = (healthy, now);
        }
        memory.was_announced |= announced.is_some();
        let is_successor =
            |it: &Announced| it.node_id == member.peer.id || it.name == member.peer.name;
        let is_replaced =
            announced.is_none() && (memory.was_announced || roster.values().any(is_successor));
        Seat {
            member: member.clone(),
            announced,
            is_replaced,
            silence,
            healthy,
            stable_for: now - memory.since,
        }
    }
}

pub(super) fn health(seats: &[Seat], leader: RaftId) -> ClusterHealth {
    let voters = || seats.iter().filter(|seat| seat.member.voter);
    let mut servers: Vec<_> = seats.iter().map(|seat| server_health(seat, leader)).collect();
    servers.sort_by(|one, other| one.name.cmp(&other.name));
    ClusterHealth {
        healthy: seats.iter().all(|seat| seat.healthy),
        failure_tolerance: voters()
            .filter(|seat| seat.healthy)
            .count()
            .saturating_sub(quorum(voters().count())),
        servers,
    }
}

pub(super) fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

fn server_health(seat: &Seat, leader: RaftId) -> ServerHealth {
    let Seat { member, announced, .. } = seat;
    let serf_status = match announced.as_ref().map(|it| it.status) {
        Some(Membership::Alive) => "alive",
        Some(Membership::Leaving) => "leaving",
        Some(Membership::Left) => "left",
        Some(Membership::Failed) => "failed",
        None => "none",
    };
    let stable_since = Timestamp::try_from(SystemTime::now() - seat.stable_for).unwrap_or_default();
    let since_ack = member.progress.and_then(|progress| progress.since_ack);
    ServerHealth {
        id: member.peer.id.clone(),
        name: member.peer.name.clone(),
        address: member.peer.address.clone(),
        serf_status: serf_status.into(),
        version: announced.as_ref().map(|it| it.version.clone()).unwrap_or_default(),
        leader: member.raft_id == leader,
        last_contact: GoDuration(since_ack.unwrap_or(seat.silence)),
        last_term: member.progress.map_or(0, |progress| progress.matched_term),
        last_index: member.progress.map_or(0, |progress| progress.matched_index),
        healthy: seat.healthy,
        voter: member.voter,
        stable_since: format!("{stable_since:.0}"),
    }
}
