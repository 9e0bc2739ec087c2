//! Access control on any agent: its own tokens, and the decisions for its own endpoints.
//!
//! `tokens` says which secret serves which purpose, and `file` keeps those that were set over HTTP.
//! `resolver` learns from the servers what a caller's token allows, and follows it as it changes.

mod file;
mod resolver;
mod tokens;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::sleep;
use tribune_acl::Rules;
use tribune_model::{
    ANONYMOUS_SECRET_ID, AccessSettings, AgentTokens, Authorizer, DefaultPolicy, DownPolicy,
    Enforcement, Error, Principal, Result, Secret, Timestamp,
};
use tribune_seam::{AgentToken, Cluster, Guard, Token};

pub use crate::resolver::{MAX_FOLLOWED, MAX_LOOKUPS, MAX_WAITING};
use crate::resolver::{Resolution, Resolver};
use crate::tokens::Tokens;

/// How often an open request asks again about a token that no watch follows.
const UNFOLLOWED_PAUSE: Duration = Duration::from_millis(500);

pub struct AgentGuard {
    tokens: Arc<Tokens>,
    /// `None` with ACLs off.
    enforcer: Option<Enforcer>,
}

struct Enforcer {
    resolver: Resolver,
    default_policy: DefaultPolicy,
    down_policy: DownPolicy,
    servers_deny: AtomicBool,
    recovery: Arc<Principal>,
    /// Everyone, under `down_policy = "allow"`.
    unchecked: Arc<Principal>,
}

impl AgentGuard {
    /// `file` is where `enable_token_persistence` keeps tokens, if the agent has a data directory.
    pub fn new(
        settings: &AccessSettings,
        node_name: &str,
        file: Option<&Path>,
        cluster: Arc<dyn Cluster>,
    ) -> Result<Self> {
        let enforcement = settings.enforcement.as_ref();
        let persist = enforcement.is_some_and(|it| it.persist_tokens);
        if let Some(file) = file.filter(|file| !persist && file.exists()) {
            let file = file.display();
            tracing::warn!(%file, "ignoring saved tokens: acl.enable_token_persistence is off");
        }
        Ok(Self {
            tokens: Arc::new(Tokens::load(&settings.tokens, file.filter(|_| persist))?),
            enforcer: enforcement.map(|it| Enforcer::new(it, node_name, cluster)),
        })
    }

    pub fn reload(&self, configured: &AgentTokens) {
        self.tokens.reload(configured);
    }

    /// Ticks whenever one of the agent's tokens is set or changes.
    pub fn token_changes(&self) -> watch::Receiver<()> {
        self.tokens.changes()
    }

    /// For [`Guard::default_policy`] to report before any token has been resolved.
    pub fn note_servers_default(&self, policy: DefaultPolicy) {
        if let Some(enforcer) = &self.enforcer {
            enforcer.servers_deny.store(policy == DefaultPolicy::Deny, Ordering::Relaxed);
        }
    }
}

#[async_trait]
impl Guard for AgentGuard {
    fn default_policy(&self) -> Option<DefaultPolicy> {
        self.enforcer.as_ref().map(Enforcer::default_policy)
    }

    fn token(&self, purpose: AgentToken) -> Token {
        self.tokens.get(purpose)
    }

    async fn set_token(&self, purpose: AgentToken, secret: Secret) -> Result<()> {
        self.enforcer.as_ref().ok_or(Error::AclDisabled)?;
        let tokens = self.tokens.clone();
        let task = tokio::task::spawn_blocking(move || tokens.set(purpose, secret));
        task.await.map_err(|error| Error::Failed(error.to_string()))?
    }

    async fn identify(&self, token: &Token) -> Result<Option<Arc<Principal>>> {
        let Some(enforcer) = &self.enforcer else { return Ok(None) };
        let secret = secret_of(token);
        if self.tokens.is_recovery(secret) {
            return Ok(Some(enforcer.recovery.clone()));
        }
        enforcer.decide(enforcer.resolver.resolve(secret).await).map(Some)
    }

    async fn outdated(&self, token: &Token, known: &Arc<Principal>) {
        let Some(enforcer) = &self.enforcer else { return std::future::pending().await };
        let secret = secret_of(token);
        let was_recovery = Arc::ptr_eq(known, &enforcer.recovery);
        let mut changes = self.tokens.changes();
        let recovery_changed =
            changes.wait_for(|()| self.tokens.is_recovery(secret) != was_recovery);
        tokio::select! {
            _ = recovery_changed => {}
            () = enforcer.outdated(secret, known), if !was_recovery => {}
            () = expiry(known) => {}
        }
    }
}

impl Enforcer {
    fn new(settings: &Enforcement, node_name: &str, cluster: Arc<dyn Cluster>) -> Self {
        let rules = ("the agent recovery token".into(), Arc::new(Rules::agent_recovery(node_name)));
        let recovery = Authorizer::new(DefaultPolicy::Deny, [rules]);
        Self {
            resolver: Resolver::new(cluster, settings.default_policy),
            default_policy: settings.default_policy,
            down_policy: settings.down_policy,
            servers_deny: AtomicBool::new(false),
            recovery: principal(format!("agent-recovery:{node_name}"), recovery),
            unchecked: principal("down-policy".into(), Authorizer::new(DefaultPolicy::Allow, [])),
        }
    }

    fn default_policy(&self) -> DefaultPolicy {
        match self.servers_deny.load(Ordering::Relaxed) {
            true => DefaultPolicy::Deny,
            false => self.default_policy,
        }
    }

    fn decide(&self, resolution: Resolution) -> Result<Arc<Principal>> {
        resolution.last_known().map_or(Ok(()), |it| it.require_unexpired(Timestamp::now))?;
        match (resolution, self.down_policy) {
            (Resolution::Known(principal), _)
            | (Resolution::Down { last: Some(principal), .. }, DownPolicy::ExtendCache) => {
                Ok(principal)
            }
            (Resolution::Refused(error), _) => Err(error),
            (Resolution::Down { .. }, DownPolicy::Allow) => Ok(self.unchecked.clone()),
            (Resolution::Down { cause, .. }, DownPolicy::Deny | DownPolicy::ExtendCache) => {
                Err(Error::Forbidden(format!(
                    "Permission denied: no server can say what this token allows ({cause}), and \
                     acl.down_policy does not let it in. The agent_recovery token needs no server"
                )))
            }
        }
    }

    async fn outdated(&self, secret: &str, known: &Arc<Principal>) {
        let stands = |resolution: Resolution| {
            self.decide(resolution).is_ok_and(|now| Arc::ptr_eq(&now, known))
        };
        if let Some(mut changes) = self.resolver.subscribe(secret)
            && changes.wait_for(|now| !now.clone().is_some_and(stands)).await.is_ok()
        {
            return;
        }
        sleep(UNFOLLOWED_PAUSE).await;
    }
}

fn secret_of(token: &Token) -> &str {
    token.0.as_deref().filter(|secret| !secret.is_empty()).unwrap_or(ANONYMOUS_SECRET_ID)
}

fn principal(accessor_id: String, authorizer: Authorizer) -> Arc<Principal> {
    Arc::new(Principal { accessor_id, expires: None, authorizer })
}

async fn expiry(principal: &Principal) {
    let Some(expires) = principal.expires else { return std::future::pending().await };
    sleep(expires.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
}
