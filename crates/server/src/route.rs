//! Where a request is answered: here, or by the leader once there is one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use tribune_model::{Call, Error, Index, Loss, Outcome, Query, Request, Response, Result, WriteId};
use tribune_rpc::{Handler, Remote, Sender, Stream, Upload, hold, hold_watch};
use tribune_seam::{Archive, Caller, Cluster, Freshness, Provenance, Reply, Snapshots};

use crate::{Server, roster};

/// A client agent holds requests itself, and another server may know a leader that this does not.
const CLIENT_HOLD: Duration = Duration::from_secs(1);

/// `None` for this server's own agent.
type From = Option<Sender>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Nothing,
    /// A copy of the state that lags by no more than the limit.
    Copy(Option<Duration>),
    /// The request starts again if the leader changes.
    Leader,
    /// The request may itself change the leader, or cannot start again.
    LeaderAtFirst,
}

impl Needs {
    fn to_read(caller: &Caller) -> Self {
        match caller.freshness {
            Freshness::Stale { limit } => Self::Copy(limit),
            Freshness::Leader | Freshness::Consistent => Self::Leader,
        }
    }

    fn to_call(caller: &Caller, call: &Call) -> Self {
        match (call, Self::to_read(caller)) {
            (Call::Standing, _) | (Call::Status | Call::RaftConfiguration, Self::Copy(_)) => {
                Self::Nothing
            }
            (
                Call::ReadTxn(_)
                | Call::Status
                | Call::RaftConfiguration
                | Call::AutopilotConfig
                | Call::Usage,
                needs,
            ) => needs,
            (Call::RenewSession(_) | Call::ClusterHealth | Call::Sign { .. }, _) => Self::Leader,
            (Call::RemoveServer(_) | Call::TransferLeadership(_), _) => Self::LeaderAtFirst,
        }
    }
}

impl Server {
    async fn route_read(&self, from: From, caller: &Caller, query: &Query) -> Result<Reply> {
        let needs = Needs::to_read(caller);
        let is_local = caller.freshness == Freshness::Leader && self.is_leader();
        if is_local || self.can_answer(needs, caller) {
            self.check_datacenter(caller)?;
            return self.read_now(caller, query);
        }
        // Boxed so that the reads above, which never wait, have a small future.
        let there = |leader: Arc<Remote>| async move { leader.read(caller, query).await };
        Box::pin(self.route(from, caller, needs, || self.read_here(caller, query), there)).await
    }

    async fn route_watch(
        &self,
        from: From,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        let deadline = Instant::now() + wait;
        let here = || self.watch_here(caller, query, seen, deadline);
        let there =
            |leader: Arc<Remote>| async move { leader.watch(caller, query, seen, deadline).await };
        self.check_datacenter(caller)?;
        let needs = Needs::to_read(caller);
        let read_here = || self.read_here(caller, query);
        let read_there = |leader: Arc<Remote>| async move { leader.read(caller, query).await };
        hold_watch(
            self.patience(from),
            || self.attempt(from, caller, needs, here, there),
            || self.attempt(from, caller, needs, read_here, read_there),
        )
        .await
    }

    async fn route_write(
        &self,
        from: From,
        caller: &Caller,
        id: WriteId,
        request: &Request,
    ) -> Result<Outcome> {
        let here = || self.write_here(caller, id, request.clone());
        let there = |leader: Arc<Remote>| async move { leader.write(caller, id, request).await };
        self.route(from, caller, Needs::Leader, here, there).await
    }

    async fn route_call(&self, from: From, caller: &Caller, call: &Call) -> Result<Response> {
        let there = |leader: Arc<Remote>| async move { leader.call(caller, call).await };
        let needs = Needs::to_call(caller, call);
        self.route(from, caller, needs, || self.call_here(caller, call), there).await
    }

    async fn route_save(
        &self,
        from: From,
        caller: &Caller,
    ) -> Result<(Provenance, Archive<'static>)> {
        let there = |leader: Arc<Remote>| async move { leader.save(caller).await };
        self.route(from, caller, Needs::to_read(caller), || self.save_here(caller), there).await
    }

    async fn route_restore(&self, from: From, caller: &Caller, upload: &Upload<'_>) -> Result<()> {
        let there = |leader: Arc<Remote>| async move { leader.restore(caller, upload).await };
        let here = || self.restore_here(caller, upload);
        self.route(from, caller, Needs::LeaderAtFirst, here, there).await
    }

    async fn route<T, Here, There>(
        &self,
        from: From,
        caller: &Caller,
        needs: Needs,
        here: impl Fn() -> Here,
        there: impl Fn(Arc<Remote>) -> There,
    ) -> Result<T>
    where
        Here: Future<Output = Result<T>>,
        There: Future<Output = Result<T>>,
    {
        self.check_datacenter(caller)?;
        hold(self.patience(from), || self.attempt(from, caller, needs, &here, &there)).await
    }

