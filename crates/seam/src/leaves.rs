//! Services' certificates. Their keys are made on the agent, and never reach a server.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tribune_model::{Index, Leaf, Result, Subject};

use crate::Token;

#[async_trait]
pub trait Leaves: Send + Sync {
    /// The present certificate, renewed first if it is due. If that is the one whose
    /// `modify_index` is `seen`, it waits up to `wait` for the next.
    ///
    /// Servers check the token when they sign. The caller must check that it is still good.
    async fn leaf(
        &self,
        token: &Token,
        subject: &Subject,
        seen: Index,
        wait: Duration,
    ) -> Result<Arc<Leaf>>;
}
