//! What an agent is told about access control.

use crate::{DefaultPolicy, Secret};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccessSettings {
    /// `None` with ACLs off. The tokens are still sent to the servers, which may have them on.
    pub enforcement: Option<Enforcement>,
    pub tokens: AgentTokens,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enforcement {
    pub default_policy: DefaultPolicy,
    pub down_policy: DownPolicy,
    /// Whether tokens that were set over HTTP outlast a restart.
    pub persist_tokens: bool,
    /// Only on a server, as is `initial_management`.
    pub key_list_policy: bool,
    pub initial_management: Option<Secret>,
}

/// What an agent's own endpoints allow while no server answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DownPolicy {
    Allow,
    Deny,
    /// What each token was last known to allow. Also `async-cache`, since no request waits for a renewal.
    ExtendCache,
}

impl DownPolicy {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::ExtendCache => "extend-cache",
        }
    }
}

/// `acl.tokens`. None is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentTokens {
    pub default: Option<Secret>,
    pub agent: Option<Secret>,
    pub dns: Option<Secret>,
    pub config_file_service_registration: Option<Secret>,
    pub agent_recovery: Option<Secret>,
}

impl Secret {
    /// An empty secret means none, wherever one can be written.
    pub fn non_empty(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }
}
