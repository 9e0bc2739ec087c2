//! Configures Envoy over delta xDS.
//!
//! A connection from `listen` carries streams to the `service`, each of which is one proxy's
//! `session`. Its `follower` keeps `feeds` from the seam running. What they bring goes into its
//! `inputs`, which become `resources`, and `delta` decides which of those Envoy is sent, and when.

pub mod bootstrap;
mod delta;
mod feeds;
mod follower;
mod inputs;
mod listen;
mod resources;
mod roll;
mod service;
mod session;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tribune_seam::{Cluster, Guard, Leaves, Local};

pub use inputs::Surroundings;
pub use listen::Listener;

/// How many proxies one agent serves at once.
const MAX_STREAMS: usize = 16_384;

/// What proxies are configured from.
pub struct Backend {
    pub cluster: Arc<dyn Cluster>,
    pub guard: Arc<dyn Guard>,
    pub local: Arc<dyn Local>,
    pub leaves: Arc<dyn Leaves>,
    pub node_name: String,
    pub surroundings: Surroundings,
}

/// The xDS server. Clones share their limits, so one can serve each listener.
#[derive(Clone)]
pub struct Xds {
    backend: Arc<Backend>,
    seats: Arc<Semaphore>,
    roll: roll::Roll,
}

impl Xds {
    pub fn new(backend: Backend) -> Self {
        let seats = Arc::new(Semaphore::new(MAX_STREAMS));
        Self { backend: Arc::new(backend), seats, roll: roll::Roll::default() }
    }

    pub fn conditions(&self) -> tribune_model::ProxyConditions {
        self.roll.conditions()
    }
}
