//! Keeping the catalog in line with this agent, through servers that may be slow or gone.
//!
//! One task pushes changes, in order. Another compares everything with the catalog, which others
//! can write to too, and marks what differs for the first. Neither waits for the other's calls: a
//! push sends whatever is current, so a comparison that is out of date costs only a needless write.

mod difference;
mod plan;
mod refusals;
mod send;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tribune_model::{Answer, CheckScope, Error, Query, Result, Selection};
use tribune_seam::{AgentToken, Caller};

use self::refusals::{Refusals, Subject};
use crate::Inner;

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
    refusals: Mutex<Refusals>,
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
    /// How often ACLs have refused something. That is no failure: it concerns only what was refused.
    refusals: u64,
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

    pub(crate) async fn keep_pushing(self: &Arc<Self>) {
        loop {
            self.syncing.push.notified().await;
            self.push().await;
        }
    }

    /// What fails is not kept: the comparison that follows finds it again.
    async fn push(self: &Arc<Self>) {
        let (ticket, complete, mut plan) = {
            let mut state = self.state.lock();
            let compared = self.progress().compared;
            (state.ticket, compared, plan::plan(&mut state, &*self.guard, compared))
        };
        let wrote = plan.phases.iter().any(|writes| !writes.is_empty());
        let result = self.send(plan.phases, &mut plan.settled).await;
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
        if !plan.settled.is_empty() {
            let forgotten = self.commit(|edit| {
                plan.settled.into_iter().for_each(|removal| edit.settle(removal));
                Ok(())
            });
            if let Err(error) = forgotten.await {
                tracing::warn!(%error, "failed to record that the catalog is rid of a service or check");
            }
        }
    }

    pub(crate) async fn keep_reconciling(&self) {
        let (mut retry, mut retry_refused) = (MIN_RETRY, MIN_RETRY);
        let mut token_changes = self.token_changes.subscribe();
        loop {
            let refusals = self.progress().refusals;
            self.reconcile().await;
            if self.progress().refusals == refusals {
                retry_refused = MIN_RETRY;
            }
            let next_is_due = async {
                if self.progress().compared {
                    retry = MIN_RETRY;
                    // What is missing is often a token or policy that is just being made.
                    let refusal = async {
                        self.progress_until(|now| now.refusals > refusals).await;
                        sleep(jittered(retry_refused)).await;
                        retry_refused = RECONCILE_INTERVAL.min(retry_refused * 2);
                    };
                    tokio::select! {
                        () = self.progress_until(|now| !now.compared) => {}
                        () = refusal => return,
                        () = sleep(jittered(RECONCILE_INTERVAL)) => return,
                    }
                }
                sleep(jittered(retry)).await;
                retry = MAX_RETRY.min(retry * 2);
            };
            tokio::select! {
                () = next_is_due => {}
                _ = token_changes.changed() => (retry, retry_refused) = (MIN_RETRY, MIN_RETRY),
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
        let caller = Caller { token: self.guard.token(AgentToken::Agent), ..Caller::default() };
        let node = self.state.lock().node.key();
        let checks = Query::Checks(CheckScope::Node(node.clone()), Selection::default());
        let services = Query::NodeServices { node, filter: String::new(), central_defaults: false };
        let read = |query| within(CALL_TIMEOUT, self.cluster.read(&caller, query));
        let replies = tokio::try_join!(read(&services), read(&checks));
        let (listed, checks) = match replies.as_ref().map(|(one, two)| (one.answer(), two.answer()))
        {
            Ok((Answer::NodeServices(listed), Answer::Checks(checks))) => {
                self.syncing.refusals.lock().accept(&Subject::Comparison);
                (listed.as_ref(), &checks[..])
            }
            Ok(_) => return Err(Error::Failed("the server answered another question".into())),
            // As with a token that may see nothing, everything is sent: others' tokens may be good.
            Err(error @ Error::Forbidden(_)) => {
                self.note_refusal(
                    Subject::Comparison,
                    error,
                    "set acl.tokens.agent to a token that exists",
                );
                (None, &[][..])
            }
            Err(error) => return Err(error.clone()),
        };
        self.syncing.refusals.lock().forget_old();
        let mut state = self.state.lock();
        if difference::adopt_overridden_tags(&mut state, listed, before.delivered) {
            self.service_changes.send_replace(());
        }
        difference::mark(&mut state, listed, checks);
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
