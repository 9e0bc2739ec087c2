//! Turning writes away while too many are waiting, so that those admitted still finish in time.

use std::sync::atomic::{AtomicUsize, Ordering};

use http::StatusCode;
use http::header::RETRY_AFTER;

use crate::response::{self, Response};

const MAX_WAITING_BYTES: usize = 128 << 20;
/// The least that a write counts for, which makes room for 4,096.
const SMALLEST_SHARE: usize = MAX_WAITING_BYTES / 4096;
/// A body that states no length counts for this. A longer one is refused or, as a snapshot, streamed.
const LARGEST_SHARE: usize = 1 << 20;
/// To shed these would end sessions and leave checks wrong, and so make more work.
const KEPT_ALIVE: [&str; 5] = [
    "/v1/session/renew/",
    "/v1/agent/check/pass/",
    "/v1/agent/check/warn/",
    "/v1/agent/check/fail/",
    "/v1/agent/check/update/",
];

/// The bytes that writes under way count for.
#[derive(Default)]
pub(crate) struct Backlog(AtomicUsize);

/// One write's part of the [`Backlog`], given up when dropped.
pub(crate) struct Share<'a>(&'a Backlog, usize);

impl Backlog {
    /// `None` if there is no room.
    pub fn enter(&self, path: &str, length: Option<u64>) -> Option<Share<'_>> {
        let length = length.and_then(|length| usize::try_from(length).ok());
        let bytes = length.unwrap_or(LARGEST_SHARE).clamp(SMALLEST_SHARE, LARGEST_SHARE);
        let (earlier, share) = (self.0.fetch_add(bytes, Ordering::Relaxed), Share(self, bytes));
        let is_vital =
            || bytes == SMALLEST_SHARE && KEPT_ALIVE.iter().any(|it| path.starts_with(it));
        (earlier + bytes <= MAX_WAITING_BYTES || is_vital()).then_some(share)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

pub(crate) fn refusal() -> Response {
    metrics::counter!("api.http.shed").increment(1);
    // Consul's clients retry on its phrase.
    let text = "rate limit exceeded, try again later: too many writes are waiting at this agent, \
                and this one was not made";
    let mut response = response::text(StatusCode::SERVICE_UNAVAILABLE, text);
    response.headers_mut().insert(RETRY_AFTER, 1.into());
    response
}
