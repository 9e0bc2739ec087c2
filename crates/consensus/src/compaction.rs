//! When to take a snapshot and how much log to drop, counting bytes as well as entries.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use openraft::Instant as _;
use openraft::async_runtime::watch::WatchReceiver;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::timing::Timing;
use crate::types::{LogId, Metrics, Raft};

const MIB: u64 = 1 << 20;
/// This much log forces a snapshot, unless the last snapshot would take longer to load.
const SNAPSHOT_AFTER_BYTES: u64 = 8 * MIB;
/// A byte of log takes about as long to replay as this many of a snapshot take to load.
const REPLAY_COST: u64 = 8;
/// The most log kept behind a snapshot, in stretches of a mebibyte.
const TRAILING_STRETCHES: usize = 8;
/// The most log kept for a follower that is catching up, unless twice the snapshot is more.
const CATCH_UP_STRETCHES: usize = 256;

/// What has been applied since the last snapshot.
#[derive(Default)]
pub(crate) struct Backlog {
    applied: Option<LogId>,
    entries: u64,
    bytes: u64,
    snapshot_bytes: u64,
    /// The last index of each recent stretch, oldest first.
    stretch_ends: VecDeque<u64>,
    stretch_bytes: u64,
}

impl Backlog {
    pub fn applied(&mut self, id: LogId, bytes: u64) {
        self.applied = Some(id);
        self.entries += 1;
        self.bytes += bytes;
        self.stretch_bytes += bytes;
        if self.stretch_bytes >= MIB {
            self.stretch_bytes = 0;
            self.stretch_ends.push_back(id.index);
            if self.stretch_ends.len() > self.catch_up_stretches() + 1 {
                self.stretch_ends.pop_front();
            }
        }
    }

    pub fn captured(&mut self) {
        (self.entries, self.bytes) = (0, 0);
    }

    pub fn saved(&mut self, snapshot_bytes: u64) {
        self.snapshot_bytes = snapshot_bytes;
    }

    /// A large state is not rewritten until the log would double the time of a restart, which keeps
    /// the total written proportional to what was proposed.
    fn is_heavy(&self) -> bool {
        self.bytes >= SNAPSHOT_AFTER_BYTES.max(self.snapshot_bytes / REPLAY_COST)
    }

    fn is_due(&self, threshold: u64) -> bool {
        self.entries >= threshold.max(1) || self.is_heavy()
    }

    fn catch_up_stretches(&self) -> usize {
        CATCH_UP_STRETCHES.max((2 * self.snapshot_bytes / MIB) as usize)
    }

    /// Where the last so many stretches begin.
    fn start_of_last(&self, stretches: usize) -> u64 {
        self.stretch_ends.iter().nth_back(stretches).map_or(0, |end| end + 1)
    }

    /// The first index to keep, when the slowest live follower needs the log from `needed` on.
    fn keep_from(&self, snapshot_end: u64, trailing_logs: u64, needed: u64) -> u64 {
        let by_count = snapshot_end.saturating_sub(trailing_logs);
        let usual = by_count.max(self.start_of_last(TRAILING_STRETCHES)).min(snapshot_end);
        usual.min(needed.max(self.start_of_last(self.catch_up_stretches())))
    }
}

/// The first index that compaction means to keep. openraft puts off a purge for as long as it is
/// sending the entries, so replication to a follower below this has to be broken off.
#[derive(Clone, Default)]
pub(crate) struct Floor(Arc<AtomicU64>);

impl Floor {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Returns whether it rose.
    pub fn raise(&self, index: u64) -> bool {
        self.0.fetch_max(index, Ordering::Relaxed) < index
    }
}

pub(crate) struct Compaction {
    pub raft: Raft,
    pub backlog: watch::Receiver<Backlog>,
    pub floor: Floor,
    pub snapshot_threshold: u64,
    pub trailing_logs: u64,
    pub timing: Timing,
}

