//! Which changes to Raft's membership are due, and safe.

use std::fmt;
use std::time::Duration;

use tribune_consensus::{Peer, RaftId};
use tribune_gossip::Status as Membership;
use tribune_model::AutopilotConfig;

use super::view::{Seat, quorum};
use crate::Roster;

/// Long enough for a restart, after which a server is a voter again at once.
const DEAD_AFTER: Duration = Duration::from_secs(10);
/// Two voters survive no more failures than two and a dead one, and the dead one may come back.
const MIN_VOTERS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Add(RaftId, Peer),
    Update(RaftId, Peer),
    Promote(RaftId, String),
    Remove(RaftId, String, Removal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Removal {
    Left,
    /// It will never come back under this Raft ID.
    Replaced,
    Dead,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Add(_, Peer { name, address, .. }) => {
                write!(f, "adding {name} at {address}, without a vote")
            }
            Self::Update(_, Peer { name, address, .. }) => {
                write!(f, "recording {name} at {address}")
            }
            Self::Promote(_, name) => write!(f, "giving {name} a vote"),
            Self::Remove(_, name, Removal::Left) => write!(f, "removing {name}, which left"),
            Self::Remove(_, name, Removal::Replaced) => write!(f, "removing the former {name}"),
            Self::Remove(_, name, Removal::Dead) => write!(f, "removing {name}, which is dead"),
        }
    }
}

/// Most urgent first. Each is safe on its own, and not necessarily after another.
pub(super) fn actions(config: &AutopilotConfig, seats: &[Seat], roster: &Roster) -> Vec<Action> {
    let removals = seats.iter().filter_map(|seat| {
        let reason =
            removal(config, seat).filter(|reason| is_safe(config, seats, seat, *reason))?;
        Some(Action::Remove(seat.member.raft_id, seat.member.peer.name.clone(), reason))
    });
    let additions = (roster.values().filter(|server| server.status == Membership::Alive))
        .filter(|server| seats.iter().all(|seat| seat.member.raft_id != server.raft_id))
        .map(|server| Action::Add(server.raft_id, server.peer()));
    let updates = seats.iter().filter_map(|Seat { member, announced, .. }| {
        let peer = announced.as_ref().filter(|it| it.status == Membership::Alive)?.peer();
        (peer != member.peer).then_some(Action::Update(member.raft_id, peer))
    });
    let promotions = (seats.iter().filter(|seat| !seat.member.voter && seat.healthy))
        .filter(|seat| seat.stable_for >= config.server_stabilization_time.0)
        .map(|seat| Action::Promote(seat.member.raft_id, seat.member.peer.name.clone()));
    removals.chain(additions).chain(updates).chain(promotions).collect()
}

fn removal(config: &AutopilotConfig, seat: &Seat) -> Option<Removal> {
    let is_dead = config.cleanup_dead_servers && seat.silence >= DEAD_AFTER;
    match seat.announced.as_ref().map(|it| it.status) {
        Some(Membership::Left) => Some(Removal::Left),
        None if seat.is_replaced && !answers(config, seat) => Some(Removal::Replaced),
        None | Some(Membership::Failed) => is_dead.then_some(Removal::Dead),
        Some(Membership::Alive | Membership::Leaving) => None,
    }
}

fn answers(config: &AutopilotConfig, seat: &Seat) -> bool {
    seat.silence <= config.last_contact_threshold.0
}

