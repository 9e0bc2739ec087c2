//! Going on after failures, without filling the log.

use std::time::Duration;

use anyhow::{Error, Result};

pub(crate) const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The last failure that was logged.
#[derive(Default)]
pub struct Complaint(String);

impl Complaint {
    pub fn make(&mut self, what: &str, error: &Error) {
        let error = describe(error);
        if self.0 != error {
            tracing::warn!(error, "cannot {what}; trying again");
            self.0 = error;
        }
    }
}

/// As `{:#}` does, but for the API server's refusal, which would be said three times over.
pub(crate) fn describe(error: &Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            parts.push(status.message.clone());
            break;
        }
        parts.push(cause.to_string());
    }
    parts.join(": ")
}

pub async fn persist<T>(what: &str, work: impl AsyncFn() -> Result<T>) -> T {
    let mut complaint = Complaint::default();
    loop {
        match work().await {
            Ok(value) => return value,
            Err(error) => complaint.make(what, &error),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
