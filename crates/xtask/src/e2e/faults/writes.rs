//! Keys that are written once, all of which every server must hold at the end.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::api::{Api, Outcome, wait_for, wait_until};
use super::network::Host;

/// A run with fewer proves too little.
const ENOUGH: usize = 200;

#[derive(Default)]
pub struct Writes {
    next: AtomicU64,
    acknowledged: Mutex<BTreeSet<String>>,
}

impl Writes {
    pub fn step(&self, api: &Api) -> Result<()> {
        let key = format!("once/{}", self.next.fetch_add(1, Ordering::Relaxed));
        if api.put(&format!("/v1/kv/{key}"), &key)?.json() == Some(Value::Bool(true)) {
            self.acknowledged().insert(key);
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.acknowledged().len()
    }

    pub fn check(&self) -> Result<String> {
        let acknowledged = self.acknowledged();
        let stored = wait_for("the list of keys", || keys(Host::CLIENTS[0], "consistent"))?;
        let summary = judge(&acknowledged, &stored)?;
        for server in Host::SERVERS {
            wait_until(&format!("{server}'s own copy to hold them all"), || {
                Ok(keys(server, "stale")?.is_some_and(|copy| copy.is_superset(&acknowledged)))
            })?;
        }
        Ok(summary)
    }

    fn acknowledged(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.acknowledged.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn keys(host: Host, mode: &str) -> Result<Option<BTreeSet<String>>> {
    match host.api().get(&format!("/v1/kv/once/?keys&{mode}"))? {
        Outcome::Answered(body) if body.is_empty() => Ok(Some(BTreeSet::new())),
        Outcome::Answered(body) => serde_json::from_str(&body).context("a list of keys"),
        Outcome::Unsent | Outcome::Unknown => Ok(None),
    }
}

fn judge(acknowledged: &BTreeSet<String>, stored: &BTreeSet<String>) -> Result<String> {
    let lost: Vec<_> = acknowledged.difference(stored).collect();
    let count = acknowledged.len();
    ensure!(lost.is_empty(), "{} of {count} are lost, such as {}", lost.len(), lost[0]);
    ensure!(count >= ENOUGH, "too few to mean anything: {count}");
    Ok(format!("every server holds all {count}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lost_write_or_too_few_fail() {
        let judge = |acknowledged: u32, stored: u32| {
            let keys = |count| (0..count).map(|n: u32| n.to_string()).collect();
            super::judge(&keys(acknowledged), &keys(stored)).map_err(|error| error.to_string())
        };
        assert_eq!(judge(300, 301).unwrap(), "every server holds all 300");
        assert_eq!(judge(300, 299).unwrap_err(), "1 of 300 are lost, such as 299");
        assert_eq!(judge(3, 3).unwrap_err(), "too few to mean anything: 3");
    }
}
