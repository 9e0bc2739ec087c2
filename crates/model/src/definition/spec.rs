//! Definitions once resolved: nothing is left to default, and nothing to check.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Invalid, Probe, Secret, Service, Status};

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceSpec {
    pub service: Service,
    pub checks: Vec<CheckSpec>,
    /// What it reaches the catalog with, as do those of `checks` that have none of their own.
    pub token: Option<Secret>,
    /// Comes and goes with it. Its port is 0 if the agent is to choose one.
    pub sidecar: Option<Box<ServiceSpec>>,
}

impl ServiceSpec {
    /// Whether a proxy in this datacenter can do all that it says.
    pub fn require_runnable(&self, datacenter: &str) -> Result<(), Invalid> {
        let mut proxies = self.with_sidecar().filter_map(|spec| spec.service.proxy.as_ref());
        proxies.try_for_each(|proxy| proxy.require_runnable(datacenter))
    }

    /// Itself, and then its sidecar.
    pub fn with_sidecar(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.sidecar.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckSpec {
    pub id: String,
    pub name: String,
    pub notes: String,
    /// Empty for a check of the node itself.
    pub service_id: String,
    pub initial_status: Status,
    pub kind: CheckKind,
    /// How long the check may stay critical before its service is deregistered.
    pub deregister_after: Option<Duration>,
    pub output_max_size: Option<usize>,
    /// What it reaches the catalog with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<Secret>,
}

impl CheckSpec {
    pub fn is_script(&self) -> bool {
        matches!(&self.kind, CheckKind::Probe { probe, .. } if probe.is_script())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckKind {
    /// The agent runs it.
    Probe { probe: Probe, interval: Duration, timeout: Duration, thresholds: Thresholds },
    /// The service reports in, at least this often.
    Ttl(Duration),
    /// Mirrors a node, or a service ID on it. No node means this agent's.
    Alias { node: Option<String>, service_id: Option<String> },
    /// Critical for as long as it exists.
    Maintenance,
}

impl CheckKind {
    /// The check's `Type` in the API.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Probe { probe, .. } => probe.kind(),
            Self::Ttl(_) => "ttl",
            Self::Alias { .. } => "alias",
            Self::Maintenance => "maintenance",
        }
    }
}

/// How many results in a row it takes to change a check's status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thresholds {
    pub success_before_passing: u32,
    pub failures_before_warning: u32,
    pub failures_before_critical: u32,
}
