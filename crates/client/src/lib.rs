//! A typed client for the HTTP API. It works against Consul too.

mod acl;
mod agent;
mod autopilot;
mod catalog;
mod endpoint;
mod error;
mod gossip;
mod intentions;
mod kv;
mod lock;
mod mesh;
mod operator;
mod request;
mod session;
mod settings;
mod snapshot;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;

use http::HeaderValue;

pub use acl::{AclResource, ExpandedToken, Explained, PolicyTemplate};
pub use agent::{LogStream, MemberQuery};
pub use autopilot::{AutopilotServer, AutopilotSettings, AutopilotState};
pub use catalog::{CatalogQuery, ServiceTags};
pub use endpoint::Endpoint;
pub use error::Error;
pub use gossip::KeyChange;
pub use intentions::End;
pub use kv::{Condition, check_key};
pub use lock::{Lock, LockError};
pub use mesh::{ChainEffect, Since};
pub use operator::ServiceUsage;
pub use request::{Block, Indexed, Request};
pub use settings::Settings;
pub use snapshot::Download;
pub use tls::TlsSettings;

/// An agent, and who is asking it. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    endpoint: Endpoint,
    /// Where a reverse proxy has mounted the API; usually empty.
    path_prefix: String,
    token: Option<String>,
    basic_auth: Option<HeaderValue>,
    datacenter: Option<String>,
    namespace: Option<String>,
    partition: Option<String>,
    stale: bool,
    patience: std::time::Duration,
}

impl Client {
    /// Plain HTTP to this address. The environment is not read.
    pub fn tcp(address: SocketAddr) -> Self {
        Self::at(Endpoint::tcp(address))
    }

    /// Plain HTTP over this socket. The environment is not read.
    pub fn unix(path: impl Into<PathBuf>) -> Self {
        Self::at(Endpoint::unix(path.into()))
    }

    fn at(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            path_prefix: String::new(),
            token: None,
            basic_auth: None,
            datacenter: None,
            namespace: None,
            partition: None,
            stale: false,
            patience: request::PATIENCE,
        }
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub fn is_https(&self) -> bool {
        self.endpoint.is_https()
    }

    /// Sends this token from now on. `None` keeps the present one.
    pub fn with_token(self, token: Option<String>) -> Self {
        Self { token: non_empty(token).or(self.token), ..self }
    }

    /// How long an agent has to answer, beyond any wait that a request asks for.
    pub fn with_patience(self, patience: std::time::Duration) -> Self {
        Self { patience, ..self }
    }

    /// Asks this datacenter from now on. `None` keeps the present one.
    pub fn with_datacenter(self, datacenter: Option<String>) -> Self {
        Self { datacenter: non_empty(datacenter).or(self.datacenter), ..self }
    }

    /// Whether any server may answer a read, rather than only the leader.
    pub fn with_stale(self, stale: bool) -> Self {
        Self { stale, ..self }
    }
}

/// Go has no absent string, so an empty setting is no setting.
fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
