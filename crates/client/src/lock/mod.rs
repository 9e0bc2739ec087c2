//! Locks and semaphores, in the keys and flags that Consul's clients use, so that all can contend.
//!
//! A lock is the key `<prefix>/.lock`, acquired by a session. In a semaphore that key lists the
//! holders and is changed by compare-and-set; each contender shows that it lives by acquiring
//! `<prefix>/<session>`.

mod slots;

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tribune_model::{KvEntry, SessionBehavior};

use self::slots::Slots;
use crate::{Block, Client, Condition, Error, Indexed};

const LOCK_FLAGS: u64 = 0x2ddc_cbc0_58a5_0c18;
const SEMAPHORE_FLAGS: u64 = 0xe0f6_9a2b_aa41_4de0;
const SESSION_TTL: Duration = Duration::from_secs(15);
const WAIT: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error(transparent)]
    Client(#[from] Error),
    #[error(
        "Existing key does not match {0} use: {1} is used for something else; \
         give every contender the same limit, or choose another prefix"
    )]
    OtherUse(&'static str, String),
    #[error(
        "semaphore limit conflict (lock: {stored}, local: {asked}): \
         give every contender the same limit"
    )]
    OtherLimit { stored: usize, asked: usize },
    #[error("its session was destroyed or has expired")]
    SessionEnded,
    #[error("its session could not be renewed for {SESSION_TTL:?}")]
    SessionStale,
    #[error("its key was deleted, released or taken over")]
    Taken,
}

/// One contender for a lock, or for a place in a semaphore.
pub struct Lock {
    client: Client,
    prefix: String,
    key: String,
    limit: usize,
    session: String,
}

enum Attempt {
    Held,
    /// Nothing is to be had until the keys change.
    Full,
    /// Another contender was quicker, or a lock delay is running, whose end wakes nobody.
    Refused,
}

impl Lock {
    /// Creates the contender's session. Poll `keep_alive` from now on, and end with `release`.
    pub async fn open(
        client: Client,
        prefix: &str,
        limit: usize,
        name: &str,
    ) -> Result<Self, Error> {
        let behavior = if limit == 1 { SessionBehavior::Release } else { SessionBehavior::Delete };
        let session = client.create_session(name, SESSION_TTL, behavior).await?;
        let segments = prefix.split('/').filter(|segment| !matches!(*segment, "" | "."));
        let prefix: String = segments.flat_map(|segment| [segment, "/"]).collect();
        let key = format!("{prefix}.lock");
        Ok(Self { client: client.with_stale(false), prefix, key, limit, session })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Renews the session, and returns once it can no longer be counted on.
    pub async fn keep_alive(&self) -> LockError {
        let mut renewed = Instant::now();
        let mut pause = SESSION_TTL / 3;
        loop {
            sleep(pause).await;
            let asked = Instant::now();
            let expiry = renewed + SESSION_TTL;
            match timeout_at(expiry, self.client.renew_session(&self.session)).await {
                Ok(Ok(true)) => (renewed, pause) = (asked, SESSION_TTL / 3),
                Ok(Ok(false)) => return LockError::SessionEnded,
                Ok(Err(_)) if asked < expiry => pause = RETRY_PAUSE,
                Ok(Err(_)) | Err(_) => return LockError::SessionStale,
            }
        }
    }

    /// Returns whether the lock was had in time. However short that is, one attempt is made.
    pub async fn acquire(&self, timeout: Option<Duration>) -> Result<bool, LockError> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let capped = |time: Instant| deadline.map_or(time, |deadline| deadline.min(time));
        if self.is_semaphore() {
            let claim = Condition::Acquire(&self.session);
            if !self.client.kv_put(&self.own_key(), Bytes::new(), SEMAPHORE_FLAGS, claim).await? {
                return Err(LockError::SessionEnded);
            }
        }
        let mut seen = self.read(Block::default(), false).await?;
        loop {
            let attempt = self.attempt(&seen.value).await?;
            let now = Instant::now();
            let wait = match attempt {
                Attempt::Held => return Ok(true),
                _ if deadline.is_some_and(|deadline| deadline <= now) => return Ok(false),
                Attempt::Full => WAIT,
                Attempt::Refused => RETRY_PAUSE,
            };
            let until = capped(now + wait);
            if seen.index == 0 {
                sleep_until(until).await;
            }
            seen = self.read(Block { index: seen.index, wait: until - now }, false).await?;
        }
    }

