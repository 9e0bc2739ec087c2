//! What a pod's proxy is told by whoever made its container. They run one image, so it has no
//! version field: a later form is refused for the fields that it adds.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribune_mesh::redirection::{DEFAULT_INBOUND_PORT, Redirection};
use tribune_model::Probe;

/// The variable that holds a [`Brief`], as JSON.
pub const BRIEF_VARIABLE: &str = "TRIBUNE_BRIEF";
pub const SHARED_DIRECTORY: &str = "/consul/connect-inject";
pub const READY_PATH: &str = "/ready";
/// Answers once other sidecars have stopped sending here.
pub const DEPARTURE_PATH: &str = "/departed";
pub const DNS_PORT: u16 = 8600;
/// Each further service of a pod has the port after, as with the next two.
pub const INBOUND_PORT: u16 = DEFAULT_INBOUND_PORT;
pub const ADMIN_PORT: u16 = 19000;
pub const STATUS_PORT: u16 = 21000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Brief {
    /// Set if the pod has several.
    pub service: Option<String>,
    pub position: u16,
    pub datacenter: String,
    pub domain: String,
    /// `None` for the built-in sidecar.
    pub envoy_arguments: Option<Vec<String>>,
    /// Without what the proxy's registration adds.
    pub redirection: Option<Redirection>,
    /// What the CNI plugin was told, if it redirects.
    pub by_plugin: Option<Redirection>,
    pub probes: Vec<MovedProbe>,
    pub metrics: Option<Metrics>,
    pub lifecycle: Option<Lifecycle>,
    /// How long connections may go on once the application has ended.
    pub drain_timeout: Duration,
}

/// One of the application's, which the sidecar makes when the kubelet asks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MovedProbe {
    pub port: u16,
    pub probe: Probe,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub path: String,
    /// Envoy's flags for serving them over TLS.
    pub tls: Option<MetricsTls>,
    pub merged: Option<Merged>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricsTls {
    pub ca_file: Option<String>,
    pub ca_path: Option<String>,
    pub certificate_file: String,
    pub key_file: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    /// Where Envoy finds them, on loopback.
    pub port: u16,
    /// Of the application's own.
    pub url: String,
}

/// What applications call, on loopback, to wait for their sidecar or to stop it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    pub port: u16,
    pub startup_path: String,
    pub shutdown_path: String,
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Under a tag that moves, a pod's container can restart as a later version.
    #[test]
    fn a_brief_of_version_1_stays_readable() {
        let saved: Value =
            serde_json::from_str(include_str!("../../fixtures/brief-1.json")).unwrap();
        let read = serde_json::to_value(Brief::deserialize(&saved).unwrap()).unwrap();
        for (field, value) in saved.as_object().unwrap() {
            assert_eq!(&read[field], value, "{field}");
        }
    }
}
