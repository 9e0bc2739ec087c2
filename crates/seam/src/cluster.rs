//! The datacenter's replicated state, as any agent sees it.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tribune_model::{Call, Index, Outcome, Query, Request, Response, Result};

use crate::Reply;

#[async_trait]
pub trait Cluster: Send + Sync {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply>;

    /// Waits until the answer differs from the one that `seen` was the index of, or for `wait`.
    async fn watch(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply>;

    /// Returns once the write is durable, and visible to reads.
    async fn write(&self, caller: &Caller, request: Request) -> Result<Outcome>;

    async fn call(&self, caller: &Caller, call: Call) -> Result<Response>;
}

/// Who is asking, of which datacenter, and how recent the answer must be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Caller {
    pub token: Token,
    /// `None` for the agent's own.
    pub datacenter: Option<String>,
    pub freshness: Freshness,
}

/// An ACL secret, or none. It does not print, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Token(pub Option<String>);

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.0.is_some() { "Token(hidden)" } else { "Token(none)" })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Freshness {
    /// From any server, even without a leader, unless it lags by more than the limit.
    Stale { limit: Option<Duration> },
    /// From the leader.
    #[default]
    Leader,
    /// Linearizable: from the leader, once a quorum has confirmed it.
    Consistent,
}
