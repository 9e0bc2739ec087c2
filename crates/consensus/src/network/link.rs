//! Presents the lanes to a [`Remote`] to openraft as its network.

use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{
    Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
};
use openraft::raft::{
    SnapshotResponse, StreamAppendResult, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use parking_lot::Mutex;

use super::frames::Connection;
use super::pipeline::{Pipeline, Span};
use super::remote::Remote;
use super::snapshot;
use super::wire::{Candidacy, Control, Entries, HandOver, Verdict};
use crate::storage::Image;
use crate::types::{Append, Snapshot, Types, Vote};

type Answer<T> = Result<T, RPCError<Types>>;

pub(crate) struct Link {
    remote: Arc<Remote>,
    is_for_heartbeats: bool,
    /// Kept between runs of entries. In a lock only because openraft wants a link to be `Sync`.
    entries: Mutex<Option<Connection>>,
    /// Whether the operator has been told of this snapshot, which is retried until it gets there.
    is_snapshot_announced: bool,
}

impl Link {
    pub(super) fn new(remote: Arc<Remote>) -> Self {
        Self {
            remote,
            is_for_heartbeats: false,
            entries: Mutex::default(),
            is_snapshot_announced: false,
        }
    }

    pub(super) fn for_heartbeats(remote: Arc<Remote>) -> Self {
        Self { is_for_heartbeats: true, ..Self::new(remote) }
    }

    async fn canvass(&self, request: Control) -> Answer<VoteResponse<Types>> {
        let verdict = self.remote.ask(request).await;
        Ok(verdict.and_then(Verdict::into_response).map_err(unreachable)?)
    }
}

/// The one kind of error after which openraft always waits before it tries again.
fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}

async fn heartbeat(remote: &Arc<Remote>, append: Append) -> io::Result<StreamAppendResult<Types>> {
    let span = Span::of(&append);
    span.result(remote.ask(Control::Heartbeat(Entries::of(append))).await?)
}

impl NetStreamAppend<Types> for Link {
    fn stream_append<'s, S>(
        &'s mut self,
        input: S,
        _option: RPCOption,
    ) -> BoxFuture<'s, Answer<BoxStream<'s, Answer<StreamAppendResult<Types>>>>>
    where
        S: Stream<Item = Append> + Send + Unpin + 'static,
    {
        let remote = &self.remote;
        let results = if self.is_for_heartbeats {
            input.then(|append| heartbeat(remote, append)).boxed()
        } else {
            let pipeline = Pipeline::new(remote, self.entries.get_mut(), input.boxed());
            stream::try_unfold(pipeline, Pipeline::advance).boxed()
        };
        let results = results.map(|result| Ok(result.map_err(unreachable)?)).boxed();
        std::future::ready(Ok(results)).boxed()
    }
}

impl NetVote<Types> for Link {
    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        self.canvass(Control::Vote(Candidacy::of(request))).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        self.canvass(Control::PreVote(Candidacy::of(request))).await
    }
}

impl NetTransferLeader<Types> for Link {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Answer<TransferLeaderResponse<Types>> {
        let told = self.remote.ask(Control::HandOver(HandOver::of(&request))).await;
        Ok(Ok(told.map_err(unreachable)?))
    }
}

impl NetSnapshot<Types> for Link {
    type SnapshotData = Image;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = snapshot::send(&self.remote, vote, snapshot, &mut self.is_snapshot_announced);
        tokio::select! {
            theirs = send => Ok(SnapshotResponse::new(theirs.map_err(unreachable)?)),
            closed = cancel => Err(closed.into()),
        }
    }
}

impl NetBackoff<Types> for Link {
    fn backoff(&self) -> Option<Backoff> {
        None
    }
}
