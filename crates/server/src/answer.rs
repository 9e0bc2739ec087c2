//! The seam, answered from this server's own copy of the store.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tribune_model::{Call, Index, Outcome, Query, Request, Response, Result, WriteId};
use tribune_seam::{Caller, Freshness, Reply};
use tribune_store::{Admission, Change, admit, admit_txn};

use crate::cache::Entry;
use crate::timing::Timing;
use crate::{Server, consensus_error, new_id};

/// For an index that a restored state has never reached. It is from the history that was lost,
/// unless this server is a moment behind.
const LOST_INDEX_WAIT: Duration = Duration::from_millis(250);

impl Server {
    pub(crate) fn read_now(&self, query: &Query) -> Result<Reply> {
        let (entry, reused) = self.lookup(query)?;
        Ok(self.reply(&entry, reused))
    }

    pub(crate) async fn read_here(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.confirm_freshness(caller).await?;
        self.read_now(query)
    }

    pub(crate) async fn watch_here(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        deadline: Instant,
    ) -> Result<Reply> {
        let (known, _) = self.lookup(query)?;
        let is_lost = known.restored_at > 0 && seen > self.published.state.load().index();
        let deadline =
            if is_lost { deadline.min(Instant::now() + LOST_INDEX_WAIT) } else { deadline };
        if !known.is_news_after(seen)
            && let Ok(changed) = timeout_at(deadline, self.next_answer(query, seen, known)).await
        {
            changed?;
        }
        self.read_here(caller, query).await
    }

    pub(crate) async fn write_here(
        &self,
        id: Option<WriteId>,
        mut request: Request,
    ) -> Result<Outcome> {
        let _timing = Timing::of(&request);
        admit(&mut request, &self.admission())?;
        if let Request::Txn(ops) = &mut request
            && let Err(faults) = admit_txn(ops, &self.admission())
        {
            return Ok(Outcome::Txn(Err(faults)));
        }
        self.commit(id, Change::Request(request)).await
    }

    pub(crate) async fn call_here(&self, caller: &Caller, call: &Call) -> Result<Response> {
        self.confirm_freshness(caller).await?;
        let state = || self.published.state.load();
        Ok(match call {
            Call::RenewSession(id) => {
                let session = state().session(id).cloned();
                let timers = &self.published.session_timers;
                Response::Session(session.filter(|session| timers.renew(session)))
            }
            Call::ReadTxn(ops) => {
                let mut ops = ops.clone();
                let admitted = admit_txn(&mut ops, &self.admission());
                Response::Txn(admitted.and_then(|()| state().evaluate(ops)))
            }
            Call::RaftConfiguration => Response::Raft(self.raft_configuration()),
            Call::RemoveServer(server) => Box::pin(self.remove_server(server)).await?,
            Call::TransferLeadership(to) => {
                Box::pin(self.transfer_leadership(to.as_deref())).await?
            }
            Call::AutopilotConfig => Response::AutopilotConfig(self.autopilot_config()),
            Call::ClusterHealth => Response::ClusterHealth(self.cluster_health()?),
            Call::Usage => Response::Usage(state().usage()),
            Call::Standing => Response::Standing(self.standing()),
        })
    }

    async fn confirm_freshness(&self, caller: &Caller) -> Result<()> {
        match caller.freshness {
            // Boxed, because a watch keeps its future for minutes.
            Freshness::Consistent => {
                Box::pin(self.consensus.barrier()).await.map_err(consensus_error)
            }
            Freshness::Stale { .. } | Freshness::Leader => Ok(()),
        }
    }

    /// How long this server's copy may have been falling behind.
    pub(crate) fn last_contact(&self) -> Duration {
        self.consensus.last_contact().unwrap_or_else(|| self.started.elapsed())
    }

    fn lookup(&self, query: &Query) -> Result<(Arc<Entry>, bool)> {
        self.cache.answer(&self.published.state.load(), query)
    }

    fn reply(&self, entry: &Entry, reused: bool) -> Reply {
        Reply {
            index: entry.index,
            shared: entry.shared.clone(),
            reused,
            known_leader: self.knows_leader(),
            last_contact: self.last_contact(),
        }
    }

    /// Resolves once the answer is newer than `seen`, and differs from the `known` one, or
    /// once a snapshot has been restored.
    async fn next_answer(&self, query: &Query, seen: Index, mut known: Arc<Entry>) -> Result<()> {
        let watchers = &self.published.watchers;
        let mut subscription = watchers.subscribe(known.topics.clone());
        loop {
            // Looking after subscribing leaves no moment at which a change is missed.
            let (latest, _) = self.lookup(query)?;
            let has_changed = latest.index > seen && !latest.has_answer_of(&known);
            if has_changed || latest.restored_at != known.restored_at {
                return Ok(());
            }
            known = latest;
            if known.topics == subscription.topics {
                subscription.changed().await;
            } else {
                subscription = watchers.subscribe(known.topics.clone());
            }
        }
    }

    fn admission(&self) -> Admission<'_> {
        Admission {
            datacenter: &self.settings.datacenter,
            session_ttl_min: self.settings.session_ttl_min,
            new_id,
        }
    }
}
