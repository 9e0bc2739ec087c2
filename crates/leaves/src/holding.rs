//! One subject's certificate, and when to replace it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tribune_mesh::ca::signing_request;
use tribune_mesh::renewal_time;
use tribune_model::{
    Answer, CaRoots, Call, Error, Index, Leaf, Query, Response, Result, Subject, Timestamp,
};
use tribune_seam::{Caller, Cluster, Freshness, Token};

/// After a change of root, renewals are spread over this long. The old root stays trusted meanwhile.
const ROTATION_SPREAD: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// A certificate that is still good is not kept waiting for servers that are away.
const PATIENCE: Duration = Duration::from_secs(1);
/// Timers stand still while a machine is suspended, so the clock is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub struct Holding {
    subject: Subject,
    hosts: Vec<String>,
    held: Option<Certified>,
}

#[derive(Clone)]
pub struct Certified {
    pub leaf: Arc<Leaf>,
    /// The latest that are known, and their index.
    pub roots: Arc<CaRoots>,
    roots_index: Index,
    /// The ID of the root that signed it.
    signer: String,
    renew_at: Timestamp,
}

impl Holding {
    /// `hosts` are the DNS names and addresses to ask for.
    pub fn new(subject: Subject, hosts: Vec<String>) -> Self {
        Self { subject, hosts, held: None }
    }

    /// Renews the certificate if it is due. While that fails for want of servers, the old one
    /// serves until it expires.
    pub async fn current(&mut self, cluster: &dyn Cluster, token: &Token) -> Result<Certified> {
        if let Some(held) = &mut self.held {
            held.look_at_roots(cluster).await;
            if Timestamp::now() < held.renew_at {
                return Ok(held.clone());
            }
        }
        let renewed = self.sign(cluster, token).await;
        let usable = self.held.as_mut().filter(|held| Timestamp::now() < held.leaf.valid_before);
        match (renewed, usable) {
            (Ok(renewed), _) => Ok(self.held.insert(renewed).clone()),
            (Err(error), Some(held)) if !matches!(error, Error::Forbidden(_)) => {
                let (uri, expires) = (&held.leaf.service_uri, held.leaf.valid_before);
                tracing::warn!(%error, uri, %expires, "failed to renew a certificate");
                held.renew_at = after(RETRY_PAUSE).min(expires);
                Ok(held.clone())
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn sign(&self, cluster: &dyn Cluster, token: &Token) -> Result<Certified> {
        let (private_key, request) =
            signing_request(&self.hosts).map_err(|error| Error::Invalid(error.to_string()))?;
        let caller = Caller { token: token.clone(), ..Caller::default() };
        let call = Call::Sign { subject: self.subject.clone(), request };
        let Response::Issued(issued) = cluster.call(&caller, call).await? else {
            return Err(Error::unexpected());
        };
        let now = Timestamp::now();
        // From the clock, so that it differs from any index that a client had before a restart.
        let last = self.held.as_ref().map_or(0, |held| held.leaf.modify_index);
        let index = now.as_millisecond().unsigned_abs().max(last + 1);
        let renew_at = renewal_time(&issued, now, rand::random());
        let leaf = Leaf {
            serial_number: issued.serial_number,
            chain: issued.chain,
            private_key,
            service: match &self.subject {
                Subject::Service(name) | Subject::Ingress { service: name, .. } => name.to_string(),
                Subject::Agent(_) => String::new(),
            },
            service_uri: issued.uri,
            valid_after: issued.valid_after,
            valid_before: issued.valid_before,
            create_index: index,
            modify_index: index,
        };
        let (signer, roots) = (issued.roots.active_root_id.clone(), issued.roots);
        Ok(Certified { leaf: Arc::new(leaf), roots, roots_index: issued.index, signer, renew_at })
    }
}

impl Certified {
    /// Resolves when [`Holding::current`] may give something newer.
    pub async fn outdated(&self, cluster: &dyn Cluster) {
        let remaining = self.renew_at.duration_since(Timestamp::now());
        let remaining = Duration::try_from(remaining).unwrap_or_default().min(LONGEST_SLEEP);
        let roots_changed = async {
            let watched =
                cluster.watch(&any_server(), &Query::CaRoots, self.roots_index, remaining).await;
            if watched.is_err() {
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(remaining, roots_changed).await.ok();
    }

    async fn look_at_roots(&mut self, cluster: &dyn Cluster) {
        let read = timeout(PATIENCE, cluster.read(&any_server(), &Query::CaRoots)).await;
        // A server that lags still has the root before ours.
        if let Ok(Ok(reply)) = read
            && let Answer::CaRoots(roots) = reply.answer()
            && (reply.index > self.roots_index || roots.trust_domain != self.roots.trust_domain)
        {
            (self.roots, self.roots_index) = (roots.clone(), reply.index);
            if roots.active_root_id != self.signer {
                self.renew_at = self.renew_at.min(after(ROTATION_SPREAD.mul_f64(rand::random())));
            }
        }
    }
}

/// Roots are public, and must be seen to change whatever has become of the token.
fn any_server() -> Caller {
    Caller { freshness: Freshness::Stale { limit: None }, ..Caller::default() }
}

fn after(pause: Duration) -> Timestamp {
    Timestamp::now().saturating_add(pause).unwrap_or(Timestamp::MAX)
}
