//! A health check's latest result, as the catalog holds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tribune_gostyle::GoDuration;

use crate::encoding::{default_if_none, is_default, word_enum};
use crate::{DefaultTenant, Index, NotRemote};

/// The check by which servers report whether a node's agent is alive.
pub const AGENT_ALIVE_CHECK: &str = "serfHealth";
pub const NODE_MAINTENANCE_CHECK: &str = "_node_maintenance";
pub const SERVICE_MAINTENANCE_PREFIX: &str = "_service_maintenance:";

word_enum! {
    /// Ordered from best to worst. A check that states none is critical.
    #[derive(Default)]
    Status, "check status" {
        Passing = "passing",
        Warning = "warning",
        #[default]
        Critical = "critical" | "",
    }
}

impl Status {
    /// The status of something with these checks. With none, it passes.
    pub fn worst(statuses: impl IntoIterator<Item = Self>) -> Self {
        statuses.into_iter().max().unwrap_or(Self::Passing)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Check {
    pub node: String,
    #[serde(rename = "CheckID")]
    pub id: String,
    pub name: String,
    pub status: Status,
    pub notes: String,
    pub output: String,
    /// Empty for a check of the node itself.
    #[serde(rename = "ServiceID")]
    pub service_id: String,
    pub service_name: String,
    pub service_tags: Vec<String>,
    #[serde(rename = "Type")]
    pub kind: String,
    pub interval: String,
    pub timeout: String,
    pub exposed_port: u16,
    #[serde(with = "default_if_none")]
    pub definition: Option<Box<ExternalCheck>>,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub peer_name: NotRemote,
    pub create_index: Index,
    pub modify_index: Index,
}

impl Check {
    pub fn is_maintenance(&self) -> bool {
        self.id == NODE_MAINTENANCE_CHECK || self.id.starts_with(SERVICE_MAINTENANCE_PREFIX)
    }

    /// The name of the session whose life this check follows, if it is of that type.
    pub fn session_name(&self) -> Option<&str> {
        let definition = self.definition.as_ref().filter(|_| self.kind == "session")?;
        Some(&definition.session_name)
    }
}

/// How a monitor such as consul-esm should probe a node that has no agent. Only stored here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ExternalCheck {
    #[serde(skip_serializing_if = "is_default")]
    pub interval: GoDuration,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: GoDuration,
    #[serde(skip_serializing_if = "is_default")]
    pub deregister_critical_service_after: GoDuration,
    #[serde(rename = "TTL", skip_serializing_if = "is_default")]
    pub ttl: GoDuration,
    #[serde(rename = "HTTP", skip_serializing_if = "is_default")]
    pub http: String,
    #[serde(skip_serializing_if = "is_default")]
    pub header: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub method: String,
    #[serde(skip_serializing_if = "is_default")]
    pub body: String,
    #[serde(skip_serializing_if = "is_default")]
    pub disable_redirects: bool,
    #[serde(rename = "TLSServerName", skip_serializing_if = "is_default")]
    pub tls_server_name: String,
    #[serde(rename = "TLSSkipVerify", skip_serializing_if = "is_default")]
    pub tls_skip_verify: bool,
    #[serde(rename = "TCP", skip_serializing_if = "is_default")]
    pub tcp: String,
    #[serde(rename = "TCPUseTLS", skip_serializing_if = "is_default")]
    pub tcp_use_tls: bool,
    #[serde(rename = "UDP", skip_serializing_if = "is_default")]
    pub udp: String,
    #[serde(rename = "GRPC", skip_serializing_if = "is_default")]
    pub grpc: String,
    #[serde(rename = "GRPCUseTLS", skip_serializing_if = "is_default")]
    pub grpc_use_tls: bool,
    #[serde(rename = "H2PING", skip_serializing_if = "is_default")]
    pub h2ping: String,
    #[serde(rename = "H2PingUseTLS", skip_serializing_if = "is_default")]
    pub h2ping_use_tls: bool,
    #[serde(rename = "OSService", skip_serializing_if = "is_default")]
    pub os_service: String,
    #[serde(skip_serializing_if = "is_default")]
    pub script_args: Vec<String>,
    #[serde(rename = "DockerContainerID", skip_serializing_if = "is_default")]
    pub docker_container_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub shell: String,
    #[serde(skip_serializing_if = "is_default")]
    pub alias_node: String,
    #[serde(skip_serializing_if = "is_default")]
    pub alias_service: String,
    #[serde(skip_serializing_if = "is_default")]
    pub output_max_size: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub session_name: String,
}

impl ExternalCheck {
    /// The `Type` of a check that states none.
    pub fn kind(&self) -> &'static str {
        let kinds = [
            ("http", &self.http),
            ("tcp", &self.tcp),
            ("udp", &self.udp),
            ("grpc", &self.grpc),
            ("h2ping", &self.h2ping),
        ];
        let probed = kinds.into_iter().find(|(_, target)| !target.is_empty());
        probed.map_or(if self.ttl.is_zero() { "" } else { "ttl" }, |(kind, _)| kind)
    }
}
