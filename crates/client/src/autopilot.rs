//! `/v1/operator/autopilot`

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tribune_gostyle::GoDuration;
use tribune_model::{AutopilotConfig, ClusterHealth};

use crate::{Client, Error};

/// With Consul Enterprise's fields, which a change to the others must not erase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AutopilotSettings {
    #[serde(flatten)]
    pub config: AutopilotConfig,
    pub redundancy_zone_tag: String,
    pub disable_upgrade_migration: bool,
    pub upgrade_version_tag: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AutopilotState {
    pub healthy: bool,
    pub failure_tolerance: usize,
    pub optimistic_failure_tolerance: usize,
    /// By ID.
    pub servers: BTreeMap<String, AutopilotServer>,
    pub leader: String,
    pub voters: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AutopilotServer {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub address: String,
    pub node_status: String,
    pub version: String,
    pub last_contact: GoDuration,
    pub last_term: u64,
    pub last_index: u64,
    pub healthy: bool,
    pub stable_since: String,
    pub read_replica: bool,
    pub status: String,
    pub meta: BTreeMap<String, String>,
    pub node_type: String,
}

impl Client {
    pub async fn autopilot_settings(&self) -> Result<AutopilotSettings, Error> {
        self.get("operator/autopilot/configuration").json().await
    }

    /// False if the configuration has changed since these settings were read.
    pub async fn set_autopilot(&self, settings: &AutopilotSettings) -> Result<bool, Error> {
        let body = serde_json::to_vec(settings).expect("settings are plain data");
        let request = self.put("operator/autopilot/configuration");
        request.param("cas", settings.config.modify_index).body(body).json().await
    }

    pub async fn autopilot_health(&self) -> Result<ClusterHealth, Error> {
        self.get("operator/autopilot/health").report().await
    }

    pub async fn autopilot_state(&self) -> Result<AutopilotState, Error> {
        self.get("operator/autopilot/state").json().await
    }
}
