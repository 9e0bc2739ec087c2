//! What the servers say of each token in recent use, kept current by one watch for each.
//!
//! Only tokens that exist stay in the table. So a new token works the moment it is made, and a flood
//! of unknown ones displaces nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tribune_model::{
    ANONYMOUS_ACCESSOR_ID, ANONYMOUS_SECRET_ID, AclQuery, Answer, Authorizer, DefaultPolicy, Error,
    Grants, Principal, Query, Result, Secret,
};
use tribune_seam::{Caller, Cluster, Freshness, Reply, Token};

/// Beyond this many tokens, the one that has gone unused for longest is dropped.
pub const MAX_FOLLOWED: usize = 4096;
/// How many new tokens the servers are asked about at once.
pub const MAX_LOOKUPS: usize = 32;
/// How many new tokens may await an answer.
pub const MAX_WAITING: usize = 1024;
const MAX_SECRET_BYTES: usize = 4096;

const WATCH_WAIT: Duration = Duration::from_secs(60);
/// Longer than a cluster waits for a leader, so only a call that hangs meets it.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a new token waits for servers that are known to have been down.
const OUTAGE_PATIENCE: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const IDLE_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) enum Resolution {
    Known(Arc<Principal>),
    Refused(Error),
    Down { last: Option<Arc<Principal>>, cause: Error },
}

/// `None` until the first answer.
type Latest = Option<Resolution>;

pub(crate) struct Resolver(Arc<Inner>);

struct Inner {
    cluster: Arc<dyn Cluster>,
    default_policy: DefaultPolicy,
    table: Mutex<Table>,
    lookups: Semaphore,
    /// Why the last call to a server failed, unless a later one was answered.
    outage: Mutex<Option<Error>>,
    warned_of_mismatch: AtomicBool,
}

/// By secret.
#[derive(Default)]
struct Table {
    waiting: HashMap<String, Entry>,
    followed: HashMap<String, Entry>,
}

struct Entry {
    latest: watch::Sender<Latest>,
    added: Instant,
    used: Instant,
    _follower: AbortOnDropHandle<()>,
}

impl Resolution {
    pub fn last_known(&self) -> Option<&Arc<Principal>> {
        match self {
            Self::Known(principal) => Some(principal),
            Self::Down { last, .. } => last.as_ref(),
            Self::Refused(_) => None,
        }
    }
}

impl Resolver {
    /// `default_policy` is this agent's own, which holds where it is stricter than the servers'.
    pub fn new(cluster: Arc<dyn Cluster>, default_policy: DefaultPolicy) -> Self {
        Self(Arc::new(Inner {
            cluster,
            default_policy,
            table: Mutex::default(),
            lookups: Semaphore::new(MAX_LOOKUPS),
            outage: Mutex::default(),
            warned_of_mismatch: AtomicBool::new(false),
        }))
    }

    pub async fn resolve(&self, secret: &str) -> Resolution {
        let (mut latest, added) = match self.enter(secret) {
            Ok(entry) => entry,
            Err(error) => return Resolution::Refused(error),
        };
        if latest.borrow().is_none() {
            let answered = timeout_at(added + OUTAGE_PATIENCE, latest.changed()).await.is_ok();
            if !answered {
                if let Some(cause) = self.0.outage.lock().clone() {
                    return Resolution::Down { last: None, cause };
                }
                latest.changed().await.ok();
            }
        }
        let stopped = || Resolution::Refused(Error::Failed("The agent is shutting down".into()));
        latest.borrow().clone().unwrap_or_else(stopped)
    }

    /// `None` unless the token is being followed. The channel closes once it no longer is.
    pub fn subscribe(&self, secret: &str) -> Option<watch::Receiver<Latest>> {
        Some(self.0.table.lock().followed.get(secret)?.latest.subscribe())
    }

    fn enter(&self, secret: &str) -> Result<(watch::Receiver<Latest>, Instant)> {
        if secret.len() > MAX_SECRET_BYTES {
            return Err(Error::unknown_token());
        }
        let (Table { waiting, followed }, now) = (&mut *self.0.table.lock(), Instant::now());
        if let Some(entry) = followed.get_mut(secret).or_else(|| waiting.get_mut(secret)) {
            entry.used = now;
            return Ok((entry.latest.subscribe(), entry.added));
        }
        if waiting.len() >= MAX_WAITING {
            return Err(Error::Failed(format!(
                "Too many new ACL tokens: this agent is already asking the servers about \
                 {MAX_WAITING}, so try again shortly"
            )));
        }
        let (latest, receiver) = watch::channel(None);
        let follower = AbortOnDropHandle::new(tokio::spawn(self.0.clone().follow(secret.into())));
        waiting.insert(secret.into(), Entry { latest, added: now, used: now, _follower: follower });
        Ok((receiver, now))
    }
}

impl Drop for Resolver {
    fn drop(&mut self) {
        *self.0.table.lock() = Table::default();
    }
}

