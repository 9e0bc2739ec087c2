//! The value of a semaphore's `.lock` key: its limit, and who holds a place.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tribune_gostyle::json::{self, Unknown};
use tribune_model::{Index, KvEntry};

use super::{LockError, SEMAPHORE_FLAGS};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Slots {
    limit: usize,
    holders: BTreeMap<String, bool>,
    /// The `ModifyIndex` at which this was read; zero if the key does not exist.
    #[serde(skip)]
    pub index: Index,
}

impl Slots {
    /// Reads `key` from among its prefix's entries, leaving out holders whose own key is gone.
    pub fn read(key: &str, limit: usize, entries: &[KvEntry]) -> Result<Self, LockError> {
        let Some(entry) = entries.iter().find(|entry| entry.key == key) else {
            return Ok(Self { limit, ..Self::default() });
        };
        let other_use = || LockError::OtherUse("semaphore", key.to_owned());
        if entry.flags != SEMAPHORE_FLAGS {
            return Err(other_use());
        }
        let mut slots = match &*entry.value.0 {
            [] => Self { limit, ..Self::default() },
            value => json::from_slice(value, Unknown::Ignore).map_err(|_| other_use())?,
        };
        if slots.limit != limit {
            return Err(LockError::OtherLimit { stored: slots.limit, asked: limit });
        }
        let alive: BTreeSet<_> = entries.iter().map(|entry| &entry.session).collect();
        slots.holders.retain(|session, _| alive.contains(session));
        Ok(Self { index: entry.modify_index, ..slots })
    }

    /// Gives the session a place, if one is free.
    pub fn admit(&mut self, session: &str) -> bool {
        if self.holders.len() < self.limit {
            self.holders.insert(session.to_owned(), true);
        }
        self.has(session)
    }

    pub fn has(&self, session: &str) -> bool {
        self.holders.contains_key(session)
    }

    pub fn is_empty(&self) -> bool {
        self.holders.is_empty()
    }

    pub fn encode(&self) -> Bytes {
        serde_json::to_vec(self).expect("slots are plain data").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix(alive: &[&str]) -> Vec<KvEntry> {
        let lock = KvEntry {
            key: "p/.lock".into(),
            flags: 16_210_313_421_097_356_768,
            value: r#"{"Limit":2,"Holders":{"a":true,"b":true}}"#.into(),
            modify_index: 7,
            ..KvEntry::default()
        };
        let contender = |id: &&str| KvEntry { session: id.to_string(), ..KvEntry::default() };
        alive.iter().map(contender).chain([lock]).collect()
    }

    #[test]
    fn a_full_semaphore_admits_nobody() {
        assert!(!Slots::read("p/.lock", 2, &prefix(&["a", "b", "c"])).unwrap().admit("c"));
    }

    #[test]
    fn a_dead_holder_gives_way() {
        let mut slots = Slots::read("p/.lock", 2, &prefix(&["a", "c"])).unwrap();
        assert!(slots.admit("c"));
        assert_eq!(slots.encode(), r#"{"Limit":2,"Holders":{"a":true,"c":true}}"#);
        assert_eq!(slots.index, 7);
    }

    #[test]
    fn contenders_must_agree_on_the_limit() {
        let error = Slots::read("p/.lock", 3, &prefix(&[])).unwrap_err();
        assert!(matches!(error, LockError::OtherLimit { stored: 2, asked: 3 }));
    }
}
