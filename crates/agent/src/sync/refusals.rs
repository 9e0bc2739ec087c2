//! What ACLs keep from the catalog. It is tried again and again, and logged once.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use tokio::time::Instant;
use tribune_model::Error;

/// Every reconciliation tries again, so what has not been refused for this long is gone.
const MEMORY: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    /// Reading this node from the catalog.
    Comparison,
    Node,
    Service(String),
    Check(String),
}

#[derive(Default)]
pub(super) struct Refusals(HashMap<Subject, Refusal>);

struct Refusal {
    error: Error,
    first: Instant,
    last: Instant,
    logged: bool,
}

impl Refusals {
    /// Returns for how long it has been refused for this reason. Without `advice` it is not yet logged.
    pub fn refuse(&mut self, subject: Subject, error: &Error, advice: Option<&str>) -> Duration {
        let now = Instant::now();
        let known = self.0.remove(&subject).filter(|known| known.error == *error);
        let (first, logged) = known.map_or((now, false), |known| (known.first, known.logged));
        if let Some(advice) = advice.filter(|_| !logged) {
            tracing::warn!(%error, "ACLs block {subject}: {advice}");
        }
        let logged = logged || advice.is_some();
        self.0.insert(subject, Refusal { error: error.clone(), first, last: now, logged });
        now - first
    }

    pub fn accept(&mut self, subject: &Subject) {
        if self.0.remove(subject).is_some_and(|refusal| refusal.logged) {
            tracing::info!("ACLs no longer block {subject}");
        }
    }

    pub fn has(&self, subject: &Subject) -> bool {
        self.0.contains_key(subject)
    }

    pub fn forget_old(&mut self) {
        self.0.retain(|_, refusal| refusal.last.elapsed() < MEMORY);
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Comparison => f.write_str("reading this node from the catalog"),
            Self::Node => f.write_str("the catalog's update of this node"),
            Self::Service(id) => write!(f, "the catalog's update of service {id:?}"),
            Self::Check(id) => write!(f, "the catalog's update of check {id:?}"),
        }
    }
}
