//! When to take a snapshot and how much log to drop, counting bytes as well as entries.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::types::{LogId, Raft};

const MIB: u64 = 1 << 20;
/// This much log forces a snapshot, unless the last snapshot was larger still.
const SNAPSHOT_AFTER_BYTES: u64 = 16 * MIB;
/// The most log kept behind a snapshot, in stretches of a mebibyte.
const TRAILING_STRETCHES: usize = 8;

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
    /// The log up to here is too many bytes back to keep for a follower.
    expendable: Option<u64>,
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
            if self.stretch_ends.len() > TRAILING_STRETCHES {
                self.expendable = self.stretch_ends.pop_front();
            }
        }
    }

    pub fn captured(&mut self) {
        (self.entries, self.bytes) = (0, 0);
    }

    pub fn saved(&mut self, snapshot_bytes: u64) {
        self.snapshot_bytes = snapshot_bytes;
    }

    /// A large state is not rewritten until the log outweighs it, which keeps the total written
    /// proportional to what was proposed.
    fn is_heavy(&self) -> bool {
        self.bytes >= SNAPSHOT_AFTER_BYTES.max(self.snapshot_bytes)
    }

    fn is_due(&self, threshold: u64) -> bool {
        self.entries >= threshold.max(1) || self.is_heavy()
    }
}

/// Ends only when Raft has stopped.
pub(crate) async fn run(
    raft: &Raft,
    mut backlog: watch::Receiver<Backlog>,
    threshold: u64,
) -> Option<()> {
    let mut snapshots = raft.watch_snapshot_progress();
    loop {
        let applied = backlog.wait_for(|backlog| backlog.is_due(threshold)).await.ok()?.applied;
        let started = Instant::now();
        raft.trigger().snapshot().await.ok()?;
        snapshots.wait_until_ge(&applied).await.ok()?;

        // openraft purges by count on its own, and never beyond the snapshot.
        let expendable = backlog.borrow().expendable;
        if let Some(index) = expendable {
            raft.trigger().purge_log(index).await.ok()?;
        }

        // A flood of small writes reaches any count often; resting gives snapshots a tenth of the time.
        let rest = (started.elapsed() * 9).min(Duration::from_secs(30));
        let _ = tokio::time::timeout(rest, backlog.wait_for(Backlog::is_heavy)).await;
    }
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
    fn a_snapshot_is_due_once_the_log_outweighs_the_state() {
        let mut backlog = Backlog::default();
        apply(&mut backlog, 1..=16, MIB);
        assert!(backlog.is_due(1000));
        backlog.saved(20 * MIB);
        assert!(!backlog.is_due(1000));
        apply(&mut backlog, 17..=20, MIB);
        assert!(backlog.is_due(1000));
    }

    #[test]
    fn only_the_last_mebibytes_are_worth_keeping() {
        let mut backlog = Backlog::default();
        apply(&mut backlog, 1..=16, MIB / 2);
        assert_eq!(backlog.expendable, None);
        apply(&mut backlog, 17..=40, MIB / 2);
        assert_eq!(backlog.expendable, Some(24));
    }
}
