//! One check's latest result, and how much of it the catalog is told.

use std::time::Duration;

use tokio::time::Instant;
use tribune_model::Status;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Health {
    pub status: Status,
    pub output: String,
    /// The output as the catalog should have it. It lags, because a probe's output often differs
    /// every time, and each difference would wake every watcher of the service.
    pub published_output: String,
    published_at: Instant,
    pub critical_since: Option<Instant>,
    /// When a TTL check runs out; `None` once it has, and for other kinds.
    pub expires_at: Option<Instant>,
}

impl Health {
    pub fn new(status: Status, output: String, now: Instant) -> Self {
        Self {
            status,
            published_output: output.clone(),
            output,
            published_at: now,
            critical_since: (status == Status::Critical).then_some(now),
            expires_at: None,
        }
    }

    /// Returns whether the catalog must be told.
    pub fn update(
        &mut self,
        status: Status,
        output: String,
        patience: Duration,
        now: Instant,
    ) -> bool {
        if status != self.status {
            *self = Self { expires_at: self.expires_at, ..Self::new(status, output, now) };
            return true;
        }
        self.output = output;
        self.publish_if_due(patience, now)
    }

    /// A first output is always due: it says why a new check is critical.
    pub fn publish_if_due(&mut self, patience: Duration, now: Instant) -> bool {
        let due = self.output != self.published_output
            && (self.published_output.is_empty() || now - self.published_at >= patience);
        if due {
            self.published_output.clone_from(&self.output);
            self.published_at = now;
        }
        due
    }
}

/// Cuts `output` to about `limit` bytes, and says that it did.
pub(crate) fn truncate(mut output: String, limit: usize) -> String {
    let total = output.len();
    if total > limit {
        output.truncate(output.floor_char_boundary(limit));
        output += &format!(" ... (captured {} of {total} bytes)", output.len());
        output.shrink_to_fit();
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_alone_waits_and_status_does_not() {
        let (start, patience) = (Instant::now(), Duration::from_secs(300));
        let mut health = Health::new(Status::Critical, String::new(), start);
        let mut update = |status, output: &str, seconds| {
            health.update(status, output.into(), patience, start + Duration::from_secs(seconds))
        };
        assert!(update(Status::Critical, "refused", 1));
        assert!(!update(Status::Critical, "timed out", 2));
        assert!(update(Status::Passing, "ok 1", 3));
        assert!(!update(Status::Passing, "ok 2", 302));
        assert!(update(Status::Passing, "ok 2", 303));
        assert!(!update(Status::Passing, "ok 2", 900));
    }

    #[test]
    fn truncation_keeps_characters_whole() {
        assert_eq!(truncate("a\u{e9}b".into(), 2), "a ... (captured 1 of 4 bytes)");
        assert_eq!(truncate("ab".into(), 2), "ab");
    }
}
