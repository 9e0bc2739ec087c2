//! Keeping the catalog in line with this agent, through servers that may be slow or gone.
//!
//! One task pushes changes, in order. Another compares everything with the catalog, which others
//! can write to too, and marks what differs for the first. Neither waits for the other's calls: a
//! push sends whatever is current, so a comparison that is out of date costs only a needless write.

mod difference;

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tribune_model::{Answer, CheckScope, Error, Query, Request, Result, Selection};
use tribune_seam::Caller;

use crate::Inner;

const CONCURRENT_WRITES: usize = 64;
/// Longer than a cluster waits for a leader, so only a call that hangs meets it.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a local write waits to be in the catalog.
const WRITE_PATIENCE: Duration = Duration::from_secs(1);
const RECONCILE_INTERVAL: Duration = Duration::from_secs(60);
const MIN_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(15);
const RESYNC_DELAY: Duration = Duration::from_millis(500);

/// Numbers the requests for a push. A push answers all that were made before it was planned.
pub(crate) type Ticket = u64;

#[derive(Default)]
pub(crate) struct Syncing {
    pub progress: watch::Sender<Progress>,
    pub resync: Notify,
    push: Notify,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    /// The last ticket that a push has answered, well or badly.
    attempted: Ticket,
    /// The last ticket up to which the catalog is known to have everything.
    delivered: Option<Ticket>,
    /// Whether all that the catalog lacks is marked as unpushed. Only a comparison sets it.
    compared: bool,
    /// Whether the last attempt failed.
    failing: bool,
    failures: u64,
}

impl Progress {
    pub fn has_synced(&self) -> bool {
        self.delivered.is_some()
    }

    fn fail(&mut self) {
        *self = Self { compared: false, failing: true, failures: self.failures + 1, ..*self };
    }
}

impl Inner {
    pub(crate) fn request_push(&self) -> Ticket {
        let mut state = self.state.lock();
        state.ticket += 1;
        self.syncing.push.notify_one();
        state.ticket
    }

    /// Lets a client read its own write from the catalog, but never holds it up for the servers.
    pub(crate) async fn await_push(&self, ticket: Ticket) {
        let over = self.progress_until(|now| now.failing || now.attempted >= ticket);
        timeout(WRITE_PATIENCE, over).await.ok();
    }

    pub(crate) async fn progress_until(&self, reached: impl FnMut(&Progress) -> bool) {
        self.syncing.progress.subscribe().wait_for(reached).await.ok();
    }

    fn progress(&self) -> Progress {
        *self.syncing.progress.borrow()
    }

    pub(crate) async fn keep_pushing(&self) {
        loop {
            self.syncing.push.notified().await;
            self.push().await;
        }
    }

    /// What fails is not kept: the comparison that follows finds it again.
    async fn push(&self) {
        let (ticket, complete, phases) = {
            let mut state = self.state.lock();
            let compared = self.progress().compared;
            (state.ticket, compared, difference::plan(&mut state, compared))
        };
        let wrote = phases.iter().any(|requests| !requests.is_empty());
        let result = self.send(phases).await;
        if let Err(error) = &result {
            tracing::warn!(%error, "failed to update the catalog; will retry");
        }
        self.syncing.progress.send_modify(|progress| {
            progress.attempted = ticket;
            match result {
                Err(_) => progress.fail(),
                Ok(()) if complete => {
                    (progress.delivered, progress.failing) = (Some(ticket), false)
                }
                Ok(()) => progress.failing &= !wrote,
            }
        });
    }

    /// A refusal concerns one write. After any other failure the rest would only fail as slowly,
    /// or worse, take the checks from a service that is still listed.
    async fn send(&self, phases: [Vec<Request>; 3]) -> Result<()> {
        let caller = Caller::default();
        let mut refusal = Ok(());
        for requests in phases {
            let mut writes = stream::iter(requests)
                .map(|request| within(CALL_TIMEOUT, self.cluster.write(&caller, request)))
                .buffer_unordered(CONCURRENT_WRITES);
            while let Some(result) = writes.next().await {
                match result {
                    Ok(_) => {}
                    Err(outage @ (Error::NoLeader | Error::Failed(_))) => return Err(outage),
                    Err(error) => refusal = Err(error),
                }
            }
        }
        refusal
    }

    pub(crate) async fn keep_reconciling(&self) {
        let mut retry = MIN_RETRY;
        loop {
            self.reconcile().await;
            let next_is_due = async {
                if self.progress().compared {
                    retry = MIN_RETRY;
                    let failure = self.progress_until(|now| !now.compared);
                    if timeout(jittered(RECONCILE_INTERVAL), failure).await.is_err() {
                        return;
                    }
                }
                sleep(jittered(retry)).await;
                retry = MAX_RETRY.min(retry * 2);
            };
            tokio::select! {
                () = next_is_due => {}
                () = self.syncing.resync.notified() => {
                    retry = MIN_RETRY;
                    sleep(jittered(RESYNC_DELAY)).await;
                }
            }
        }
    }

    async fn reconcile(&self) {
        if let Err(error) = self.compare().await {
            tracing::warn!(%error, "failed to read this node from the catalog; will retry");
            return self.syncing.progress.send_modify(Progress::fail);
        }
        let ticket = self.request_push();
        self.progress_until(|now| now.attempted >= ticket).await;
    }

    async fn compare(&self) -> Result<()> {
        let before = self.progress();
        let (caller, node) = (Caller::default(), self.state.lock().node.key());
        let checks = Query::Checks(CheckScope::Node(node.clone()), Selection::default());
        let services = Query::NodeServices { node, filter: String::new() };
        let read = |query| within(CALL_TIMEOUT, self.cluster.read(&caller, query));
        let (services, checks) = tokio::try_join!(read(&services), read(&checks))?;
        let (Answer::NodeServices(listed), Answer::Checks(checks)) =
            (services.answer(), checks.answer())
        else {
            return Err(Error::Failed("the server answered another question".into()));
        };
        let mut state = self.state.lock();
        if difference::adopt_overridden_tags(&mut state, listed.as_ref(), before.delivered) {
            self.service_changes.send_replace(());
        }
        difference::mark(&mut state, listed.as_ref(), checks);
        // A write that failed since the read began may have left what the read did not see.
        self.syncing.progress.send_modify(|now| now.compared = now.failures == before.failures);
        Ok(())
    }
}

/// Bounds a call to the cluster, which may be talking to a server that has died.
pub(crate) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Failed(format!("no server answered within {limit:?}"));
    timeout(limit, call).await.map_err(late)?
}

/// Spreads out agents that started, or lost their servers, at the same moment.
fn jittered(mean: Duration) -> Duration {
    mean.mul_f64(rand::random_range(0.5..1.5))
}
