//! The agent's own tokens, from its configuration and from the HTTP API.
//!
//! One that was set over HTTP wins. A reload gives the configuration's its place back, unless
//! tokens are persisted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::sync::watch;
use tribune_model::{AgentTokens, Result, Secret};
use tribune_seam::{AgentToken, Token};

use crate::file;

/// By their names under `acl.tokens`.
pub(crate) type Secrets = BTreeMap<String, Secret>;

pub(crate) struct Tokens {
    sources: Mutex<Sources>,
    /// Read by every request, which must not wait for the disk.
    current: ArcSwap<Secrets>,
    changes: watch::Sender<()>,
    file: Option<PathBuf>,
}

struct Sources {
    configured: Secrets,
    /// An empty one hides the configured token until the next reload or start.
    set: Secrets,
}

fn name(purpose: AgentToken) -> &'static str {
    match purpose {
        AgentToken::Default => "default",
        AgentToken::Agent => "agent",
        AgentToken::Dns => "dns",
        AgentToken::ConfigFileRegistration => "config_file_service_registration",
        AgentToken::Recovery => "agent_recovery",
    }
}

impl Tokens {
    pub fn load(configured: &AgentTokens, file: Option<&Path>) -> Result<Self> {
        let set = file.map(file::read).transpose()?.unwrap_or_default();
        let tokens = Self {
            sources: Mutex::new(Sources { configured: Secrets::new(), set }),
            current: ArcSwap::default(),
            changes: watch::Sender::default(),
            file: file.map(Path::to_owned),
        };
        tokens.reload(configured);
        Ok(tokens)
    }

    pub fn get(&self, purpose: AgentToken) -> Token {
        let current = self.current.load();
        let stand_in =
            || current.get(name(AgentToken::Default)).filter(|_| purpose != AgentToken::Recovery);
        Token(current.get(name(purpose)).or_else(stand_in).map(|secret| secret.0.clone()))
    }

    pub fn is_recovery(&self, secret: &str) -> bool {
        let current = self.current.load();
        let recovery = current.get(name(AgentToken::Recovery));
        recovery.is_some_and(|recovery| recovery.0.as_bytes().ct_eq(secret.as_bytes()).into())
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Blocks. A token that cannot be saved is not used either.
    pub fn set(&self, purpose: AgentToken, secret: Secret) -> Result<()> {
        let mut sources = self.sources.lock();
        let mut set = sources.set.clone();
        set.insert(name(purpose).into(), secret);
        if let Some(path) = &self.file {
            file::write(path, without_empty(set.clone()))?;
        }
        sources.set = set;
        tracing::info!(token = name(purpose), "updated one of the agent's ACL tokens");
        self.warn_if_hidden(&sources, name(purpose));
        self.publish(&sources);
        Ok(())
    }

    pub fn reload(&self, configured: &AgentTokens) {
        let configured = [
            (AgentToken::Default, &configured.default),
            (AgentToken::Agent, &configured.agent),
            (AgentToken::Dns, &configured.dns),
            (AgentToken::ConfigFileRegistration, &configured.config_file_service_registration),
            (AgentToken::Recovery, &configured.agent_recovery),
        ];
        let named =
            |(purpose, secret): (_, &Option<Secret>)| Some((name(purpose).into(), secret.clone()?));
        let configured: Secrets = configured.into_iter().filter_map(named).collect();
        let mut sources = self.sources.lock();
        sources.set = without_empty(std::mem::take(&mut sources.set));
        sources.configured = configured.clone();
        for (name, secret) in &configured {
            if self.file.is_none() && sources.set.remove(name).is_some_and(|set| set != *secret) {
                tracing::warn!(
                    "acl.tokens.{name} replaces the token that was set over HTTP: remove it from \
                     the configuration, or turn on acl.enable_token_persistence"
                );
            }
            self.warn_if_hidden(&sources, name);
        }
        self.publish(&sources);
    }

    fn warn_if_hidden(&self, sources: &Sources, name: &str) {
        let both = sources.configured.get(name).zip(sources.set.get(name));
        if self.file.is_some() && both.is_some_and(|(ours, set)| ours != set && !set.0.is_empty()) {
            tracing::warn!(
                "acl.tokens.{name} is hidden by a token that was set over HTTP and persisted: to use \
                 the configured one, set an empty token over HTTP and reload"
            );
        }
    }

    fn publish(&self, Sources { configured, set }: &Sources) {
        let current = without_empty(configured.clone().into_iter().chain(set.clone()).collect());
        let recovery = name(AgentToken::Recovery);
        for (name, secret) in &current {
            if name != recovery && Some(secret) == current.get(recovery) {
                tracing::warn!(
                    "the {name} token is also the agent_recovery token, and so has only its rights \
                     on this agent's own endpoints: give agent_recovery a secret of its own"
                );
            }
        }
        self.current.store(Arc::new(current));
        self.changes.send_replace(());
    }
}

fn without_empty(mut secrets: Secrets) -> Secrets {
    secrets.retain(|_, secret| !secret.0.is_empty());
    secrets
}
