//! Why a request failed. Each protocol edge translates these in one place.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// The request is malformed.
    #[error("{0}")]
    Invalid(String),
    /// The token is unknown, or may not do this.
    #[error("{0}")]
    Forbidden(String),
    #[error("ACL support disabled")]
    AclDisabled,
    /// What the request names does not exist.
    #[error("{0}")]
    NotFound(String),
    /// A server turned the request down. Consul reports these as its own failures.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    TooLarge(String),
    /// The request needs a feature that tribune does not have.
    #[error("{0}")]
    Unsupported(String),
    #[error("No path to datacenter {0:?}: tribune does not federate, so name this one or none")]
    UnknownDatacenter(String),
    #[error("No cluster leader")]
    NoLeader,
    /// A server was lost on the way. A write may or may not have been applied.
    #[error("{0}")]
    Interrupted(String),
    /// The agent or server could not do its part, through no fault of the request.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether another attempt, or another server, may do better.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::NoLeader | Self::Interrupted(_))
    }

    pub fn unknown_service(id: &str) -> Self {
        Self::NotFound(format!(
            "Unknown service ID {id:?}. Ensure that the service ID is passed, not the service name."
        ))
    }

    pub fn unknown_check(id: &str) -> Self {
        Self::NotFound(format!(
            "Unknown check ID {id:?}. Ensure that the check ID is passed, not the check name."
        ))
    }

    pub fn no_service_for_check(id: &str) -> Self {
        Self::Rejected(format!(
            "ServiceID {id:?} does not exist: register the service first, and give its ID, not its \
             name"
        ))
    }

    /// For a result of the wrong kind, which only a server of another version could give.
    pub fn unexpected() -> Self {
        Self::Failed("The server gave a result of the wrong kind".into())
    }
}

/// What is wrong with a definition, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// The field at fault, as a config file spells it, so that a finding can point at its line.
    pub field: &'static str,
    pub message: String,
}

impl Invalid {
    pub fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid.message)
    }
}
