//! What can go wrong between a caller and an agent.

use std::io;
use std::time::Duration;

use http::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting or argument that cannot be used. Nothing was sent.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    #[error("the TLS handshake with {address} failed: {cause}")]
    Handshake { address: String, cause: io::Error },
    #[error("the connection to {address} failed: {cause}")]
    Connection { address: String, cause: String },
    #[error("{address} did not answer within {limit:?}")]
    Timeout { address: String, limit: Duration },
    /// Scripts match this phrase.
    #[error("Unexpected response code: {} ({body})", status.as_u16())]
    Status { status: StatusCode, body: String },
    #[error("the reply from {address} is not what an agent sends: {cause}")]
    Decode { address: String, cause: String },
}

impl Error {
    /// Whether the agent is up, but its servers are not yet ready to answer.
    pub fn is_leaderless(&self) -> bool {
        let phrases = ["No cluster leader", "No known Consul servers"];
        matches!(self, Self::Status { body, .. } if phrases.iter().any(|p| body.contains(p)))
    }

    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Connect { .. } | Self::Connection { .. } | Self::Timeout { .. } => true,
            Self::Status { status, .. } => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Invalid(_) | Self::Handshake { .. } | Self::Decode { .. } => false,
        }
    }
}
