//! Operations on keys: writes, compare-and-set, and advisory locks.

use std::sync::Arc;

use tribune_model::{Blob, Error, KvEntry, KvOp, KvVerb, Outcome, Result};

use super::{Draft, Revision, is_current};
use crate::Topic;

/// In a transaction both kinds fail the operation. Alone, a declined one answers `false`.
#[derive(Debug, thiserror::Error)]
pub(super) enum KvFailure {
    #[error("{0}")]
    Declined(String),
    #[error("{0}")]
    Rejected(String),
}

type KvResult<T> = Result<T, KvFailure>;

impl Draft {
    pub(super) fn lone_kv(&mut self, op: KvOp) -> Result<Outcome> {
        match self.kv(op) {
            Ok(_) => Ok(Outcome::Done),
            Err(KvFailure::Declined(_)) => Ok(Outcome::Declined),
            Err(KvFailure::Rejected(reason)) => Err(Error::Rejected(reason)),
        }
    }

    /// Returns the entries that the operation read or wrote. Only the gets include values.
    pub(super) fn kv(&mut self, op: KvOp) -> KvResult<Vec<Arc<KvEntry>>> {
        let old = self.state.kv.get(&op.key).cloned();
        self.precondition(&op, old.as_ref())?;
        let without_value = |entry: Arc<KvEntry>| {
            Arc::new(KvEntry { value: Blob::default(), ..KvEntry::clone(&entry) })
        };
        Ok(match op.verb {
            KvVerb::Set | KvVerb::Cas | KvVerb::Lock | KvVerb::Unlock => {
                vec![without_value(self.put_key(written(op, old.as_deref())))]
            }
            KvVerb::Delete | KvVerb::DeleteCas => {
                self.delete_key(&op.key);
                vec![]
            }
            KvVerb::DeleteTree => {
                let before = self.state.kv.clone();
                before.tree(&op.key).for_each(|entry| self.delete_key(&entry.key));
                vec![]
            }
            KvVerb::Get | KvVerb::GetOrEmpty => {
                vec![old.unwrap_or_else(|| Arc::new(KvEntry { key: op.key, ..KvEntry::default() }))]
            }
            KvVerb::GetTree => self.state.kv.tree(&op.key).cloned().collect(),
            KvVerb::CheckIndex | KvVerb::CheckSession | KvVerb::CheckNotExists => {
                old.into_iter().map(without_value).collect()
            }
        })
    }

    fn precondition(&self, op: &KvOp, old: Option<&Arc<KvEntry>>) -> KvResult<()> {
        let KvOp { verb, key, index, session, .. } = op;
        let holder = old.map_or("", |old| &old.session);
        let declined = |reason: String| Err(KvFailure::Declined(reason));
        match verb {
            KvVerb::Lock | KvVerb::Unlock if session.is_empty() => {
                Err(KvFailure::Rejected(format!("missing session: say which one holds {key:?}")))
            }
            KvVerb::Lock if self.state.sessions.get(session).is_none() => Err(KvFailure::Rejected(
                format!("invalid session {session:?}: it has ended, or never was; create another"),
            )),
            KvVerb::Lock if self.is_lock_delayed(key) => {
                declined(format!("failed to lock key {key:?} due to lock delay"))
            }
            KvVerb::Lock if !holder.is_empty() && holder != session => {
                declined(format!("failed to lock key {key:?}, lock is already held"))
            }
            KvVerb::Unlock if holder != session => declined(format!(
                "failed to unlock key {key:?}, lock isn't held, or is held by another session"
            )),
            KvVerb::Cas if !is_current(old, *index) => {
                declined(format!("failed to set key {key:?}, index is stale"))
            }
            KvVerb::DeleteCas if old.is_some() && !is_current(old, *index) => {
                declined(format!("failed to delete key {key:?}, index is stale"))
            }
            KvVerb::Get | KvVerb::CheckIndex | KvVerb::CheckSession if old.is_none() => {
                declined(format!("key {key:?} doesn't exist"))
            }
            KvVerb::CheckIndex if !is_current(old, *index) => declined(format!(
                "failed index check for key {key:?}, current modify index {} != {index}",
                old.map_or(0, |old| old.modify_index)
            )),
            KvVerb::CheckSession if holder != session => declined(format!(
                "failed session check for key {key:?}, current session {holder:?} != {session:?}"
            )),
            KvVerb::CheckNotExists if old.is_some() => declined(format!("key {key:?} exists")),
            _ => Ok(()),
        }
    }

    fn is_lock_delayed(&self, key: &str) -> bool {
        self.state.kv.lock_delays.get(key).is_some_and(|until| self.now_ms < *until)
    }

    pub(super) fn put_key(&mut self, entry: KvEntry) -> Arc<KvEntry> {
        match self.revise(self.state.kv.get(&entry.key), entry) {
            Revision::Same(entry) => entry,
            Revision::Changed(entry) => {
                self.touch([Topic::Key(entry.key.as_str().into())]);
                self.state.kv.insert(entry.clone());
                entry
            }
        }
    }

    pub(super) fn delete_key(&mut self, key: &str) {
        if self.state.kv.remove(key) {
            self.touch([Topic::Key(key.into())]);
        }
    }
}

/// The entry that a write leaves in place of `old`.
fn written(op: KvOp, old: Option<&KvEntry>) -> KvEntry {
    let (holder, locks) = old.map_or(("", 0), |old| (&old.session, old.lock_index));
    let (session, lock_index) = match op.verb {
        KvVerb::Lock if holder == op.session => (op.session, locks),
        KvVerb::Lock => (op.session, locks + 1),
        KvVerb::Unlock => (String::new(), locks),
        // Locks are advisory, so a plain write keeps the holder. Consul also zeroes the count.
        _ => (holder.to_owned(), 0),
    };
    let KvOp { key, flags, value, .. } = op;
    KvEntry { lock_index, key, flags, value, session, ..KvEntry::default() }
}
