//! As much of the catalog's records as the rules need. The model's own types would refuse what
//! only Consul can do.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Instance {
    pub node: Node,
    pub service: Service,
    pub checks: Vec<Check>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Node {
    #[serde(rename = "Node")]
    pub name: String,
    pub address: String,
    pub tagged_addresses: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Service {
    pub kind: String,
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "Service")]
    pub name: String,
    pub address: String,
    pub port: u16,
    pub meta: BTreeMap<String, String>,
    pub proxy: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Check {
    #[serde(rename = "CheckID")]
    pub id: String,
    pub status: String,
    pub output: String,
    pub notes: String,
    #[serde(rename = "ServiceID")]
    pub service_id: String,
}

impl Service {
    pub fn is_sidecar(&self) -> bool {
        self.kind == "connect-proxy"
    }

    pub fn is_gateway(&self) -> bool {
        self.kind.ends_with("-gateway")
    }

    /// `None` for a host name, or no port. `node` is its node's address.
    pub fn socket(&self, node: &str) -> Option<SocketAddr> {
        let host = if self.address.is_empty() { node } else { &self.address };
        (self.port != 0).then_some(SocketAddr::new(host.parse().ok()?, self.port))
    }

    pub fn meta(&self, key: &str) -> &str {
        self.meta.get(key).map_or("", String::as_str)
    }
}

impl Check {
    pub fn is_critical(&self) -> bool {
        self.status == "critical"
    }
}

impl Instance {
    pub fn address(&self) -> &str {
        if self.service.address.is_empty() { &self.node.address } else { &self.service.address }
    }

    pub fn socket(&self) -> Option<SocketAddr> {
        self.service.socket(&self.node.address)
    }

    pub fn is_healthy(&self) -> bool {
        !self.checks.iter().any(Check::is_critical)
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { node, service, .. } = self;
        write!(
            f,
            "{:?} on node {:?}, at {}:{}",
            service.id,
            node.name,
            self.address(),
            service.port
        )
    }
}