    /// Returns when a held lock is lost, or cannot be checked after `retries` more tries.
    pub async fn lost(&self, retries: u32) -> LockError {
        let (mut index, mut failures) = (0, 0);
        loop {
            match self.read(Block { index, wait: WAIT }, true).await {
                Ok(seen) if self.holds(&seen.value) => (index, failures) = (seen.index, 0),
                Ok(_) => return LockError::Taken,
                Err(error) if error.is_transient() && failures < retries => {
                    (index, failures) = (0, failures + 1);
                    sleep(RETRY_PAUSE).await;
                }
                Err(error) => return error.into(),
            }
        }
    }

    /// Gives up whatever is held and ends the session. Returns whether `.lock` is gone too, which
    /// it is unless someone else holds it.
    pub async fn release(self) -> Result<bool, Error> {
        let released = if self.is_semaphore() { self.vacate().await } else { self.unlock().await };
        // Last, because destroying a session that holds a lock starts the lock delay.
        let destroyed = self.client.destroy_session(&self.session).await;
        released.and_then(|is_gone| destroyed.map(|()| is_gone))
    }

    async fn attempt(&self, entries: &[KvEntry]) -> Result<Attempt, LockError> {
        let entry = entries.iter().find(|entry| entry.key == self.key);
        let is_written = if self.is_semaphore() {
            if !entries.iter().any(|entry| entry.session == self.session) {
                return Err(LockError::Taken);
            }
            let mut slots = Slots::read(&self.key, self.limit, entries)?;
            if !slots.admit(&self.session) {
                return Ok(Attempt::Full);
            }
            self.store(&slots).await?
        } else if entry.is_some_and(|entry| entry.flags != LOCK_FLAGS) {
            return Err(LockError::OtherUse("lock", self.key.clone()));
        } else if entry.is_some_and(|entry| !entry.session.is_empty()) {
            return Ok(Attempt::Full);
        } else {
            let claim = Condition::Acquire(&self.session);
            self.client.kv_put(&self.key, Bytes::new(), LOCK_FLAGS, claim).await?
        };
        Ok(if is_written { Attempt::Held } else { Attempt::Refused })
    }

    fn holds(&self, entries: &[KvEntry]) -> bool {
        if self.is_semaphore() {
            Slots::read(&self.key, self.limit, entries).is_ok_and(|slots| slots.has(&self.session))
        } else {
            entries.iter().any(|entry| entry.session == self.session)
        }
    }

    async fn unlock(&self) -> Result<bool, Error> {
        let release = Condition::Release(&self.session);
        self.client.kv_put(&self.key, Bytes::new(), LOCK_FLAGS, release).await?;
        match self.client.kv_get(&self.key).await? {
            None => Ok(true),
            Some(entry) if entry.flags != LOCK_FLAGS || !entry.session.is_empty() => Ok(false),
            Some(entry) => self.client.kv_delete(&self.key, Some(entry.modify_index)).await,
        }
    }

    async fn vacate(&self) -> Result<bool, Error> {
        // Without its key this contender counts as dead, so its place is free from here on.
        self.client.kv_delete(&self.own_key(), None).await?;
        loop {
            let entries = self.read(Block::default(), false).await?.value;
            let Ok(slots) = Slots::read(&self.key, self.limit, &entries) else { return Ok(false) };
            if slots.index == 0 {
                return Ok(true);
            }
            let is_written = if slots.is_empty() {
                self.client.kv_delete(&self.key, Some(slots.index)).await?
            } else {
                self.store(&slots).await?
            };
            if is_written {
                return Ok(slots.is_empty());
            }
        }
    }

    async fn store(&self, slots: &Slots) -> Result<bool, Error> {
        let unchanged = Condition::Unchanged(slots.index);
        self.client.kv_put(&self.key, slots.encode(), SEMAPHORE_FLAGS, unchanged).await
    }

    async fn read(&self, block: Block, consistent: bool) -> Result<Indexed<Vec<KvEntry>>, Error> {
        let path = if self.is_semaphore() { &self.prefix } else { &self.key };
        let request = self.client.get(format!("kv/{path}")).flag("recurse", self.is_semaphore());
        let found = request.flag("consistent", consistent).block(block).optional().await?;
        Ok(found.map(Option::unwrap_or_default))
    }

    fn is_semaphore(&self) -> bool {
        self.limit > 1
    }

    fn own_key(&self) -> String {
        format!("{}{}", self.prefix, self.session)
    }
}
