//! What a proxy should do, whatever its make. Certificates and endpoints are not part of it, since
//! they change far more often.

mod admission;
mod entrance;
mod exit;
mod gateway;
mod rule;
mod sidecar;
mod target;

use std::collections::BTreeSet;
use std::time::Duration;

use tribune_model::{AccessLogs, MeshDefaults, Proxy, ProxyOptions, Service, ServiceName};

pub use self::admission::*;
pub use self::entrance::*;
pub use self::exit::*;
pub use self::gateway::*;
pub use self::rule::*;
pub use self::sidecar::*;
pub use self::target::*;
use crate::Realm;

/// What sidecars and gateways share.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub realm: Realm,
    /// The service whose identity it has.
    pub service: ServiceName,
    pub mesh: MeshDefaults,
    pub access_logs: AccessLogs,
    pub max_request_headers_kb: Option<u32>,
    /// JSON for each of Envoy's HTTP listeners.
    pub envoy_tracing: String,
    /// What it was asked, and does not do.
    pub caveats: BTreeSet<String>,
}

impl Setting {
    fn new(
        realm: Realm,
        service: &Service,
        proxy: &Proxy,
        mesh: MeshDefaults,
    ) -> Result<Self, String> {
        let options = ProxyOptions::read(&proxy.config)?;
        Ok(Self {
            realm,
            service: ServiceName::new(service.identity()),
            mesh,
            access_logs: proxy.access_logs.clone(),
            max_request_headers_kb: options.max_request_headers_kb,
            envoy_tracing: options.envoy_listener_tracing_json,
            caveats: BTreeSet::new(),
        })
    }
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

fn non_zero(count: u32) -> Option<Duration> {
    (count > 0).then(|| milliseconds(count))
}
