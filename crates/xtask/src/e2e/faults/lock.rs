//! Sessions that contend for the lock on one key.
//!
//! They have no TTL, health check or lock delay, so only a recorded operation can free the lock.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use porcupine_rs::Model;
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::api::{Api, wait_until};
use super::history::{History, KeyModel};

/// The sessions' node. No agent runs there, so no fault removes it.
const NODE: &str = "locks";

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Lock {
    holder: Option<Session>,
    destroyed: BTreeSet<Session>,
}

/// A session's ID, as a number.
type Session = u128;

/// A result of `None` is unknown.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Holder(Option<Session>),
    Acquire(Session, Option<bool>),
    Release(Session, Option<bool>),
    Destroy(Session),
}

impl Model for Lock {
    type State = Self;
    type Op = Op;
    type Metadata = String;

    fn init() -> Self {
        Self::default()
    }

    fn step(lock: &Self, op: &Op) -> (bool, Self) {
        let mut next = lock.clone();
        let is_possible = match *op {
            Op::Holder(holder) => holder == lock.holder,
            Op::Acquire(session, result) => {
                let is_free = lock.holder.is_none_or(|holder| holder == session);
                let granted = is_free && !lock.destroyed.contains(&session);
                next.holder = if granted { Some(session) } else { lock.holder };
                result.is_none_or(|result| result == granted)
            }
            Op::Release(session, result) => {
                let released = next.holder.take_if(|holder| *holder == session).is_some();
                result.is_none_or(|result| result == released)
            }
            Op::Destroy(session) => {
                next.holder.take_if(|holder| *holder == session);
                next.destroyed.insert(session);
                true
            }
        };
        (is_possible, next)
    }
}

impl KeyModel for Lock {
    const NAME: &str = "lock";
    const KINDS: &[&str] = &["reads", "acquired", "refused", "released", "sessions destroyed"];

    fn kind(op: &Op) -> &'static str {
        match op {
            Op::Holder(_) => "reads",
            Op::Acquire(_, Some(true)) => "acquired",
            Op::Release(_, Some(true)) => "released",
            Op::Acquire(..) | Op::Release(..) => "refused",
            Op::Destroy(_) => "sessions destroyed",
        }
    }

    fn read(entry: &Value) -> Result<Op> {
        entry["Session"].as_str().map(number).transpose().map(Op::Holder)
    }
}

fn number(id: &str) -> Result<Session> {
    Session::from_str_radix(&id.replace('-', ""), 16).with_context(|| format!("a session {id:?}"))
}

pub fn register_node(api: &Api) -> Result<()> {
    let node = json!({"Node": NODE, "Address": "127.0.0.1"}).to_string();
    wait_until("the sessions' node", || {
        Ok(api.put("/v1/catalog/register", &node)?.json().is_some())
    })
}

#[derive(Default)]
pub struct Worker {
    /// A session serves one key, so that destroying it belongs to one history.
    key: String,
    session: Option<String>,
    may_hold: bool,
}

impl Worker {
    pub fn step(&mut self, history: &History<Lock>, api: &Api, rng: &mut StdRng) -> Result<()> {
        let key = history.key();
        if rng.random_ratio(1, 4) {
            return history.read(api, &key).map(drop);
        }
        let Some(id) = self.session.as_ref().filter(|_| self.key == key) else {
            *self = Self { key, session: create_session(api)?, may_hold: false };
            return Ok(());
        };
        let session = number(id)?;
        if self.may_hold && rng.random_ratio(1, 3) {
            let path = format!("/v1/session/destroy/{id}");
            if history.write(api, &key, &path, "", |_| Op::Destroy(session))?.is_some() {
                self.session = None;
            }
        } else if self.may_hold || rng.random_ratio(1, 8) {
            let path = format!("/v1/kv/{key}?release={id}");
            let result = history.write(api, &key, &path, "", |ok| Op::Release(session, ok))?;
            self.may_hold &= result.is_none();
        } else {
            let path = format!("/v1/kv/{key}?acquire={id}");
            let result = history.write(api, &key, &path, "", |ok| Op::Acquire(session, ok))?;
            self.may_hold = result != Some(false);
        }
        Ok(())
    }
}

fn create_session(api: &Api) -> Result<Option<String>> {
    let session = json!({"Node": NODE, "Checks": [], "NodeChecks": [], "LockDelay": "0s"});
    let created = api.put("/v1/session/create", &session.to_string())?.json().unwrap_or_default();
    Ok(created["ID"].as_str().map(str::to_owned))
}

#[cfg(test)]
mod tests {
    use super::super::history::tests::is_linearizable;
    use super::Op::*;
    use super::*;

    const YES: Option<bool> = Some(true);
    const NO: Option<bool> = Some(false);

    /// Each is called after the one before has returned, or has been given up on.
    fn check(ops: &[Op]) -> bool {
        let timed = (0..).step_by(2).zip(ops).map(|(at, &op)| {
            let is_unknown = matches!(op, Acquire(_, None) | Release(_, None));
            (at, (!is_unknown).then_some(at + 1), op)
        });
        is_linearizable::<Lock>(&timed.collect::<Vec<_>>())
    }

    #[test]
    fn two_holders_fail() {
        assert!(check(&[Acquire(1, YES), Acquire(2, NO), Release(1, YES), Acquire(2, YES)]));
        assert!(check(&[Acquire(1, YES), Destroy(1), Acquire(2, YES), Holder(Some(2))]));
        assert!(!check(&[Acquire(1, YES), Acquire(2, YES)]));
        assert!(!check(&[Acquire(1, YES), Release(2, YES)]));
        assert!(!check(&[Acquire(1, YES), Destroy(3), Acquire(2, YES)]));
    }

    #[test]
    fn a_lock_that_is_lost_or_stuck_fails() {
        assert!(!check(&[Acquire(1, YES), Holder(None)]));
        assert!(!check(&[Acquire(1, YES), Release(1, NO)]));
        assert!(!check(&[Acquire(1, YES), Destroy(1), Acquire(2, NO)]));
    }

    #[test]
    fn an_unknown_acquire_happens_late_or_never_but_not_twice() {
        assert!(check(&[Acquire(1, None), Acquire(2, YES)]));
        assert!(check(&[Acquire(1, None), Release(1, NO), Holder(Some(1))]));
        assert!(!check(&[Acquire(1, None), Release(1, YES), Holder(Some(1))]));
        assert!(!check(&[Acquire(1, None), Destroy(1), Holder(Some(1))]));
    }
}
