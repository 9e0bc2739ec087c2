//! Recent user events, kept so that none is delivered twice and missed ones can be caught up on.

use std::collections::BTreeMap;
use std::sync::Arc;

use tribune_model::UserEvent;

use crate::wire::Rumor;

const REMEMBERED: usize = 512;

/// Lamport time and nonce.
type Stamp = (u64, u64);

#[derive(Default)]
pub struct EventLog {
    time: u64,
    /// Nothing up to here is delivered any more.
    floor: Stamp,
    recent: BTreeMap<Stamp, Arc<UserEvent>>,
}

impl EventLog {
    pub fn time(&self) -> u64 {
        self.time
    }

    /// A newcomer does not replay what was fired before it came.
    pub fn skip_to(&mut self, time: u64) {
        self.time = self.time.max(time);
        self.floor = self.floor.max((time, u64::MAX));
    }

    /// Whether the event is to be delivered.
    pub fn admit(&mut self, nonce: u64, event: &Arc<UserEvent>) -> bool {
        let stamp = (event.lamport_time, nonce);
        if stamp <= self.floor || self.recent.insert(stamp, event.clone()).is_some() {
            return false;
        }
        self.time = self.time.max(event.lamport_time);
        if self.recent.len() > REMEMBERED
            && let Some((oldest, _)) = self.recent.pop_first()
        {
            self.floor = self.floor.max(oldest);
        }
        true
    }

    pub fn recent(&self) -> impl Iterator<Item = Rumor> {
        self.recent.iter().map(|((_, nonce), event)| Rumor::Event(*nonce, event.clone()))
    }
}