impl Inner {
    async fn follow(self: Arc<Self>, secret: String) {
        // The anonymous token goes unnamed, so that a server that has yet to make it still answers.
        let token = Token((secret != ANONYMOUS_SECRET_ID).then(|| secret.clone()));
        let caller =
            Caller { token, datacenter: None, freshness: Freshness::Stale { limit: None } };
        let query = Query::Acl(AclQuery::GrantsOfSecret(Secret(secret.clone())));
        let read = async || {
            let _turn = self.lookups.acquire().await;
            within(CALL_TIMEOUT, self.cluster.read(&caller, &query)).await
        };
        let (mut answer, mut last) = (read().await, None);
        loop {
            let resolution = self.interpret(&caller, &answer, &mut last);
            if !self.table.lock().publish(&secret, resolution, Instant::now()) {
                return;
            }
            answer = match answer {
                Ok(Reply { index, .. }) => {
                    let watch = self.cluster.watch(&caller, &query, index, WATCH_WAIT);
                    within(WATCH_WAIT + CALL_TIMEOUT, watch).await
                }
                // With no turn: in an outage these would keep new tokens waiting.
                Err(_) => {
                    sleep(RETRY_PAUSE).await;
                    within(CALL_TIMEOUT, self.cluster.read(&caller, &query)).await
                }
            };
        }
    }

    /// Unchanged grants keep their principal, by which open requests know that nothing changed.
    fn interpret(
        &self,
        caller: &Caller,
        answer: &Result<Reply>,
        last: &mut Option<(Arc<Grants>, Arc<Principal>)>,
    ) -> Resolution {
        // A cluster holds a request only for these. Its other failures come at once.
        *self.outage.lock() = answer.as_ref().err().filter(|it| it.is_transient()).cloned();
        let grants = match answer.as_ref().map(Reply::answer) {
            Ok(Answer::Grants(Some(grants))) => grants,
            // The first leader has yet to make the anonymous token.
            Ok(Answer::Grants(None)) if caller.token.0.is_none() => {
                let nothing = Authorizer::new(DefaultPolicy::Deny, []);
                return Resolution::Known(crate::principal(ANONYMOUS_ACCESSOR_ID.into(), nothing));
            }
            Ok(Answer::Grants(None)) => return Resolution::Refused(Error::unknown_token()),
            Ok(_) => return Resolution::Refused(Error::unexpected()),
            Err(cause) if cause.is_transient() || matches!(cause, Error::Failed(_)) => {
                let last = last.as_ref().map(|(_, principal)| principal.clone());
                return Resolution::Down { last, cause: cause.clone() };
            }
            Err(Error::AclDisabled) => return Resolution::Refused(self.mismatch()),
            Err(error) => return Resolution::Refused(error.clone()),
        };
        if let Some((_, principal)) = last.as_ref().filter(|(known, _)| known == grants) {
            return Resolution::Known(principal.clone());
        }
        let default_policy = match self.default_policy {
            DefaultPolicy::Deny => DefaultPolicy::Deny,
            DefaultPolicy::Allow => grants.default_policy,
        };
        match (Grants { default_policy, ..Grants::clone(grants) }).principal().map(Arc::new) {
            Ok(principal) => Resolution::Known(last.insert((grants.clone(), principal)).1.clone()),
            Err(error) => Resolution::Refused(error),
        }
    }

    fn mismatch(&self) -> Error {
        let cause = "this agent has ACLs on and its servers have them off, so no token can be \
                     checked: set acl.enabled alike on all of them";
        if !self.warned_of_mismatch.swap(true, Ordering::Relaxed) {
            tracing::error!("refusing requests to this agent's own endpoints: {cause}");
        }
        Error::Forbidden(format!("Permission denied: {cause}"))
    }
}

impl Table {
    /// Returns whether the token is still to be followed.
    fn publish(&mut self, secret: &str, resolution: Resolution, now: Instant) -> bool {
        let Some(entry) = self.waiting.remove(secret).or_else(|| self.followed.remove(secret))
        else {
            return false;
        };
        let stays = match &resolution {
            Resolution::Known(_) => now - entry.last_use(now) < IDLE_LIMIT,
            // Nothing could bring it back before the outage ends.
            Resolution::Down { last, .. } => last.is_some(),
            Resolution::Refused(_) => false,
        };
        entry.latest.send_replace(Some(resolution));
        if stays {
            if self.followed.len() >= MAX_FOLLOWED {
                let idlest = self.followed.iter().min_by_key(|(_, entry)| entry.last_use(now));
                idlest.map(|(secret, _)| secret.clone()).and_then(|it| self.followed.remove(&it));
            }
            self.followed.insert(secret.into(), entry);
        }
        stays
    }
}

impl Entry {
    /// A request that stays open is using its token all the while.
    fn last_use(&self, now: Instant) -> Instant {
        if self.latest.is_closed() { self.used } else { now }
    }
}

async fn within(limit: Duration, call: impl Future<Output = Result<Reply>>) -> Result<Reply> {
    let late = |_| Error::Interrupted(format!("no server answered within {limit:?}"));
    timeout(limit, call).await.map_err(late)?
}
