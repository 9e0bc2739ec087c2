//! Counts one listener's connections, and reports those that fail.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use metrics::{Counter, Gauge, Label};
use parking_lot::Mutex;
use tribune_mesh::Target;

/// Peers decide how often connections fail, so each reason is warned of only this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Limit,
    Uninformed,
    Handshake,
    Denied,
    NoEndpoint,
    Connect,
    Idle,
    Reset,
    NeedsEnvoy,
}

/// In the order of [`Reason`].
const REASONS: [&str; 9] = [
    "limit",
    "uninformed",
    "handshake",
    "denied",
    "no_endpoint",
    "connect",
    "idle",
    "reset",
    "needs_envoy",
];

#[derive(Debug)]
pub struct Failure {
    pub reason: Reason,
    pub cause: String,
}

impl Reason {
    pub fn because(self, cause: impl Display) -> Failure {
        Failure { reason: self, cause: cause.to_string() }
    }
}

pub struct Meter {
    /// `inbound` or `upstream`.
    side: &'static str,
    upstream: Option<String>,
    count: AtomicU32,
    accepted: AtomicU64,
    open: Gauge,
    total: Counter,
    pub bytes: Bytes,
    warnings: [Throttle; REASONS.len()],
}

/// The application's bytes, by whether they came from the mesh or went to it.
pub struct Bytes {
    pub received: Counter,
    pub sent: Counter,
}

/// Tells how a sidecar's inbound connections stand.
#[derive(Clone)]
pub struct Inflow(pub(crate) Arc<Meter>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Connections {
    pub accepted: u64,
    pub open: u64,
}

impl Inflow {
    pub fn connections(&self) -> Connections {
        let Meter { accepted, count, .. } = &*self.0;
        Connections { accepted: accepted.load(Relaxed), open: count.load(Relaxed).into() }
    }
}

/// A connection that counts as open.
pub struct Open<'a>(&'a Meter);

impl Meter {
    pub fn inbound() -> Self {
        Self::new("inbound", None)
    }

    pub fn upstream(target: &Target) -> Self {
        Self::new("upstream", Some(target.to_string()))
    }

    /// Of what a transparent proxy's application dials outside the mesh.
    pub fn elsewhere() -> Self {
        Self::new("upstream", Some("original-destination".into()))
    }

    fn new(side: &'static str, upstream: Option<String>) -> Self {
        let counter = |name| metrics::counter!(format!("proxy.{side}.{name}"), labels(&upstream));
        Self {
            open: metrics::gauge!(format!("proxy.{side}.conns"), labels(&upstream)),
            total: counter("accepted"),
            bytes: Bytes { received: counter("rx_bytes"), sent: counter("tx_bytes") },
            count: AtomicU32::new(0),
            accepted: AtomicU64::new(0),
            warnings: Default::default(),
            side,
            upstream,
        }
    }

    pub fn open(&self, limit: Option<u32>) -> Result<Open<'_>, Failure> {
        self.total.increment(1);
        self.open.increment(1);
        self.accepted.fetch_add(1, Relaxed);
        let (others, open) = (self.count.fetch_add(1, Relaxed), Open(self));
        match limit.filter(|limit| others >= *limit) {
            Some(limit) => {
                Err(Reason::Limit.because(format_args!("the limit of {limit} is reached")))
            }
            None => Ok(open),
        }
    }

    pub fn report(&self, Failure { reason, cause }: &Failure, from: Option<String>) {
        let (side, upstream, name) =
            (self.side, self.upstream.as_deref(), REASONS[*reason as usize]);
        let labels = [labels(&self.upstream), vec![Label::new("reason", name)]].concat();
        metrics::counter!(format!("proxy.{side}.failures"), labels).increment(1);
        let is_ordinary = matches!(reason, Reason::Idle | Reason::Reset);
        if !is_ordinary && self.warnings[*reason as usize].is_due() {
            tracing::warn!(upstream, from, reason = name, cause, "An {side} connection failed");
        } else {
            tracing::debug!(upstream, from, reason = name, cause, "An {side} connection failed");
        }
    }
}

fn labels(upstream: &Option<String>) -> Vec<Label> {
    upstream.iter().map(|name| Label::new("upstream", name.clone())).collect()
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Relaxed);
        self.0.open.decrement(1);
    }
}

#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    /// Whether to warn now. Saying yes starts the next interval.
    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_connection_takes_no_place() {
        let meter = Meter::inbound();
        let first = meter.open(Some(1)).unwrap();
        assert_eq!(meter.open(Some(1)).err().unwrap().reason, Reason::Limit);
        drop(first);
        assert!(meter.open(Some(1)).is_ok());
    }
}
