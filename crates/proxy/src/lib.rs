//! The built-in sidecar: mutual TLS and intentions at layer 4.
//!
//! It learns everything over the public HTTP API, and decides each connection from what it last
//! learned, so no connection waits for the agent.

mod announce;
mod balance;
mod caveats;
mod facts;
mod follow;
mod inbound;
mod listeners;
mod meter;
mod outbound;
mod questions;
mod scrape;
mod sidecar;
mod tls;
mod transparent;
mod uplink;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;

use tribune_model::Service;
use tribune_telemetry::pages::Page;

pub use announce::Announcement;
pub use meter::{Connections, Inflow};
pub use scrape::registered_address as registered_metrics_address;
pub use sidecar::Sidecar;
pub use uplink::Uplink;

pub struct Options {
    pub registration: Registration,
    /// Takes the place of the registration's `envoy_prometheus_bind_addr`.
    pub metrics_address: Option<SocketAddr>,
    /// `None` if something else serves them.
    pub metrics: Option<Page>,
}

/// Where the sidecar finds out what it is for.
#[derive(Clone, Debug)]
pub enum Registration {
    /// One of the agent's services.
    Agent { id: String },
    /// A service in the catalog, on a node that needs no agent.
    Catalog { node: String, id: String },
    /// With a port of 0, it takes no inbound connections.
    Given(Arc<Service>),
}

/// Why a sidecar cannot start, or cannot follow a change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
