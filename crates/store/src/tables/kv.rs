//! Keys, who holds them, and which may not be acquired yet.

use std::sync::Arc;

use imbl::OrdMap;
use tribune_model::KvEntry;

use super::{Id, MultiMap, with_prefix};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Kv {
    entries: OrdMap<Id, Arc<KvEntry>>,
    by_session: MultiMap<Id, Id>,
    /// Until when, on the leader's clock, each key cannot be acquired.
    pub lock_delays: OrdMap<Id, u64>,
}

impl Kv {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, key: &str) -> Option<&Arc<KvEntry>> {
        self.entries.get(key)
    }

    pub fn tree<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Arc<KvEntry>> {
        with_prefix(&self.entries, prefix)
    }

    pub fn held_by(&self, session: &str) -> impl Iterator<Item = &Arc<KvEntry>> {
        self.by_session.get(session.into()).filter_map(|key| self.get(key))
    }

    pub fn insert(&mut self, entry: Arc<KvEntry>) {
        let key = Id::from(entry.key.as_str());
        if let Some(old) = self.entries.insert(key.clone(), entry.clone()) {
            self.forget_holder(&old);
        }
        if !entry.session.is_empty() {
            self.by_session.insert(entry.session.as_str().into(), key);
        }
    }

    pub fn remove(&mut self, key: &str) -> bool {
        self.entries.remove(key).inspect(|old| self.forget_holder(old)).is_some()
    }

    fn forget_holder(&mut self, entry: &KvEntry) {
        if !entry.session.is_empty() {
            self.by_session.remove(entry.session.as_str().into(), entry.key.as_str().into());
        }
    }
}
