//! `/v1/operator`: Raft's membership, and usage.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tribune_model::{RaftConfiguration, ServerRef};

use crate::{Client, Error};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceUsage {
    pub nodes: usize,
    pub services: usize,
    pub service_instances: usize,
    /// By kind, such as `connect-proxy`.
    pub connect_service_instances: BTreeMap<String, usize>,
    pub billable_service_instances: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UsageReply {
    usage: BTreeMap<String, ServiceUsage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TransferReply {
    success: bool,
}

impl Client {
    pub async fn raft_configuration(&self) -> Result<RaftConfiguration, Error> {
        self.get("operator/raft/configuration").json().await
    }

    pub async fn remove_peer(&self, server: &ServerRef) -> Result<(), Error> {
        let (name, value) = match server {
            ServerRef::Id(id) => ("id", id),
            ServerRef::Address(address) => ("address", address),
        };
        self.delete("operator/raft/peer").param(name, value).send().await
    }

    /// Whether leadership moved: to the server with this ID, or else to any.
    pub async fn transfer_leader(&self, id: Option<&str>) -> Result<bool, Error> {
        let request = self.post("operator/raft/transfer-leader").params("id", id);
        Ok(request.json::<TransferReply>().await?.success)
    }

    /// By datacenter: only the one asked, unless `global`.
    pub async fn usage(&self, global: bool) -> Result<BTreeMap<String, ServiceUsage>, Error> {
        Ok(self.get("operator/usage").flag("global", global).json::<UsageReply>().await?.usage)
    }
}