fn is_safe(config: &AutopilotConfig, seats: &[Seat], leaving: &Seat, reason: Removal) -> bool {
    let stays = |seat: &&Seat| seat.member.voter && seat.member.raft_id != leaving.member.raft_id;
    let voters = seats.iter().filter(stays).count();
    let healthy = seats.iter().filter(stays).filter(|seat| seat.healthy).count();
    let floor = if reason == Removal::Dead { config.min_quorum.max(MIN_VOTERS) } else { 1 };
    !leaving.member.voter || (voters >= floor && healthy >= quorum(voters))
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;
    use tribune_consensus::{Member, Progress, Role, Status};

    use super::super::view::Tracker;
    use super::*;
    use crate::Announced;

    const LAST_INDEX: u64 = 1000;

    /// `servers` has a few words for each, numbered from 1; a bare `voter` is a healthy one.
    /// The actions are those due after `seconds` of this.
    fn check(servers: &str, seconds: u64, expected: &[&str]) {
        check_with(&AutopilotConfig::default(), servers, seconds, expected);
    }

    fn check_with(config: &AutopilotConfig, servers: &str, seconds: u64, expected: &[&str]) {
        let (elapsed, mut roster, mut members) =
            (Duration::from_secs(seconds), Roster::new(), Vec::new());
        for (raft_id, words) in (1..).zip(servers.split(',')) {
            let is = |word: &str| words.contains(word);
            let statuses = [("failed", Membership::Failed), ("left", Membership::Left)];
            let status = statuses.into_iter().find(|(word, _)| is(word)).map(|(_, status)| status);
            let mut announced = Announced::for_test(raft_id, status.unwrap_or(Membership::Alive));
            if is("voter") || is("learner") {
                let is_silent = is("failed") || is("wiped") || is("unknown") || is("mute");
                let progress = Progress {
                    matched_index: if is("behind") { 1 } else { LAST_INDEX },
                    matched_term: 1,
                    since_ack: Some(if is_silent { elapsed } else { Duration::ZERO }),
                };
                members.push(Member {
                    raft_id,
                    peer: announced.peer(),
                    voter: is("voter"),
                    progress: Some(progress),
                });
            }
            announced.raft_id += if is("wiped") { 100 } else { 0 };
            announced.address.set_port(if is("moved") { 9300 } else { 8300 });
            roster.extend((!is("unknown")).then(|| (announced.name.clone(), announced)));
        }
        let status = Status {
            state: Role::Leader,
            term: 1,
            last_log_index: LAST_INDEX,
            commit_index: LAST_INDEX,
            applied_index: LAST_INDEX,
            last_snapshot_index: 0,
            membership_index: 0,
            leader: None,
            voters: Vec::new(),
            members,
        };
        let start = Instant::now();
        let mut tracker = Tracker::new(Duration::ZERO, start);
        tracker.observe(config, &status, &roster, start);
        let seats = tracker.observe(config, &status, &roster, start + elapsed);
        let due: Vec<_> = actions(config, &seats, &roster).iter().map(Action::to_string).collect();
        assert_eq!(due, expected, "{servers}");
    }

    #[test]
    fn a_new_server_votes_only_once_it_has_kept_up_for_a_while() {
        check("voter, new, new failed", 0, &["adding s2 at 10.0.0.2:8300, without a vote"]);
        check("voter, learner", 9, &[]);
        check("voter, learner, learner behind, learner mute", 10, &["giving s2 a vote"]);
    }

    #[test]
    fn a_dead_server_is_removed_only_while_that_costs_no_safety() {
        check("voter, voter, voter failed", 60, &[]);
        check("voter, voter, voter, voter failed", 9, &[]);
        check("voter, voter, voter, voter failed", 10, &["removing s4, which is dead"]);
        check("voter, voter, voter, voter unknown", 10, &["removing s4, which is dead"]);
        check("voter, voter, voter, voter mute", 60, &[]);
        check("voter, learner failed", 10, &["removing s2, which is dead"]);
        for config in [
            AutopilotConfig { min_quorum: 4, ..AutopilotConfig::default() },
            AutopilotConfig { cleanup_dead_servers: false, ..AutopilotConfig::default() },
        ] {
            check_with(&config, "voter, voter, voter, voter failed", 60, &[]);
        }
    }

    #[test]
    fn a_server_that_left_goes_at_once_if_the_rest_can_carry_on() {
        check("voter, voter left", 0, &["removing s2, which left"]);
        check("voter, voter failed, voter left", 1, &[]);
        check("voter left", 0, &[]);
    }

    #[test]
    fn servers_are_known_by_id_and_not_by_name_or_address() {
        check("voter, voter moved", 0, &["recording s2 at 10.0.0.2:9300"]);
        let swap = ["removing the former s3", "adding s3 at 10.0.0.3:8300, without a vote"];
        check("voter, voter, voter wiped", 1, &swap);
    }
}
