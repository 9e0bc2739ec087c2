//! Users' snapshots, on the server that does the work.
//!
//! The archive is packed and unpacked on a blocking thread, a few pieces ahead of the network.

mod restore;
mod save;
mod schedule;

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

pub(crate) use restore::abort_abandoned;

/// Each takes a core, and keeps an old state from being freed.
const CONCURRENT_SAVES: usize = 4;

pub(crate) struct Turns {
    saving: Arc<Semaphore>,
    restoring: Mutex<()>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { saving: Arc::new(Semaphore::new(CONCURRENT_SAVES)), restoring: Mutex::new(()) }
    }
}
