//! Which proxies have a stream, and what is wrong with each, for the doctor.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tribune_model::ProxyConditions;

/// Envoy tries again at least every 30 s, so a refusal older than this has been mended.
const MEMORY: Duration = Duration::from_secs(60);
const MOST_REFUSALS: usize = 256;
const MAX_TEXT_CHARS: usize = 500;

#[derive(Clone, Default)]
pub struct Roll(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    last_stream: u64,
    /// Each proxy's ID, and its fault.
    streams: BTreeMap<u64, (String, Option<String>)>,
    /// Oldest first. One that failed its handshake has no ID.
    refusals: VecDeque<(Instant, Option<String>, String)>,
}

/// One stream's entry, which goes when this does.
pub struct Presence {
    roll: Roll,
    stream: u64,
}

impl Roll {
    pub fn enter(&self, proxy: &str) -> Presence {
        let mut entries = self.0.lock();
        entries.last_stream += 1;
        let stream = entries.last_stream;
        entries.streams.insert(stream, (proxy.into(), None));
        Presence { roll: self.clone(), stream }
    }

    pub fn refused(&self, proxy: Option<&str>, cause: &str) {
        let refusals = &mut self.0.lock().refusals;
        refusals.retain(|(_, earlier, _)| earlier.as_deref() != proxy);
        refusals.drain(..(refusals.len() + 1).saturating_sub(MOST_REFUSALS));
        refusals.push_back((
            Instant::now(),
            proxy.map(String::from),
            format!("{cause:.MAX_TEXT_CHARS$}"),
        ));
    }

    pub fn conditions(&self) -> ProxyConditions {
        let (entries, mut all) = (self.0.lock(), ProxyConditions::default());
        for (proxy, fault) in entries.streams.values() {
            all.connected.insert(proxy.clone());
            all.faults.extend(fault.clone().map(|fault| (proxy.clone(), fault)));
        }
        for (_, proxy, cause) in entries.refusals.iter().filter(|(at, ..)| at.elapsed() < MEMORY) {
            match proxy {
                Some(proxy) => drop(all.refusals.insert(proxy.clone(), cause.clone())),
                None => all.handshake_failure = Some(cause.clone()),
            }
        }
        all
    }
}

impl Presence {
    pub fn set_fault(&self, fault: Option<&str>) {
        if let Some((_, known)) = self.roll.0.lock().streams.get_mut(&self.stream) {
            *known = fault.map(|fault| format!("{fault:.MAX_TEXT_CHARS$}"));
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.roll.0.lock().streams.remove(&self.stream);
    }
}
