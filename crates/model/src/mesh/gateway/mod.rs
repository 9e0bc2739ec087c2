//! The entries of gateways: the ways into the mesh, and the way out.

mod api;
mod ingress;
mod route;
mod terminating;
mod tls;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use api::*;
pub use ingress::*;
pub use route::*;
pub use terminating::*;
pub use tls::*;

use crate::encoding::{is_default, or_if_unset, records};
use crate::{PassiveHealthCheck, Protocol, ServiceKind, WILDCARD};

const MAX_LISTENERS: usize = 256;
const MAX_HOST_BYTES: usize = 253;

/// For a gateway's connections to a service. Zero is unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct GatewayLimits {
    pub max_connections: u32,
    pub max_pending_requests: u32,
    pub max_concurrent_requests: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub passive_health_check: Option<PassiveHealthCheck>,
}

records! {
    /// A row of `/v1/catalog/gateway-services`.
    pub struct GatewayService {
        pub gateway: Named,
        pub service: Named,
        pub gateway_kind: ServiceKind,
        pub port: u16,
        pub protocol: Protocol,
        pub hosts: Vec<String>,
        #[serde(rename = "CAFile")]
        pub ca_file: String,
        pub cert_file: String,
        pub key_file: String,
        #[serde(rename = "SNI")]
        pub sni: String,
        pub from_wildcard: bool,
    }

    pub struct Named {
        pub name: String,
    }
}

impl GatewayLimits {
    /// With what it leaves unset taken from `defaults`.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            max_connections: or_if_unset(&self.max_connections, &defaults.max_connections),
            max_pending_requests: or_if_unset(
                &self.max_pending_requests,
                &defaults.max_pending_requests,
            ),
            max_concurrent_requests: or_if_unset(
                &self.max_concurrent_requests,
                &defaults.max_concurrent_requests,
            ),
            passive_health_check: self.passive_health_check.or(defaults.passive_health_check),
        }
    }

    fn validate(&self) -> Result<(), String> {
        self.passive_health_check.iter().try_for_each(PassiveHealthCheck::validate)
    }
}

/// As requests are matched: in lower case, and without a port.
pub fn bare_host(host: &str) -> String {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    with_port.map_or(host, |(name, _)| name).to_ascii_lowercase()
}

/// A DNS name, whose first label may be `*`.
pub(super) fn check_host(host: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let is_label = |label: &str| !label.is_empty() && label.chars().all(is_plain);
    let labels = host.strip_prefix("*.").unwrap_or(host);
    match host == WILDCARD || host.len() <= MAX_HOST_BYTES && labels.split('.').all(is_label) {
        true => Ok(()),
        false => Err(format!(
            "{host:.80?} is not a host: write it like shop.example.com or *.example.com"
        )),
    }
}

fn check_listener_count(count: usize) -> Result<(), String> {
    match count > MAX_LISTENERS {
        true => Err(format!("a gateway may have {MAX_LISTENERS} listeners")),
        false => Ok(()),
    }
}
