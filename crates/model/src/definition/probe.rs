//! One attempt to find out whether something is healthy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Probe {
    Http(HttpProbe),
    Tcp {
        address: String,
        tls: Option<ProbeTls>,
    },
    Udp {
        address: String,
    },
    /// `target` is `host:port`, or `host:port/service`.
    Grpc {
        target: String,
        tls: Option<ProbeTls>,
    },
    H2Ping {
        address: String,
        tls: Option<ProbeTls>,
    },
    /// A program and its arguments, run without a shell. Never empty.
    Script {
        args: Vec<String>,
    },
    /// A script, run in a container.
    Docker {
        container: String,
        args: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpProbe {
    pub url: String,
    /// Never empty.
    pub method: String,
    pub headers: BTreeMap<String, Vec<String>>,
    pub body: String,
    pub disable_redirects: bool,
    /// Applies whenever the URL, or one it redirects to, is HTTPS.
    pub tls: ProbeTls,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbeTls {
    /// The name to ask for and to verify, if not the address's host.
    pub server_name: Option<String>,
    pub skip_verify: bool,
}

impl Probe {
    /// The check's `Type` in the API.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Http(_) => "http",
            Self::Tcp { .. } => "tcp",
            Self::Udp { .. } => "udp",
            Self::Grpc { .. } => "grpc",
            Self::H2Ping { .. } => "h2ping",
            Self::Script { .. } => "script",
            Self::Docker { .. } => "docker",
        }
    }

    /// Whether it runs a command of its author's choosing.
    pub fn is_script(&self) -> bool {
        matches!(self, Self::Script { .. } | Self::Docker { .. })
    }
}
