//! The gossip pool: who is in it, how far apart they are, and the keys that they share.

use serde_json::json;
use tribune_model::{Keyring, NodeCoordinate};

use crate::{Client, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyChange {
    Install,
    Use,
    Remove,
}

impl Client {
    pub async fn join(&self, address: &str, wan: bool) -> Result<(), Error> {
        self.put(format!("agent/join/{address}")).params("wan", wan.then_some(1)).send().await
    }

    pub async fn force_leave(&self, node: &str, prune: bool, wan: bool) -> Result<(), Error> {
        let request = self.put(format!("agent/force-leave/{node}"));
        request.params("prune", prune.then_some(1)).params("wan", wan.then_some(1)).send().await
    }

    pub async fn coordinates(&self) -> Result<Vec<NodeCoordinate>, Error> {
        self.get("coordinate/nodes").json().await
    }

    /// One keyring for each gossip pool.
    pub async fn keyrings(
        &self,
        relay_factor: u8,
        local_only: bool,
    ) -> Result<Vec<Keyring>, Error> {
        let request = self.get("operator/keyring").param("relay-factor", relay_factor);
        request.params("local-only", local_only.then_some(true)).json().await
    }

    pub async fn change_key(
        &self,
        change: KeyChange,
        key: &str,
        relay_factor: u8,
    ) -> Result<(), Error> {
        let request = match change {
            KeyChange::Install => self.post("operator/keyring"),
            KeyChange::Use => self.put("operator/keyring"),
            KeyChange::Remove => self.delete("operator/keyring"),
        };
        let body = json!({"Key": key}).to_string();
        request.param("relay-factor", relay_factor).body(body).send().await
    }
}