    async fn attempt<T, Here, There>(
        &self,
        from: From,
        caller: &Caller,
        needs: Needs,
        here: impl Fn() -> Here,
        there: impl Fn(Arc<Remote>) -> There,
    ) -> Result<T>
    where
        Here: Future<Output = Result<T>>,
        There: Future<Output = Result<T>>,
    {
        if self.can_answer(needs, caller) {
            return here().await;
        }
        let mut changes = self.leader.clone();
        let leader = changes.borrow_and_update().clone().ok_or(Error::NoLeader)?;
        let answer = async {
            if leader.is_self {
                return here().await;
            }
            let address = roster::address_of(&leader.peer, &self.roster.borrow());
            let address = address.filter(|_| from != Some(Sender::Server));
            Box::pin(there(self.uplink.to(address.ok_or(Error::NoLeader)?))).await
        };
        let replaced =
            async { changes.wait_for(|now| now.as_ref() != Some(&leader)).await.is_ok() };
        tokio::select! {
            biased;
            result = answer => result,
            _ = replaced, if needs != Needs::LeaderAtFirst => Err(Error::NoLeader),
        }
    }

    fn patience(&self, from: From) -> Duration {
        match from {
            None => self.settings.hold_timeout,
            Some(Sender::Client) => self.settings.hold_timeout.min(CLIENT_HOLD),
            Some(Sender::Server) => Duration::ZERO,
        }
    }

    /// Whether the request can be answered here whoever leads.
    fn can_answer(&self, needs: Needs, caller: &Caller) -> bool {
        match needs {
            Needs::Nothing => true,
            // The leader may know a token that was made a moment ago.
            Needs::Copy(_) if self.lacks_token(&caller.token) && self.knows_leader() => false,
            Needs::Copy(limit) => {
                limit.is_none_or(|limit| self.last_contact() <= limit) && self.has_usable_copy()
            }
            Needs::Leader | Needs::LeaderAtFirst => false,
        }
    }

    /// A server that is still being filled would answer that nothing exists. With no leader to
    /// ask instead, whatever it has kept is better than nothing.
    pub(crate) fn has_usable_copy(&self) -> bool {
        if self.caught_up.load(Ordering::Relaxed) {
            return true;
        }
        if !self.knows_leader() {
            return !self.published.state.load().is_blank();
        }
        let (status, own) = (self.consensus.status(), self.consensus.raft_id());
        let votes = status.members.iter().any(|member| member.raft_id == own && member.voter);
        let caught_up = votes
            && status.applied_index >= status.commit_index
            && !self.published.state.load().is_blank();
        self.caught_up.fetch_or(caught_up, Ordering::Relaxed) || caught_up
    }

    fn check_datacenter(&self, caller: &Caller) -> Result<()> {
        match &caller.datacenter {
            Some(other) if !other.eq_ignore_ascii_case(&self.settings.datacenter) => {
                Err(Error::UnknownDatacenter(other.clone()))
            }
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Cluster for Server {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.route_read(None, caller, query).await
    }

    async fn watch(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        self.route_watch(None, caller, query, seen, wait).await
    }

    async fn write(&self, caller: &Caller, request: Request) -> Result<Outcome> {
        let open = self.write_ids.open();
        self.route_write(None, caller, open.id, &request).await
    }

    async fn call(&self, caller: &Caller, call: Call) -> Result<Response> {
        self.route_call(None, caller, &call).await
    }
}

#[async_trait]
impl Snapshots for Server {
    async fn save(&self, caller: &Caller) -> Result<(Provenance, Archive<'static>)> {
        self.route_save(None, caller).await
    }

    async fn restore(&self, caller: &Caller, archive: Archive<'_>, loss: Loss) -> Result<()> {
        self.route_restore(None, caller, &Upload::new(archive, loss)).await
    }
}

#[async_trait]
impl Handler for Server {
    async fn read(&self, from: Sender, caller: &Caller, query: &Query) -> Result<Reply> {
        self.route_read(Some(from), caller, query).await
    }

    async fn watch(
        &self,
        from: Sender,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        self.route_watch(Some(from), caller, query, seen, wait).await
    }

    async fn write(
        &self,
        from: Sender,
        caller: &Caller,
        id: WriteId,
        request: &Request,
    ) -> Result<Outcome> {
        self.route_write(Some(from), caller, id, request).await
    }

    async fn call(&self, from: Sender, caller: &Caller, call: &Call) -> Result<Response> {
        self.route_call(Some(from), caller, call).await
    }

    async fn save(&self, from: Sender, caller: &Caller) -> Result<(Provenance, Archive<'static>)> {
        self.route_save(Some(from), caller).await
    }

    async fn restore(&self, from: Sender, caller: &Caller, upload: Upload<'_>) -> Result<()> {
        self.route_restore(Some(from), caller, &upload).await
    }

    async fn raft(&self, stream: Box<dyn Stream>) {
        self.consensus.serve(Box::new(stream)).await;
    }
}
