//! Writes, consistent reads and check-and-set on one key.
//!
//! No value is written twice, so a value stands for the `ModifyIndex` that it was read with, and a
//! retried write that is applied twice shows as a value that came back.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use porcupine_rs::Model;
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;

use super::api::Api;
use super::history::{History, KeyModel};

static NEXT_VALUE: AtomicU64 = AtomicU64::new(1);

#[derive(Clone, Debug)]
pub struct Register;

/// `None` is an absent key, or an unknown result.
#[derive(Clone, Debug)]
pub enum Op {
    Read(Option<u64>),
    Write(u64),
    Cas { old: Option<u64>, new: u64, swapped: Option<bool> },
}

impl Model for Register {
    type State = Option<u64>;
    type Op = Op;
    type Metadata = String;

    fn init() -> Self::State {
        None
    }

    fn step(&value: &Self::State, op: &Op) -> (bool, Self::State) {
        match *op {
            Op::Read(read) => (read == value, value),
            Op::Write(new) => (true, Some(new)),
            Op::Cas { old, new, swapped } if old == value => (swapped != Some(false), Some(new)),
            Op::Cas { swapped, .. } => (swapped != Some(true), value),
        }
    }
}

impl KeyModel for Register {
    const NAME: &str = "register";
    const KINDS: &[&str] = &["reads", "writes", "swaps", "refused swaps"];

    fn kind(op: &Op) -> &'static str {
        match op {
            Op::Read(_) => "reads",
            Op::Write(_) => "writes",
            Op::Cas { swapped: Some(true), .. } => "swaps",
            Op::Cas { .. } => "refused swaps",
        }
    }

    fn read(entry: &Value) -> Result<Op> {
        value_of(entry).map(Op::Read)
    }
}

/// The number is kept in the entry's flags, where it needs no decoding.
fn value_of(entry: &Value) -> Result<Option<u64>> {
    (!entry.is_null()).then(|| entry["Flags"].as_u64().context("no Flags")).transpose()
}

#[derive(Default)]
pub struct Worker {
    /// The key and the entry that it read last.
    seen: (String, Value),
}

impl Worker {
    pub fn step(&mut self, history: &History<Register>, api: &Api, rng: &mut StdRng) -> Result<()> {
        let key = history.key();
        let new = NEXT_VALUE.fetch_add(1, Ordering::Relaxed);
        let path = format!("/v1/kv/{key}?flags={new}");
        let roll = rng.random_range(0..4);
        if roll == 0 {
            return history.write(api, &key, &path, "", |_| Op::Write(new)).map(drop);
        }
        // Half of the swaps follow a read at once, and half rely on an older one.
        if roll == 1 || rng.random() {
            let Some(entry) = history.read(api, &key)? else { return Ok(()) };
            self.seen = (key.clone(), entry);
        }
        if roll > 1 {
            let entry = if self.seen.0 == key { &self.seen.1 } else { &Value::Null };
            let path = format!("{path}&cas={}", entry["ModifyIndex"].as_u64().unwrap_or(0));
            let old = value_of(entry)?;
            history.write(api, &key, &path, "", |swapped| Op::Cas { old, new, swapped })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::history::tests::is_linearizable;
    use super::Op::*;
    use super::*;

    /// `ops` overlap each other, after a write of 1, and are followed by `reads` one at a time.
    fn check(ops: &[(Option<i64>, Op)], reads: &[u64]) -> bool {
        let mut history = vec![(0, Some(1), Write(1))];
        history.extend(ops.iter().map(|(returned, op)| (2, *returned, op.clone())));
        let times = (10..).step_by(2);
        history.extend(times.zip(reads).map(|(at, &read)| (at, Some(at + 1), Read(Some(read)))));
        is_linearizable::<Register>(&history)
    }

    fn swap(old: u64, new: u64, swapped: Option<bool>) -> (Option<i64>, Op) {
        (swapped.map(|_| 3), Cas { old: Some(old), new, swapped })
    }

    #[test]
    fn a_stale_read_or_a_lost_write_fails() {
        assert!(check(&[(Some(3), Write(2)), (Some(3), Read(Some(1)))], &[2]));
        assert!(!check(&[(Some(3), Write(2))], &[1]));
        assert!(!check(&[(Some(3), Read(None))], &[]));
    }

    #[test]
    fn exactly_one_of_two_swaps_wins() {
        assert!(check(&[swap(1, 2, Some(true)), swap(1, 3, Some(false))], &[2]));
        assert!(!check(&[swap(1, 2, Some(true)), swap(1, 3, Some(true))], &[]));
        assert!(!check(&[swap(1, 2, Some(false)), swap(1, 3, Some(false))], &[]));
    }

    #[test]
    fn an_unknown_write_happens_late_or_never_but_not_twice() {
        assert!(check(&[(None, Write(2))], &[1, 1]));
        assert!(check(&[(None, Write(2))], &[1, 2]));
        assert!(!check(&[(None, Write(2)), (None, Write(3))], &[2, 3, 2]));
        assert!(check(&[swap(1, 2, None)], &[1, 2]));
        assert!(!check(&[swap(7, 2, None)], &[2]));
    }
}
