//! Answers, shared by every reader and watcher of a query until one of its topics changes.
//!
//! Writes never touch the cache. An entry is checked when it is next used: at once if the store
//! has not moved, and otherwise by looking up its topics.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tribune_model::{Authorizer, Index, Query, Result};
use tribune_seam::{AnswerCache, Cached, Equivalent, Shared};
use tribune_store::{State, Topic, Viewer};

use crate::weight;

const REMEMBERED_INDEXES: usize = 8;

#[derive(Default)]
pub(crate) struct ReplyCache(AnswerCache<Key, Entry>);

/// A query, and the fingerprint of the permissions with which it was read. So an answer is shared
/// only by tokens that may see just the same.
type Key = (Query, Option<[u8; 32]>);

#[derive(Hash)]
struct BorrowedKey<'a>(&'a Query, Option<[u8; 32]>);

impl Equivalent<Key> for BorrowedKey<'_> {
    fn equivalent(&self, (query, permissions): &Key) -> bool {
        (self.0, &self.1) == (query, permissions)
    }
}

pub(crate) struct Entry {
    pub shared: Arc<Shared>,
    pub topics: Vec<Topic>,
    pub index: Index,
    /// Whether rows were left out for lack of permission.
    pub filtered: bool,
    /// Earlier indexes that had this same answer. A client that holds one has missed nothing.
    pub same_at: Vec<Index>,
    /// The state's last restore. Across one, an equal index does not mean an equal answer.
    pub restored_at: Index,
    /// The store's index when the entry was last known to be current.
    checked_at: AtomicU64,
}

impl ReplyCache {
    /// The answer as of `state` or later, and whether it was already here.
    pub fn answer(
        &self,
        state: &State,
        viewer: Option<Viewer>,
        query: &Query,
    ) -> Result<(Arc<Cached<Entry>>, bool)> {
        let permissions = viewer.and_then(|viewer| viewer.authorizer).map(Authorizer::fingerprint);
        let outdated = match self.0.get(&BorrowedKey(query, permissions)) {
            Some(entry) if entry.is_current(state) => return Ok((entry, true)),
            outdated => outdated.filter(|old| old.restored_at == state.restored_at()),
        };
        let reading = state.read_as(viewer, query)?;
        let weight = weight::of(query, &reading.answer);
        let (shared, same_at) = match outdated.filter(|old| old.shared.answer == reading.answer) {
            Some(old) => {
                let indexes = [old.index].into_iter().chain(old.same_at.iter().copied());
                (old.shared.clone(), indexes.take(REMEMBERED_INDEXES).collect())
            }
            None => (Shared::new(reading.answer), Vec::new()),
        };
        let (topics, index, checked_at) = (reading.topics, reading.index, state.index().into());
        let (filtered, restored_at) = (reading.filtered, state.restored_at());
        let entry = Entry { shared, topics, index, filtered, same_at, restored_at, checked_at };
        Ok((self.0.insert((query.clone(), permissions), entry, weight), false))
    }
}

impl Entry {
    fn is_current(&self, state: &State) -> bool {
        if self.checked_at.load(Ordering::Relaxed) >= state.index() {
            return true;
        }
        let current = self.restored_at == state.restored_at()
            && state.last_change(&self.topics) == self.index;
        if current {
            self.checked_at.fetch_max(state.index(), Ordering::Relaxed);
        }
        current
    }

    pub fn has_answer_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared) || self.shared.answer == other.shared.answer
    }
}
