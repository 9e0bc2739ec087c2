//! Every timeout, from `raft_multiplier`. The figures in comments are for a multiplier of 1.

use std::time::Duration;

use openraft::{Config, SnapshotPolicy};

use crate::StartError;

const HEARTBEAT_MS: u64 = 100;
/// A follower waits for the leader's lease, which is the longer of these, and then for a random
/// time between the two: it calls an election after 650 to 800 ms of silence.
const ELECTION_MIN_MS: u64 = 250;
const ELECTION_MAX_MS: u64 = 400;

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    scale: u64,
    pub heartbeat: Duration,
    /// The silence after which another server may have been elected: 650 ms.
    pub election: Duration,
    /// How long a transfer of entries or of a snapshot may make no progress: 2.6 s.
    pub stall: Duration,
    /// How long a change of membership or of leader may take: 6.5 s.
    pub change: Duration,
}

impl Timing {
    pub fn new(multiplier: u32) -> Result<Self, StartError> {
        if multiplier == 0 {
            return Err(StartError::failed("raft_multiplier must be at least 1"));
        }
        let election = Duration::from_millis(ELECTION_MAX_MS + ELECTION_MIN_MS) * multiplier;
        Ok(Self {
            scale: multiplier.into(),
            heartbeat: Duration::from_millis(HEARTBEAT_MS) * multiplier,
            election,
            stall: election * 4,
            change: election * 10,
        })
    }

    pub fn raft_config(&self) -> Result<Config, StartError> {
        let config = Config {
            cluster_name: "tribune".to_owned(),
            heartbeat_interval: HEARTBEAT_MS * self.scale,
            election_timeout_min: ELECTION_MIN_MS * self.scale,
            election_timeout_max: ELECTION_MAX_MS * self.scale,
            // Off until the start is over, so that a timer cannot race the first election.
            enable_elect: false,
            enable_pre_vote: Some(true),
            // Or a steady stream of proposals would hold up heartbeats and replication.
            broadcast_submitted_on_append: Some(true),
            // A restarted leader must win an election, or it could serve state not yet replayed.
            enable_leader_restore: Some(false),
            // A follower whose directory was put back from a backup is caught up again.
            allow_log_reversion: Some(true),
            // `compaction` decides both, since it also weighs bytes and followers.
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: u64::MAX,
            ..Config::default()
        };
        config.validate().map_err(StartError::failed)
    }
}
