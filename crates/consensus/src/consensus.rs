//! The handle: starting, proposing, reading and stopping.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use metrics::{Counter, Histogram};
use openraft::async_runtime::watch::WatchReceiver;
use openraft::errors::RaftError;
use openraft::{ChangeMembers, Config, ReadPolicy, SnapshotPolicy};
use tokio::sync::{Semaphore, oneshot, watch};

use crate::applier::Applier;
use crate::error::{Fault, blocking};
use crate::network::Network;
use crate::storage::Stores;
use crate::supervisor::{Signals, Stop, Supervisor};
use crate::types::{Command, Raft, RaftId, Reply};
use crate::{Error, Machine, Options, Peer, StartError, Status};

/// Proposals wait their turn beyond this many bytes in flight.
const IN_FLIGHT_BYTES: usize = 4 << 20;
/// The least that a proposal counts for. This keeps their number below raft-log's queue of 1,024
/// writes, which blocks the calling thread when it is full.
const SMALLEST_SHARE: usize = IN_FLIGHT_BYTES / 512;

/// A running member of the cluster. Dropping the last clone stops it.
#[derive(Clone)]
pub struct Consensus(Arc<Inner>);

struct Inner {
    raft: Raft,
    signals: Signals,
    in_flight: Arc<Semaphore>,
    proposals: Counter,
    commit_time: Histogram,
}

impl Consensus {
    /// Opens or creates the log, and makes a new one a cluster of one voter. A sole voter returns
    /// as leader, with its machine current and its present name and address recorded.
    pub async fn start(options: Options, machine: Box<dyn Machine>) -> Result<Self, StartError> {
        let config = Arc::new(raft_config(&options)?);
        let fault = Fault::default();
        let (id, log, released, applier) = blocking({
            let (storage, fault) = (options.storage.clone(), fault.clone());
            move || {
                let Stores { id, log, snapshots, released } = Stores::open(&storage, &fault)?;
                Ok((id, log, released, Applier::new(machine, snapshots, fault)?))
            }
        })
        .await?;

        let backlog = applier.backlog();
        let raft = Raft::new(id, config, Network, log.clone(), applier).await;
        let raft = raft.map_err(|fatal| StartError::Failed(fault.cause_or(fatal)))?;
        let supervisor = Supervisor { raft: raft.clone(), log, released, fault };
        let consensus = Self(Arc::new(Inner {
            raft,
            signals: supervisor.spawn(backlog, options.snapshot_threshold),
            in_flight: Arc::new(Semaphore::new(IN_FLIGHT_BYTES)),
            proposals: metrics::counter!("raft.apply"),
            commit_time: metrics::histogram!("raft.commitTime"),
        }));

        if let Err(error) = consensus.take_office(id, options.this).await {
            consensus.shutdown().await;
            return Err(StartError::Failed(match &*consensus.0.signals.stopped.borrow() {
                Some(Stop::Failed(cause)) => cause.clone(),
                _ => error.to_string(),
            }));
        }
        Ok(consensus)
    }

    async fn take_office(
        &self,
        id: RaftId,
        this: Peer,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let raft = &self.0.raft;
        let ours = BTreeMap::from([(id, this.clone())]);
        let is_new = !raft.is_initialized().await?;
        if is_new {
            // This also calls the first election.
            raft.initialize(ours.clone()).await?;
        }
        let membership = raft.with_raft_state(|state| state.membership_state.effective().clone());
        let membership = membership.await?;
        if membership.voter_ids().eq([id]) {
            if !is_new {
                raft.trigger().elect(false).await?;
            }
            self.leadership().wait_for(Option::is_some).await?;
            if membership.get_node(&id) != Some(&this) {
                raft.change_membership(ChangeMembers::SetNodes(ours), true).await?;
            }
        }
        raft.runtime_config().elect(true);
        Ok(())
    }

    /// Resolves with the machine's outcome, once the command is durable, applied and published.
    /// Dropping the future does not withdraw the command.
    pub async fn propose(&self, command: Bytes) -> Result<Bytes, Error> {
        let inner = &*self.0;
        let started = Instant::now();
        inner.proposals.increment(1);
        let outcome = self.unless_stopped(async {
            let share = command.len().clamp(SMALLEST_SHARE, IN_FLIGHT_BYTES) as u32;
            let share = inner.in_flight.clone().acquire_many_owned(share).await.ok()?;
            let (proposer, answer) = oneshot::channel();
            let reply = Reply { proposer, _share: share };
            inner.raft.client_write_ff(Command(command), Some(reply)).await.ok()?;
            Some(answer.await.ok()?.map_err(|_| Error::NoLeader))
        });
        let outcome = outcome.await?.data;
        inner.commit_time.record(started.elapsed().as_secs_f64() * 1e3);
        Ok(outcome)
    }

    /// Resolves once the published state holds every write acknowledged before the call.
    pub async fn barrier(&self) -> Result<(), Error> {
        metrics::counter!("raft.barrier").increment(1);
        self.unless_stopped(async {
            match self.0.raft.ensure_linearizable(ReadPolicy::ReadIndex).await {
                Ok(_) => Some(Ok(())),
                Err(RaftError::APIError(_)) => Some(Err(Error::NoLeader)),
                Err(RaftError::Fatal(_)) => None,
            }
        })
        .await
    }

    /// `request` gives `None` if Raft went away under it; the supervisor then knows why.
    async fn unless_stopped<T>(
        &self,
        request: impl Future<Output = Option<Result<T, Error>>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            Some(result) = request => result,
            stop = self.0.signals.stop() => Err(Error::Stopped(match stop {
                Stop::Asked => "the server is shutting down".to_owned(),
                Stop::Failed(cause) => cause,
            })),
        }
    }

    /// The term, while this server leads and has applied everything committed before that term.
    /// It ends as `None` and closes when consensus stops.
    pub fn leadership(&self) -> watch::Receiver<Option<u64>> {
        self.0.signals.leadership.clone()
    }

    pub fn status(&self) -> Status {
        let stopped = self.0.signals.stopped.borrow().is_some();
        Status::of(&self.0.raft.metrics().borrow_watched(), stopped)
    }

    /// Resolves with the cause if consensus stops by itself, and never after a clean shutdown.
    pub async fn failed(&self) -> String {
        match self.0.signals.stop().await {
            Stop::Failed(cause) => cause,
            Stop::Asked => std::future::pending().await,
        }
    }

    /// Stops, and resolves once the directory is free to be opened again.
    pub async fn shutdown(&self) {
        self.0.signals.shut_down().await;
    }
}

fn raft_config(options: &Options) -> Result<Config, StartError> {
    let scale = u64::from(options.raft_multiplier);
    if scale == 0 {
        return Err(StartError::Failed("raft_multiplier must be at least 1".to_owned()));
    }
    let config = Config {
        cluster_name: "tribune".to_owned(),
        heartbeat_interval: 100 * scale,
        election_timeout_min: 300 * scale,
        election_timeout_max: 500 * scale,
        install_snapshot_timeout: 10_000 * scale,
        // Off until the start is over, so that a timer cannot race the first election.
        enable_elect: false,
        enable_pre_vote: Some(true),
        // A restarted leader must win an election, or it could serve state that is not replayed yet.
        enable_leader_restore: Some(false),
        // `compaction` decides, since it also weighs bytes.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: options.trailing_logs,
        ..Config::default()
    };
    config.validate().map_err(|error| StartError::Failed(error.to_string()))
}
