//! The other agents of the datacenter, reached by gossip and so with or without a leader.

use async_trait::async_trait;
use tribune_model::{Keyring, Member, Result, UserEvent};

#[async_trait]
pub trait Peers: Send + Sync {
    /// In order of name, this agent among them.
    fn members(&self) -> Vec<Member>;
    /// `host` is a name or an address, with or without a port.
    async fn join(&self, host: &str) -> Result<()>;
    /// Marks a failed member as having left or, with `prune`, forgets it.
    fn force_leave(&self, name: &str, prune: bool) -> Result<()>;
    /// Sends the event to every agent, and returns it with its ID.
    fn fire(&self, event: UserEvent) -> Result<UserEvent>;
    /// Fails, naming the members, unless every live one did as asked.
    async fn keyring(&self, operation: KeyOperation) -> Result<Keyring>;
}

/// Keys are in base64.
pub enum KeyOperation {
    List,
    Install(String),
    Use(String),
    Remove(String),
}
