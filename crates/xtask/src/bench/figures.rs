//! What the benchmarks measure.

use super::dataset::Exchange;

#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    pub errors: u32,
}

impl Figure {
    /// A reading that involves no replies, so has no errors.
    pub fn exact(value: f64) -> Self {
        Self { value, errors: 0 }
    }
}

pub struct Figures {
    /// The bytes that were served.
    pub health: Vec<Exchange>,
    pub keys: Vec<Exchange>,
    pub health_reads: Figure,
    pub changing_reads: Figure,
    pub client_reads: Figure,
    pub last_watcher: Figure,
    pub kv_reads: Figure,
    pub dns_a: Figure,
    pub dns_srv: Figure,
    pub writes: Figure,
    pub idle_memory: Figure,
    pub loaded_memory: Figure,
    pub first_write: Figure,
}

/// Those that were not asked for are missing.
pub struct ClusterFigures {
    pub write_pause: Option<Figure>,
    pub detection: Option<Figure>,
    pub elections: Option<Figure>,
    pub writes: Option<Figure>,
    pub failed_requests: Option<Figure>,
}

pub struct SidecarFigures {
    pub requests: Figure,
    pub bulk: Figure,
    pub connections: Figure,
    pub p99: Figure,
    pub private_memory: Figure,
    pub idle_memory: Figure,
    pub loaded_memory: Figure,
}

pub struct SyncFigures {
    pub change: f64,
    pub cold_start: f64,
    pub memory: f64,
}
