//! `/v1/kv`: the key/value store.

use bytes::Bytes;
use tribune_model::{Index, KvEntry};

use crate::{Client, Error};

/// What must hold for a write to happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition<'a> {
    Always,
    /// The key's `ModifyIndex` is this; zero for a key that must not exist.
    Unchanged(Index),
    /// This session can take the key's lock.
    Acquire(&'a str),
    /// This session holds the key's lock, and gives it up.
    Release(&'a str),
}

impl Client {
    pub async fn kv_get(&self, key: &str) -> Result<Option<KvEntry>, Error> {
        let found = self.get(format!("kv/{key}")).optional::<Vec<KvEntry>>().await?;
        Ok(found.value.and_then(|mut entries| entries.pop()))
    }

    pub async fn kv_list(&self, prefix: &str) -> Result<Vec<KvEntry>, Error> {
        let found = self.get(format!("kv/{prefix}")).flag("recurse", true).optional().await?;
        Ok(found.value.unwrap_or_default())
    }

    /// The keys under `prefix`, each cut short after its next `separator`, if that is not empty.
    pub async fn kv_keys(&self, prefix: &str, separator: &str) -> Result<Vec<String>, Error> {
        let request = self.get(format!("kv/{prefix}")).flag("keys", true);
        Ok(request.params("separator", [separator]).optional().await?.value.unwrap_or_default())
    }

    /// Returns whether the condition held.
    pub async fn kv_put(
        &self,
        key: &str,
        value: Bytes,
        flags: u64,
        condition: Condition<'_>,
    ) -> Result<bool, Error> {
        check_key(key)?;
        let request = self.put(format!("kv/{key}")).params("flags", (flags != 0).then_some(flags));
        let request = match condition {
            Condition::Always => request,
            Condition::Unchanged(index) => request.param("cas", index),
            Condition::Acquire(session) => request.param("acquire", session),
            Condition::Release(session) => request.param("release", session),
        };
        request.body(value).json().await
    }

    /// Returns whether the key's `ModifyIndex` was the one given, if one was.
    pub async fn kv_delete(&self, key: &str, if_index: Option<Index>) -> Result<bool, Error> {
        self.delete(format!("kv/{key}")).params("cas", if_index).json().await
    }

    pub async fn kv_delete_tree(&self, prefix: &str) -> Result<(), Error> {
        self.delete(format!("kv/{prefix}")).flag("recurse", true).send().await
    }
}

/// Refuses a key that cannot be written.
pub fn check_key(key: &str) -> Result<(), Error> {
    if key.is_empty() {
        Err(Error::Invalid("Invalid key. Key must not be empty".into()))
    } else if key.starts_with('/') {
        Err(Error::Invalid(format!("Invalid key. Key must not begin with a '/': {key}")))
    } else if key.contains("//") || key.split('/').any(|part| matches!(part, "." | "..")) {
        // An agent redirects such a path to another key.
        Err(Error::Invalid(format!("Invalid key. Key must not have an empty, . or .. part: {key}")))
    } else {
        Ok(())
    }
}
