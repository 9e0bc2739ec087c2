//! Warnings that clients cause, kept from flooding the log.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(3600);
const WARNINGS_PER_PERIOD: usize = 256;

/// When the period began, and what has been said in it.
pub(crate) struct Warnings(Mutex<(Instant, HashSet<String>)>);

impl Default for Warnings {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), HashSet::new())))
    }
}

impl Warnings {
    pub fn once(&self, warning: String) {
        let (since, given) = &mut *self.0.lock();
        if since.elapsed() >= PERIOD {
            (*since, *given) = (Instant::now(), HashSet::new());
        }
        if given.len() < WARNINGS_PER_PERIOD && given.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }
}
