//! The seam, answered from this server's own copy of the store.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tribune_model::{
    Call, Error, Index, Outcome, Query, RaftConfiguration, RaftServer, Request, Response, Result,
};
use tribune_seam::{Caller, Cluster, Freshness, Reply};
use tribune_store::{Admission, Change, admit, admit_txn};

use crate::cache::Entry;
use crate::timing::Timing;
use crate::{Server, consensus_error, new_id};

#[async_trait]
impl Cluster for Server {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.prepare_read(caller).await?;
        let (entry, reused) = self.lookup(query)?;
        Ok(self.reply(&entry, reused))
    }

    async fn watch(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        self.prepare_read(caller).await?;
        let (known, reused) = self.lookup(query)?;
        if known.index > seen && !known.same_at.contains(&seen) {
            return Ok(self.reply(&known, reused));
        }
        if let Ok(changed) = tokio::time::timeout(wait, self.next_answer(query, seen, known)).await
        {
            changed?;
        }
        // The wait may have outlasted this server's leadership.
        self.read(caller, query).await
    }

    async fn write(&self, caller: &Caller, mut request: Request) -> Result<Outcome> {
        self.check_datacenter(caller)?;
        self.await_leadership().await?;
        let _timing = Timing::of(&request);
        admit(&mut request, &self.admission())?;
        if let Request::Txn(ops) = &mut request
            && let Err(faults) = admit_txn(ops, &self.admission())
        {
            return Ok(Outcome::Txn(Err(faults)));
        }
        self.commit(Change::Request(request)).await
    }

    async fn call(&self, caller: &Caller, call: Call) -> Result<Response> {
        self.check_datacenter(caller)?;
        Ok(match call {
            Call::RenewSession(id) => {
                self.await_leadership().await?;
                let session = self.published.state.load().session(&id).cloned();
                let timers = &self.published.session_timers;
                Response::Session(session.filter(|session| timers.renew(session)))
            }
            Call::ReadTxn(mut ops) => {
                self.prepare_read(caller).await?;
                let admitted = admit_txn(&mut ops, &self.admission());
                Response::Txn(admitted.and_then(|()| self.published.state.load().evaluate(ops)))
            }
            Call::RaftConfiguration => Response::Raft(self.raft_configuration()),
        })
    }
}

impl Server {
    fn check_datacenter(&self, caller: &Caller) -> Result<()> {
        match &caller.datacenter {
            Some(other) if !other.eq_ignore_ascii_case(&self.settings.datacenter) => {
                Err(Error::UnknownDatacenter(other.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Waits until this server's state is as fresh as the caller wants.
    async fn prepare_read(&self, caller: &Caller) -> Result<()> {
        self.check_datacenter(caller)?;
        match caller.freshness {
            Freshness::Stale { .. } => Ok(()),
            Freshness::Leader => self.await_leadership().await,
            Freshness::Consistent => {
                self.await_leadership().await?;
                // Boxed so that the other two, which never wait, have a small future.
                Box::pin(self.consensus.barrier()).await.map_err(consensus_error)
            }
        }
    }

    fn lookup(&self, query: &Query) -> Result<(Arc<Entry>, bool)> {
        self.cache.answer(&self.published.state.load(), query)
    }

    fn reply(&self, entry: &Entry, reused: bool) -> Reply {
        Reply {
            index: entry.index,
            shared: entry.shared.clone(),
            reused,
            known_leader: self.is_leader(),
            last_contact: Duration::ZERO,
        }
    }

    /// Resolves once the answer is newer than `seen`, and differs from the `known` one.
    async fn next_answer(&self, query: &Query, seen: Index, mut known: Arc<Entry>) -> Result<()> {
        let watchers = &self.published.watchers;
        let mut subscription = watchers.subscribe(known.topics.clone());
        loop {
            // Looking after subscribing leaves no moment at which a change is missed.
            let (latest, _) = self.lookup(query)?;
            if latest.index > seen && !latest.has_answer_of(&known) {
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

    pub(crate) fn admission(&self) -> Admission<'_> {
        Admission {
            datacenter: &self.settings.datacenter,
            session_ttl_min: self.settings.session_ttl_min,
            new_id,
        }
    }

    fn raft_configuration(&self) -> RaftConfiguration {
        let status = self.consensus.status();
        let servers = status.voters.iter().map(|peer| RaftServer {
            id: peer.id.clone(),
            node: peer.name.clone(),
            address: peer.address.clone(),
            leader: status.leader.as_ref() == Some(peer),
            protocol_version: "3".into(),
            voter: true,
            last_index: status.last_log_index,
        });
        RaftConfiguration { servers: servers.collect(), index: status.membership_index }
    }
}