impl Compaction {
    /// Ends only when Raft has stopped.
    pub async fn run(self) -> Option<()> {
        let mut backlog = self.backlog.clone();
        let mut snapshots = self.raft.watch_snapshot_progress();
        loop {
            let due = async {
                let due = backlog.wait_for(|backlog| backlog.is_due(self.snapshot_threshold));
                Some(due.await.ok()?.applied)
            };
            let Ok(applied) = tokio::time::timeout(self.timing.stall, due).await else {
                // A follower that held the log back may since have caught up, or died.
                self.purge(snapshots.get()).await?;
                continue;
            };
            let (applied, started) = (applied?, Instant::now());
            self.raft.trigger().snapshot().await.ok()?;
            snapshots.wait_until_ge(&applied).await.ok()?;
            self.purge(snapshots.get()).await?;

            // A flood of small writes reaches any count often; resting gives snapshots a tenth of
            // the time.
            let rest = (started.elapsed() * 9).min(Duration::from_secs(30));
            let _ = tokio::time::timeout(rest, backlog.wait_for(Backlog::is_heavy)).await;
        }
    }

    async fn purge(&self, snapshot: Option<LogId>) -> Option<()> {
        let needed = first_needed(&self.raft.metrics().borrow_watched(), self.timing.stall);
        let snapshot_end = snapshot.map_or(0, |id| id.index + 1);
        let keep = self.backlog.borrow().keep_from(snapshot_end, self.trailing_logs, needed);
        if self.floor.raise(keep) {
            self.raft.trigger().purge_log(keep - 1).await.ok()?;
        }
        Some(())
    }
}

/// A follower that is receiving a snapshot answers heartbeats and has matched little or nothing, so
/// it holds back the whole log, and with it the part that follows that snapshot.
fn first_needed(metrics: &Metrics, silence: Duration) -> u64 {
    let (Some(acks), Some(matched)) = (&metrics.heartbeat, &metrics.replication) else {
        return u64::MAX;
    };
    let is_live = |id| acks.get(id).copied().flatten().is_some_and(|at| at.elapsed() < silence);
    let followers = matched.iter().filter(|(id, _)| **id != metrics.id && is_live(*id));
    followers.map(|(_, id)| id.map_or(0, |id| id.index + 1)).min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(backlog: &mut Backlog, indexes: std::ops::RangeInclusive<u64>, bytes: u64) {
        indexes.for_each(|index| backlog.applied(LogId::new_term_index(1, index), bytes));
    }

    #[test]
    fn a_snapshot_is_due_by_count() {
        let mut backlog = Backlog::default();
        assert!(!backlog.is_due(0));
        apply(&mut backlog, 1..=9, 100);
        assert!(!backlog.is_due(10));
        apply(&mut backlog, 10..=10, 100);
        assert!(backlog.is_due(10));
        backlog.captured();
        assert!(!backlog.is_due(10));
    }

    #[test]
    fn a_snapshot_is_due_once_the_log_is_as_slow_to_replay_as_the_state_is_to_load() {
        let mut backlog = Backlog::default();
        apply(&mut backlog, 1..=8, MIB);
        assert!(backlog.is_due(1000));
        backlog.saved(160 * MIB);
        apply(&mut backlog, 9..=19, MIB);
        assert!(!backlog.is_due(1000));
        apply(&mut backlog, 20..=20, MIB);
        assert!(backlog.is_due(1000));
    }

    #[test]
    fn only_the_last_mebibytes_are_worth_keeping() {
        let mut backlog = Backlog::default();
        apply(&mut backlog, 1..=16, MIB / 2);
        assert_eq!(backlog.keep_from(17, 1000, u64::MAX), 0);
        assert_eq!(backlog.keep_from(17, 5, u64::MAX), 12);
        apply(&mut backlog, 17..=40, MIB / 2);
        assert_eq!(backlog.keep_from(41, 1000, u64::MAX), 25);
        assert_eq!(backlog.keep_from(17, 1000, u64::MAX), 17);
    }

    #[test]
    fn a_live_follower_holds_the_log_back_within_a_bound() {
        let mut backlog = Backlog::default();
        apply(&mut backlog, 1..=1000, MIB);
        assert_eq!(backlog.keep_from(1001, 5, 900), 900);
        assert_eq!(backlog.keep_from(1001, 5, 0), 1001 - 256);
        backlog.saved(200 * MIB);
        apply(&mut backlog, 1001..=2000, MIB);
        assert_eq!(backlog.keep_from(2001, 5, 0), 2001 - 400);
    }
}
