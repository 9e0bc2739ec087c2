//! When to replace a certificate.

use std::time::Duration;

use tribune_model::{Issued, Timestamp};

/// `luck`, from 0 to 1, spreads renewals over 50 to 70% of a lifetime. That leaves the rest for an
/// outage of the servers.
pub fn renewal_time(issued: &Issued, received: Timestamp, luck: f64) -> Timestamp {
    let remaining = issued.valid_before.duration_since(received);
    let remaining = Duration::try_from(remaining).unwrap_or_default();
    // A clock that is far ahead must not make every certificate due at once.
    let wait = remaining.mul_f64(0.5 + 0.2 * luck).max(Duration::from_secs(1));
    received.saturating_add(wait).unwrap_or(received)
}
