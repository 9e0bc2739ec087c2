//! Follows one query, with blocking reads.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use tribune_client::{Block, Client, Error, Indexed, Request};
use tribune_model::{Index, WatchPlan, WatchTarget};

use crate::Change;
use crate::history::History;

const WAIT: Duration = Duration::from_secs(5 * 60);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// Keeps an answer that does not block from becoming a busy loop.
const IDLE_PAUSE: Duration = Duration::from_millis(100);

pub struct Watcher {
    client: Client,
    plan: WatchPlan,
    history: History,
    index: Index,
    hash: Option<String>,
    failures: u32,
    not_before: Instant,
}

impl Watcher {
    pub fn new(client: Client, plan: WatchPlan) -> Self {
        let client = client.with_token(plan.token.clone()).with_datacenter(plan.datacenter.clone());
        Self {
            client: client.with_stale(plan.stale),
            plan,
            history: History::default(),
            index: 0,
            hash: None,
            failures: 0,
            not_before: Instant::now(),
        }
    }

    /// The first result, and then each change. After an error, the next call backs off first.
    pub async fn next(&mut self) -> Result<Change, Error> {
        loop {
            sleep_until(self.not_before).await;
            let asked = Instant::now();
            let answer = match self.fetch().await {
                Ok(answer) => answer,
                Err(error) => {
                    // The agent may come back with another history, in which this index is ahead.
                    (self.index, self.hash) = (0, None);
                    self.failures = self.failures.saturating_add(1);
                    self.not_before = Instant::now() + self.backoff();
                    return Err(error);
                }
            };
            (self.index, self.hash, self.failures) = (answer.index, answer.hash.clone(), 0);
            match self.history.observe(&self.plan.target, answer) {
                Some(change) => return Ok(change),
                None => self.not_before = asked + IDLE_PAUSE,
            }
        }
    }

    /// How long `next` waits after the latest error.
    pub fn backoff(&self) -> Duration {
        let factor = 2u32.saturating_pow(self.failures.saturating_sub(1));
        FIRST_BACKOFF.saturating_mul(factor).min(MAX_BACKOFF)
    }

    /// The watch's `type`, as it is written.
    pub fn kind(&self) -> &'static str {
        match self.plan.target {
            WatchTarget::Key(_) => "key",
            WatchTarget::KeyPrefix(_) => "keyprefix",
            WatchTarget::Services => "services",
            WatchTarget::Nodes => "nodes",
            WatchTarget::Service { .. } => "service",
            WatchTarget::ServiceChecks(_) | WatchTarget::Checks(_) => "checks",
            WatchTarget::Event(_) => "event",
            WatchTarget::AgentService(_) => "agent_service",
            WatchTarget::Roots => "connect_roots",
            WatchTarget::Leaf(_) => "connect_leaf",
        }
    }

    async fn fetch(&self) -> Result<Indexed<Value>, Error> {
        let request = self.request().params("filter", &self.plan.filter);
        let request = match &self.hash {
            Some(hash) => request.param("hash", hash).wait(WAIT),
            None => request.block(Block { index: self.index, wait: WAIT }),
        };
        match self.plan.target {
            WatchTarget::Key(_) | WatchTarget::KeyPrefix(_) => {
                Ok(request.optional().await?.map(Option::unwrap_or_default))
            }
            _ => request.indexed().await,
        }
    }

    fn request(&self) -> Request<'_> {
        let client = &self.client;
        let kv = |key: &str| client.get(format!("kv/{}", key.strip_prefix('/').unwrap_or(key)));
        match &self.plan.target {
            WatchTarget::Key(key) => kv(key),
            WatchTarget::KeyPrefix(prefix) => kv(prefix).flag("recurse", true),
            WatchTarget::Services => client.get("catalog/services"),
            WatchTarget::Nodes => client.get("catalog/nodes"),
            WatchTarget::Service { name, tags, passing_only } => client
                .get(format!("health/service/{name}"))
                .params("tag", tags)
                .params("passing", passing_only.then_some(1)),
            WatchTarget::ServiceChecks(name) => client.get(format!("health/checks/{name}")),
            WatchTarget::Checks(None) => client.get("health/state/any"),
            WatchTarget::Checks(Some(status)) => client.get(format!("health/state/{status}")),
            WatchTarget::Event(name) => client.get("event/list").params("name", name),
            WatchTarget::Roots => client.get("agent/connect/ca/roots"),
            WatchTarget::Leaf(name) => client.get(format!("agent/connect/ca/leaf/{name}")),
            WatchTarget::AgentService(id) => client.get(format!("agent/service/{id}")),
        }
    }
}
