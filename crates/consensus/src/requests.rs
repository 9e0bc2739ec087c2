//! Writing and reading through the leader.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use metrics::{Counter, Histogram};
use openraft::ReadPolicy;
use openraft::errors::{ClientWriteError, LinearizableReadError, RaftError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

use crate::types::{Command, Reply};
use crate::{Consensus, Error, MAX_COMMAND_BYTES};

/// Proposals wait their turn beyond this many bytes in flight.
const IN_FLIGHT_BYTES: usize = 4 << 20;
/// The least that a proposal counts for. This keeps their number below raft-log's queue of 1,024
/// writes, which blocks the calling thread when it is full.
const SMALLEST_SHARE: usize = IN_FLIGHT_BYTES / 512;

pub(crate) struct Proposals {
    in_flight: Arc<Semaphore>,
    count: Counter,
    commit_time: Histogram,
}

impl Proposals {
    pub fn new() -> Self {
        Self {
            in_flight: Arc::new(Semaphore::new(IN_FLIGHT_BYTES)),
            count: metrics::counter!("raft.apply"),
            commit_time: metrics::histogram!("raft.commitTime"),
        }
    }

    /// Lets those in flight finish, and holds back new ones until the result is dropped.
    pub async fn pause(&self) -> Result<OwnedSemaphorePermit, Error> {
        self.share(IN_FLIGHT_BYTES).await
    }

    async fn share(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Error> {
        let share = bytes.clamp(SMALLEST_SHARE, IN_FLIGHT_BYTES) as u32;
        self.in_flight.clone().acquire_many_owned(share).await.map_err(|_| Error::gone())
    }
}

/// One unbroken spell of this server's leadership.
pub(crate) struct Tenure(watch::Receiver<Option<u64>>);

impl Tenure {
    /// Fails with `otherwise` if the spell ends first.
    pub async fn within<T>(
        &mut self,
        otherwise: Error,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            result = work => result,
            _ = self.0.changed() => Err(otherwise),
        }
    }
}

impl Consensus {
    /// Resolves with the machine's outcome, once the command is durable, applied and published.
    /// Dropping the future does not withdraw the command.
    ///
    /// After [`Error::NoLeader`] or [`Error::Rejected`] it is certainly not in the log. After
    /// [`Error::OutcomeUnknown`] or [`Error::Stopped`] it may yet be applied.
    pub async fn propose(&self, command: Bytes) -> Result<Bytes, Error> {
        if command.len() > MAX_COMMAND_BYTES {
            let size = command.len();
            return Err(Error::Rejected(format!(
                "a write of {size} bytes is over the limit of {MAX_COMMAND_BYTES}"
            )));
        }
        let started = Instant::now();
        self.0.proposals.count.increment(1);
        let outcome = self.unless_stopped(self.commit(command)).await?;
        self.0.proposals.commit_time.record(started.elapsed().as_secs_f64() * 1e3);
        Ok(outcome)
    }

    async fn commit(&self, command: Bytes) -> Result<Bytes, Error> {
        let mut tenure = self.tenure()?;
        loop {
            let share =
                tenure.within(Error::NoLeader, self.0.proposals.share(command.len())).await?;
            let (proposer, answer) = oneshot::channel();
            let reply = Some(Reply { proposer, _share: share });
            let answer = async {
                let sent = self.0.raft.client_write_ff(Command(command.clone()), reply).await;
                sent.map_err(|_| Error::gone())?;
                answer.await.map_err(|_| Error::gone())
            };
            match tenure.within(Error::OutcomeUnknown, answer).await? {
                Ok(written) => return Ok(written.data),
                // openraft turns writes away sooner than leadership ends, and a slow moment on
                // the followers should not fail them.
                Err(ClientWriteError::ForwardToLeader(_)) => {
                    tenure.within(Error::NoLeader, self.breathe()).await?;
                }
                Err(_) => return Err(Error::OutcomeUnknown),
            }
        }
    }

    /// Resolves once the published state holds every write acknowledged before the call. A quorum
    /// confirms this leader by answering messages sent after the call, which callers share.
    pub async fn barrier(&self) -> Result<(), Error> {
        metrics::counter!("raft.barrier").increment(1);
        let confirm = async {
            loop {
                match Box::pin(self.0.raft.ensure_linearizable(ReadPolicy::ReadIndex)).await {
                    Ok(_) => return Ok(()),
                    Err(RaftError::APIError(LinearizableReadError::QuorumNotEnough(_))) => {}
                    Err(RaftError::APIError(_)) => return Err(Error::NoLeader),
                    Err(RaftError::Fatal(_)) => return Err(Error::gone()),
                }
            }
        };
        self.unless_stopped(async { self.tenure()?.within(Error::NoLeader, confirm).await }).await
    }

    pub(crate) fn tenure(&self) -> Result<Tenure, Error> {
        let mut leadership = self.leadership();
        let leads = leadership.borrow_and_update().is_some();
        leads.then_some(Tenure(leadership)).ok_or(Error::NoLeader)
    }

    /// The wait before openraft is asked again.
    pub(crate) async fn breathe(&self) -> Result<(), Error> {
        tokio::time::sleep(self.0.local.timing.heartbeat / 4).await;
        Ok(())
    }

    /// If Raft goes away under `request`, fails with the reason, which only the supervisor knows.
    pub(crate) async fn unless_stopped<T>(
        &self,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let signals = &self.0.signals;
        match request.await {
            Err(error) if matches!(error, Error::Stopped(_)) || signals.is_stopping() => {
                Err(signals.stop().await.into())
            }
            result => result,
        }
    }
}
