//! What workers asked and were told, and whether one copy of the data could have told them so.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use porcupine_rs::{CheckResult, Model, Operation};
use serde_json::Value;

use super::api::{Api, Outcome, wait_until};
use super::network::Host;

/// Keys are checked one by one, and workers move to a new key when this much has been spent on
/// one. The search doubles with each unknown outcome, so those cost more.
const KEY_BUDGET: usize = 300;
const UNKNOWN_COST: usize = 60;
/// A run with fewer of any kind of result proves too little.
const ENOUGH: usize = 20;
const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);
/// When an operation of unknown outcome returns. It may come after all others, which is the same
/// as having had no effect.
const NEVER: i64 = i64::MAX;

/// How one key behaves. An operation's metadata is the agent that it went through.
pub trait KeyModel: Model<Metadata = String> {
    const NAME: &str;
    /// Every [`KeyModel::kind`] that a run must see.
    const KINDS: &[&str];

    fn kind(op: &Self::Op) -> &'static str;

    /// The read that found this entry, which is `null` for an absent key.
    fn read(entry: &Value) -> Result<Self::Op>;
}

pub struct History<M: KeyModel> {
    start: Instant,
    log: Mutex<Log<M>>,
}

struct Log<M: KeyModel> {
    spent: usize,
    keys: BTreeMap<String, Vec<Operation<M>>>,
}

impl<M: KeyModel> Default for History<M> {
    fn default() -> Self {
        Self { start: Instant::now(), log: Mutex::new(Log { spent: 0, keys: BTreeMap::new() }) }
    }
}

impl<M: KeyModel> History<M> {
    /// The key for which all workers now contend.
    pub fn key(&self) -> String {
        format!("{}-{}", M::NAME, self.log().spent / KEY_BUDGET)
    }

    /// Records a consistent read, and returns the entry. One that failed says nothing.
    pub fn read(&self, api: &Api, key: &str) -> Result<Option<Value>> {
        let called = self.now();
        let Outcome::Answered(body) = api.get(&format!("/v1/kv/{key}?consistent"))? else {
            return Ok(None);
        };
        let returned = self.now();
        let entry = match body.as_str() {
            "" => Value::Null,
            _ => serde_json::from_str::<[Value; 1]>(&body).map(|[entry]| entry)?,
        };
        let op = M::read(&entry).with_context(|| format!("{} gave {entry}", api.host))?;
        self.record(api, key, called, returned, op);
        Ok(Some(entry))
    }

    /// Records a write that is answered with `true` or `false`. `op` gets `None` if unknown.
    pub fn write(
        &self,
        api: &Api,
        key: &str,
        path: &str,
        body: &str,
        op: impl FnOnce(Option<bool>) -> M::Op,
    ) -> Result<Option<bool>> {
        let called = self.now();
        let (result, returned) = match api.put(path, body)? {
            Outcome::Answered(body) => (Some(serde_json::from_str(&body)?), self.now()),
            Outcome::Unknown => (None, NEVER),
            Outcome::Unsent => return Ok(None),
        };
        self.record(api, key, called, returned, op(result));
        Ok(result)
    }

    fn record(&self, api: &Api, key: &str, call_time: i64, return_time: i64, op: M::Op) {
        let metadata = Some(api.host.to_string());
        let operation = Operation { client_id: None, call_time, return_time, op, metadata };
        let mut log = self.log();
        log.spent += if return_time == NEVER { UNKNOWN_COST } else { 1 };
        log.keys.entry(key.to_owned()).or_default().push(operation);
    }

    /// How many operations have been answered.
    pub fn answered(&self) -> usize {
        self.log().keys.values().flatten().filter(|op| op.return_time != NEVER).count()
    }

    /// Reads every key once more, so that a write lost after the workers moved on shows too.
    pub fn read_all(&self, api: &Api) -> Result<()> {
        let keys: Vec<_> = self.log().keys.keys().cloned().collect();
        keys.iter().try_for_each(|key| {
            wait_until(&format!("a last read of {key}"), || Ok(self.read(api, key)?.is_some()))
        })
    }

    /// A key that fails leaves its history in `directory`.
    pub fn check(&self, directory: &Path) -> Result<String> {
        let log = self.log();
        for (key, operations) in &log.keys {
            let verdict = match porcupine_rs::check_operations_timeout(operations, SEARCH_TIMEOUT) {
                CheckResult::Ok => continue,
                CheckResult::Illegal => "is not linearizable",
                CheckResult::Unknown => "could not be checked in time",
            };
            let lines: Vec<_> = operations.iter().map(|op| line(op)).collect();
            fs::write(directory.join(format!("{key}.history")), lines.concat())?;
            bail!("{key}.history {verdict}");
        }
        let all = || log.keys.values().flatten();
        let answered = || all().filter(|operation| operation.return_time != NEVER);
        let mut summary = format!("{} keys are linearizable:", log.keys.len());
        for &kind in M::KINDS {
            let count = answered().filter(|operation| M::kind(&operation.op) == kind).count();
            ensure!(count >= ENOUGH, "too few operations to mean anything: {count} {kind}");
            summary += &format!(" {count} {kind},");
        }
        for host in Host::all().map(|host| host.to_string()) {
            let count = answered().filter(|op| op.metadata.as_ref() == Some(&host)).count();
            ensure!(count >= ENOUGH, "too few operations to mean anything: {count} through {host}");
        }
        Ok(format!("{summary} {} unknown", all().count() - answered().count()))
    }

    fn now(&self) -> i64 {
        i64::try_from(self.start.elapsed().as_nanos()).unwrap_or(NEVER)
    }

    fn log(&self) -> MutexGuard<'_, Log<M>> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn line<M: KeyModel>(operation: &Operation<M>) -> String {
    let seconds = |time| match time {
        NEVER => "?".to_owned(),
        _ => format!("{:.6}", time as f64 / 1e9),
    };
    let (called, returned) = (seconds(operation.call_time), seconds(operation.return_time));
    let agent = operation.metadata.as_deref().unwrap_or_default();
    format!("{called:>11} {returned:>11} {agent} {:?}\n", operation.op)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Puts operations, each with when it was called and when it returned, through the suite's own
    /// check. So short a history fails either way, and the reason gives the verdict.
    pub fn is_linearizable<M: KeyModel>(operations: &[(i64, Option<i64>, M::Op)]) -> bool {
        let (history, api) = (History::<M>::default(), Host::SERVERS[0].api());
        for (called, returned, op) in operations {
            history.record(&api, "k", *called, returned.unwrap_or(NEVER), op.clone());
        }
        let directory = tempfile::tempdir().unwrap();
        let reason = history.check(directory.path()).unwrap_err().to_string();
        if reason.starts_with("too few operations") {
            return true;
        }
        assert_eq!(reason, "k.history is not linearizable");
        let kept = fs::read_to_string(directory.path().join("k.history")).unwrap();
        assert_eq!(kept.lines().count(), operations.len());
        false
    }
}
