//! A watch, from the config file or the `watch` command: what to follow, and whom to tell.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Status;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchPlan {
    pub target: WatchTarget,
    pub datacenter: Option<String>,
    pub token: Option<String>,
    pub stale: bool,
    /// A filter expression, for the targets whose endpoints take one.
    pub filter: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchTarget {
    Key(String),
    KeyPrefix(String),
    Services,
    Nodes,
    Service {
        name: String,
        tags: Vec<String>,
        passing_only: bool,
    },
    ServiceChecks(String),
    /// The checks in this status, or all of them.
    Checks(Option<Status>),
    /// Events of this name, or all of them.
    Event(Option<String>),
    /// A service of the local agent, by ID.
    AgentService(String),
    /// The mesh's.
    Roots,
    /// A service's certificate, with its key.
    Leaf(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchHandler {
    /// `args`: a program and its arguments.
    Program(Vec<String>),
    /// The older `handler`: a command for the shell.
    Shell(String),
    Http(HttpHandler),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpHandler {
    pub url: String,
    pub method: String,
    pub headers: BTreeMap<String, Vec<String>>,
    pub timeout: Duration,
    pub tls_skip_verify: bool,
}
