//! The servers as an operator sees them: Raft's membership, autopilot, and usage.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribune_gostyle::GoDuration;

use crate::Index;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RaftConfiguration {
    pub servers: Vec<RaftServer>,
    pub index: Index,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RaftServer {
    #[serde(rename = "ID")]
    pub id: String,
    pub node: String,
    pub address: String,
    pub leader: bool,
    pub protocol_version: String,
    pub voter: bool,
    pub last_index: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServerRef {
    /// Its node ID.
    Id(String),
    /// `ip:port`, as Raft's configuration lists it.
    Address(String),
}

/// Whether a restore may leave out what tribune cannot carry from a snapshot of Consul's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Refused,
    Allowed,
}

/// Where a server saves snapshots of its own accord, how often, and how many it keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotSchedule {
    pub path: std::path::PathBuf,
    pub interval: Duration,
    pub retain: usize,
}

/// Where a server stands before a cluster is founded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub has_cluster: bool,
    /// The Raft IDs of the live servers that it knows, its own among them.
    pub servers: BTreeSet<u64>,
}

/// The defaults are Consul's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AutopilotConfig {
    pub cleanup_dead_servers: bool,
    pub last_contact_threshold: GoDuration,
    pub max_trailing_logs: u64,
    pub min_quorum: usize,
    pub server_stabilization_time: GoDuration,
    pub create_index: Index,
    pub modify_index: Index,
}

impl AutopilotConfig {
    /// Both indexes, until an operator first sets the configuration.
    pub const UNSET_INDEX: Index = 1;
}

impl Default for AutopilotConfig {
    fn default() -> Self {
        Self {
            cleanup_dead_servers: true,
            last_contact_threshold: GoDuration(Duration::from_millis(200)),
            max_trailing_logs: 250,
            min_quorum: 0,
            server_stabilization_time: GoDuration(Duration::from_secs(10)),
            create_index: Self::UNSET_INDEX,
            modify_index: Self::UNSET_INDEX,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ClusterHealth {
    /// Whether every server is.
    pub healthy: bool,
    /// How many more voters can be lost before the quorum is.
    pub failure_tolerance: usize,
    pub servers: Vec<ServerHealth>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServerHealth {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub address: String,
    /// `alive`, `leaving`, `left`, `failed`, or `none` for a server that gossip does not know.
    pub serf_status: String,
    pub version: String,
    pub leader: bool,
    pub last_contact: GoDuration,
    pub last_term: u64,
    pub last_index: u64,
    pub healthy: bool,
    pub voter: bool,
    /// When `healthy` last changed, in RFC 3339.
    pub stable_since: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub nodes: usize,
    pub services: usize,
    pub service_instances: usize,
    /// Of `service_instances`, those by which servers list themselves.
    pub server_instances: usize,
    pub proxy_instances: usize,
    pub native_instances: usize,
    pub api_gateways: usize,
    pub ingress_gateways: usize,
    pub terminating_gateways: usize,
    pub kv_entries: usize,
}
