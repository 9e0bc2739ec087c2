//! Access control on any agent: its own tokens, and the decisions for its own endpoints.
//!
//! Whatever goes through [`crate::Cluster`] is decided by the servers instead.

use std::sync::Arc;

use async_trait::async_trait;
use tribune_model::{DefaultPolicy, Principal, Result, Secret};

use crate::Token;

#[async_trait]
pub trait Guard: Send + Sync {
    /// `None` if this agent has ACLs off.
    fn default_policy(&self) -> Option<DefaultPolicy>;

    /// The token for this purpose, or else the one that stands in for it.
    fn token(&self, purpose: AgentToken) -> Token;

    /// An empty secret unsets it.
    async fn set_token(&self, purpose: AgentToken, secret: Secret) -> Result<()>;

    /// `None` if this agent has ACLs off. An unknown or expired token is an error.
    async fn identify(&self, token: &Token) -> Result<Option<Arc<Principal>>>;

    /// Resolves once `identify` may no longer give `known`, for requests that stay open.
    async fn outdated(&self, token: &Token, known: &Arc<Principal>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentToken {
    /// For requests that have none, and for any of the next three that is unset.
    Default,
    /// For the agent's own node, and for removing services from the catalog.
    Agent,
    Dns,
    /// For services and checks in config files that name none.
    ConfigFileRegistration,
    /// Accepted by this agent's own endpoints even when no server answers.
    Recovery,
}
