//! Consul's HTTP API.
//!
//! A connection from `listen` carries requests through the `gate` to one of the `routes`. Its
//! handler, under `endpoints`, gets an `exchange`, asks the seam, and answers with a `response`.
//! Each route states who checks the caller's `rights`, and `audit` records what came of it.

mod audit;
mod body;
mod browser;
mod connection;
mod endpoints;
mod escaping;
mod exchange;
mod gate;
mod listen;
mod params;
mod read;
mod redact;
mod response;
mod rights;
mod routes;
mod shedding;
mod views;
mod warnings;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use http::HeaderMap;
use ipnet::IpNet;
use tribune_model::MeshSettings;
use tribune_seam::{Cluster, Control, Diagnostics, Guard, Leaves, Local, Names, Peers, Snapshots};

pub use audit::AuditLog;
pub use browser::Ui;
pub use listen::Listener;
pub use rights::Rule;
pub use routes::{Endpoint, endpoints};

/// What answers the requests.
pub struct Backend {
    pub cluster: Arc<dyn Cluster>,
    pub snapshots: Arc<dyn Snapshots>,
    pub guard: Arc<dyn Guard>,
    pub local: Arc<dyn Local>,
    pub leaves: Arc<dyn Leaves>,
    pub names: Arc<dyn Names>,
    pub mesh: MeshSettings,
    pub peers: Arc<dyn Peers>,
    pub control: Arc<dyn Control>,
    pub diagnostics: Arc<dyn Diagnostics>,
    pub datacenter: String,
    pub node_name: String,
}

/// Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Indent all JSON, as `-dev` does.
    pub pretty: bool,
    /// Path prefixes that answer 403.
    pub block_endpoints: Vec<String>,
    pub response_headers: HeaderMap,
    /// Empty allows everyone.
    pub allow_write_from: Vec<IpNet>,
    pub use_cache: bool,
    pub default_query_time: Duration,
    pub max_query_time: Duration,
    /// How stale catalog and health reads may be unless they say. `None` asks the leader.
    pub discovery_max_stale: Option<Duration>,
    pub translate_wan_addrs: bool,
    pub allow_unprintable_paths: bool,
    pub validate_keys: bool,
    pub coordinates: bool,
    pub max_connections_per_client: Option<usize>,
    pub max_header_size: usize,
    pub max_value_size: usize,
    pub max_txn_size: usize,
    /// Only to report: the guard applies it.
    pub acl_down_policy: &'static str,
    pub audit: Option<AuditLog>,
    pub ui: Option<Ui>,
}

/// The API. Clones share their settings and limits, so one can serve each listener.
#[derive(Clone)]
pub struct Api(Arc<Inner>);

struct Inner {
    backend: Backend,
    settings: ArcSwap<Settings>,
    routes: routes::Routes,
    clients: listen::Clients,
    backlog: shedding::Backlog,
    warnings: warnings::Warnings,
}

impl Api {
    pub fn new(backend: Backend, settings: Settings) -> Self {
        Self(Arc::new(Inner {
            backend,
            settings: ArcSwap::from_pointee(settings),
            routes: routes::Routes::default(),
            clients: listen::Clients::default(),
            backlog: shedding::Backlog::default(),
            warnings: warnings::Warnings::default(),
        }))
    }

    /// Applies to every request and connection that arrives from now on.
    pub fn reload(&self, settings: Settings) {
        self.0.settings.store(Arc::new(settings));
    }

    /// Waits until the audit log has every request that has ended.
    pub async fn flush_audit_log(&self) {
        if let Some(log) = &self.0.settings.load_full().audit {
            log.flush().await;
        }
    }
}
