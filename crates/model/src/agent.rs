//! What an agent knows without asking a server: itself, its peers and recent events.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Blob, Coordinate, Meta};

/// Figures for `info`, by subsystem.
pub type Stats = BTreeMap<String, BTreeMap<String, String>>;

/// One subsystem's part of [`Stats`].
pub fn figures<const N: usize>(named: [(&str, String); N]) -> BTreeMap<String, String> {
    named.map(|(name, value)| (name.to_owned(), value)).into()
}

/// The body of `/v1/agent/self`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AgentInfo {
    pub config: AgentIdentity,
    /// The running configuration, without secrets. Its shape is not a promise.
    pub debug_config: serde_json::Map<String, serde_json::Value>,
    pub coord: Option<Coordinate>,
    pub member: Member,
    pub stats: Stats,
    pub meta: Meta,
    /// Only with a gRPC port.
    #[serde(rename = "xDS", skip_serializing_if = "Option::is_none")]
    pub xds: Option<serde_json::Value>,
}

/// The newest first. Nomad makes the tag of its default image from that one.
pub const ENVOY_VERSIONS: [&str; 1] = ["1.40.2"];

/// How to reach an agent's gRPC ports. A port that is off is -1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GrpcInfo {
    #[serde(rename = "Plaintext")]
    pub plaintext: i32,
    /// The one to which Nomad pipes Envoy when it speaks HTTPS to the agent.
    #[serde(rename = "TLS")]
    pub tls: i32,
    /// What verifies that port's certificate, as PEM.
    #[serde(rename = "CA")]
    pub ca: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AgentIdentity {
    pub datacenter: String,
    pub primary_datacenter: String,
    pub node_name: String,
    #[serde(rename = "NodeID")]
    pub node_id: String,
    pub revision: String,
    pub server: bool,
    pub version: String,
}

/// The Envoys that have come to an agent, by proxy ID.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ProxyConditions {
    pub connected: BTreeSet<String>,
    /// What one that is connected has rejected, or could not be given.
    pub faults: BTreeMap<String, String>,
    /// Why one was lately turned away.
    pub refusals: BTreeMap<String, String>,
    /// Likewise, before it could say who it is.
    pub handshake_failure: Option<String>,
}

/// An agent in the datacenter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Member {
    pub name: String,
    pub addr: String,
    pub port: u16,
    pub tags: BTreeMap<String, String>,
    /// One of the constants below, by Serf's numbering.
    pub status: u16,
    pub protocol_min: u16,
    pub protocol_max: u16,
    pub protocol_cur: u16,
    pub delegate_min: u16,
    pub delegate_max: u16,
    pub delegate_cur: u16,
}

impl Member {
    pub const ALIVE: u16 = 1;
    pub const LEAVING: u16 = 2;
    pub const LEFT: u16 = 3;
    pub const FAILED: u16 = 4;

    pub fn is_server(&self) -> bool {
        self.tags.get("role").is_some_and(|role| role == "consul")
    }
}

/// What the members hold, by key: how many have it, and how many encrypt with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Keyring {
    #[serde(rename = "WAN")]
    pub wan: bool,
    pub datacenter: String,
    pub segment: String,
    pub keys: BTreeMap<String, usize>,
    pub primary_keys: BTreeMap<String, usize>,
    pub num_nodes: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct UserEvent {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub payload: Blob,
    /// Regular expressions that choose the agents to which the event applies.
    pub node_filter: String,
    pub service_filter: String,
    pub tag_filter: String,
    pub version: u32,
    #[serde(rename = "LTime")]
    pub lamport_time: u64,
}
