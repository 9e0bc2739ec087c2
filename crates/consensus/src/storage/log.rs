//! Presents either kind of log to openraft as one type, so that its core is compiled once.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::TypeConfigExt;
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;

use crate::RaftId;
use crate::recovery::Forced;
use crate::types::{Entry, LogId, Membership, Payload, Types, Vote, weight};

/// A batch for a follower ends with the entry that brings it to this size.
pub(crate) const BATCH_BYTES: u64 = 512 << 10;

pub(super) type Entries<'a> = Box<dyn Iterator<Item = io::Result<Entry>> + 'a>;

/// Where a log stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
    pub committed: Option<LogId>,
    pub last: Option<LogId>,
}

#[derive(Clone)]
pub(super) enum Change {
    Vote(Vote),
    Append(Entry),
    Commit(LogId),
    /// Removes the entries from this index on. There is at least one.
    Truncate(u64),
    /// Removes the entries up to and including this one.
    Purge(LogId),
}

pub(super) trait Store: Send + 'static {
    fn marks(&self) -> Marks;

    fn read(&self, indexes: Range<u64>) -> Entries<'_>;

    /// The change can be read at once, and is durable after the next flush.
    fn write(&mut self, change: Change) -> io::Result<()>;

    /// Calls back, without blocking, once every change so far is durable.
    fn flush(&mut self, done: IOFlushed<Types>) -> io::Result<()>;

    /// Blocks until every change so far is durable.
    fn sync(&mut self) -> io::Result<()>;
}

#[derive(Clone)]
pub(crate) struct Log {
    store: Arc<Mutex<dyn Store>>,
    forced: Option<Arc<Forced>>,
}

impl Log {
    pub(super) fn new(store: impl Store) -> Self {
        Self { store: Arc::new(Mutex::new(store)), forced: None }
    }

    pub async fn close(self) -> io::Result<()> {
        tokio::task::spawn_blocking(move || self.store.lock().sync()).await?
    }

    /// Whether this server has never voted nor stored an entry.
    pub fn is_pristine(&self) -> bool {
        let marks = self.store.lock().marks();
        marks.last.is_none() && marks.vote.is_none()
    }

    pub fn last(&self) -> Option<LogId> {
        self.store.lock().marks().last
    }

    pub fn last_membership(&self, from: u64) -> io::Result<Option<Membership>> {
        self.store.lock().read(from..u64::MAX).try_fold(None, |last, entry| {
            Ok(match entry?.payload {
                Payload::Membership(membership) => Some(membership),
                Payload::Blank | Payload::Normal(_) => last,
            })
        })
    }

    /// This blocks.
    pub fn skip_terms(&self, count: u64, own_id: RaftId) -> io::Result<()> {
        let mut store = self.store.lock();
        let term = store.marks().vote.map_or(0, |vote| vote.leader_id.term);
        store.write(Change::Vote(Vote::new(term + count, own_id)))?;
        store.sync()
    }

    /// From now on, memberships from before the recovery read as the forced one.
    pub fn force(&mut self, forced: Forced) {
        self.forced = Some(Arc::new(forced));
    }

    /// A snapshot can reach the disk before the truncation that made way for it. After a crash in
    /// between, the log has a dead leader's entries where the snapshot has committed ones.
    pub(super) fn yield_to_snapshot(&self, covered: LogId) -> io::Result<()> {
        let mut store = self.store.lock();
        let ours = store.read(covered.index..covered.index + 1).next().transpose()?;
        if ours.is_some_and(|entry| entry.log_id != covered) {
            let marks = store.marks();
            store.write(Change::Truncate(marks.committed.max(marks.purged).next_index()))?;
        }
        Ok(())
    }

    /// Stops after the entry that spends the budget.
    fn read(&self, indexes: Range<u64>, mut budget: u64) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in self.store.lock().read(indexes) {
            let mut entry = entry?;
            if let Payload::Membership(membership) = &mut entry.payload
                && let Some(forced) = self.forced.as_ref().filter(|it| it.covers(&entry.log_id))
            {
                membership.clone_from(&forced.membership);
            }
            budget = budget.saturating_sub(weight(&entry.payload));
            entries.push(entry);
            if budget == 0 {
                break;
            }
        }
        Ok(entries)
    }

    fn write_and_flush(
        &self,
        changes: impl IntoIterator<Item = Change>,
        done: IOFlushed<Types>,
    ) -> io::Result<()> {
        let mut store = self.store.lock();
        changes.into_iter().try_for_each(|change| store.write(change))?;
        store.flush(done)
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index.saturating_add(1),
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end.max(start), u64::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end.max(start), BATCH_BYTES)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.store.lock().marks().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let marks = self.store.lock().marks();
        Ok(LogState { last_purged_log_id: marks.purged, last_log_id: marks.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        let (done, durable) = Types::oneshot();
        self.write_and_flush([Change::Vote(*vote)], IOFlushed::signal(done))?;
        durable.await.map_err(io::Error::other)?
    }

    /// Rides on the next flush: an election finds the commit index again if it is lost.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        committed.map_or(Ok(()), |id| self.store.lock().write(Change::Commit(id)))
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.store.lock().marks().committed)
    }

    async fn append<I>(&mut self, entries: I, done: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        self.write_and_flush(entries.into_iter().map(Change::Append), done)?;
        // Tokio runs a woken task next, so Raft would take each proposal alone. This lets the
        // others that are ready queue up, to be appended together. Without
        // `broadcast_submitted_on_append`, it would let them keep Raft from its other work.
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn truncate_after(&mut self, keep: Option<LogId>) -> io::Result<()> {
        let marks = self.store.lock().marks();
        let from = keep.next_index().max(marks.purged.next_index());
        let change = (from < marks.last.next_index()).then_some(Change::Truncate(from));
        self.write_and_flush(change, IOFlushed::noop())
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        self.write_and_flush([Change::Purge(upto)], IOFlushed::noop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::memory::MemoryLog;

    #[test]
    fn only_entries_that_contradict_the_snapshot_are_dropped() {
        for (covered, last) in [((1, 5), 9), ((2, 5), 2), ((2, 20), 9)] {
            let id = |index| LogId::new_term_index(1, index);
            let mut store = MemoryLog::default();
            for index in 0..10 {
                store
                    .write(Change::Append(Entry { log_id: id(index), payload: Payload::Blank }))
                    .unwrap();
            }
            store.write(Change::Commit(id(2))).unwrap();
            let log = Log::new(store);
            log.yield_to_snapshot(LogId::new_term_index(covered.0, covered.1)).unwrap();
            assert_eq!(log.last(), Some(id(last)));
        }
    }
}
