//! The handle: starting, bootstrapping, looking on and stopping.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use openraft::errors::RaftError;
use tokio::sync::{Mutex, watch};

use crate::applier::Applier;
use crate::cluster::{Allegiance, ClusterId};
use crate::compaction::{Compaction, Floor};
use crate::error::{Fault, blocking};
use crate::leadership::Contact;
use crate::network::{Inbound, Local, Network};
use crate::requests::Proposals;
use crate::storage::Stores;
use crate::supervisor::{Signals, Stop, Supervisor};
use crate::timing::Timing;
use crate::types::Raft;
use crate::{Error, Leader, Machine, Options, Peer, RaftId, StartError, Status, Stream, recovery};

/// A running member of the cluster. Dropping the last clone stops it.
#[derive(Clone)]
pub struct Consensus(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub raft: Raft,
    pub local: Arc<Local>,
    pub signals: Signals,
    pub proposals: Proposals,
    /// Held for a change of membership or of leader.
    pub changing: Arc<Mutex<()>>,
    inbound: Inbound,
    contact: Arc<Contact>,
}

impl Consensus {
    /// Opens or creates the log. A new one belongs to no cluster until it is bootstrapped or a
    /// leader adds it. A sole voter returns as leader, with its machine current and its present
    /// name and address recorded.
    pub async fn start(options: Options, machine: Box<dyn Machine>) -> Result<Self, StartError> {
        let timing = Timing::new(options.raft_multiplier)?;
        let config = Arc::new(timing.raft_config()?);
        let fault = Fault::default();
        let (stores, applier) = blocking({
            let (options, fault) = (options.clone(), fault.clone());
            move || open(&options, machine, fault)
        })
        .await?;
        let Stores { id, charter, home, log, snapshots, released } = stores;
        drop(snapshots);

        let local = Arc::new(Local {
            id,
            name: options.this.name.clone(),
            allegiance: Allegiance::new(
                (!log.is_pristine()).then_some(charter.cluster),
                home.clone(),
            ),
            transport: options.transport,
            floor: Floor::default(),
            timing,
        });
        let (network, backlog) = (Network::new(local.clone()), applier.backlog());
        // Boxes here and there keep openraft's deep futures out of callers' recursion limits.
        let raft = Box::pin(Raft::new(id, config, network.clone(), log.clone(), applier)).await;
        let raft = raft.map_err(|fatal| StartError::Failed(fault.cause_or(fatal)))?;

        let (contact, changing) = (Arc::new(Contact::new()), Arc::<Mutex<()>>::default());
        let supervisor = Supervisor {
            raft: raft.clone(),
            compaction: Compaction {
                raft: raft.clone(),
                backlog,
                floor: local.floor.clone(),
                snapshot_threshold: options.snapshot_threshold,
                trailing_logs: options.trailing_logs,
                timing,
            },
            network,
            contact: contact.clone(),
            changing: changing.clone(),
            timing,
            log,
            released,
            fault,
        };
        let consensus = Self(Arc::new(Inner {
            inbound: Inbound::new(raft.clone(), local.clone(), contact.clone(), home),
            signals: supervisor.spawn(),
            proposals: Proposals::new(),
            raft,
            local,
            changing,
            contact,
        }));

        if let Err(error) = Box::pin(consensus.lead_if_alone(options.this)).await {
            consensus.shutdown().await;
            return Err(StartError::Failed(match error {
                Error::Stopped(cause) => cause,
                error => error.to_string(),
            }));
        }
        consensus.0.raft.runtime_config().elect(true);
        Ok(consensus)
    }

    async fn lead_if_alone(&self, this: Peer) -> Result<(), Error> {
        let id = self.raft_id();
        if self.unless_stopped(self.membership()).await?.voter_ids().eq([id]) {
            let _ = self.0.raft.trigger().elect(false).await;
            self.until_leading().await?;
            self.update(id, this).await?;
        }
        Ok(())
    }

    async fn until_leading(&self) -> Result<(), Error> {
        let mut leadership = self.leadership();
        let leading = async { leadership.wait_for(Option::is_some).await.map(drop) };
        self.unless_stopped(async { leading.await.map_err(|_| Error::gone()) }).await
    }

    /// How often a leader calls on each follower when there is nothing to send.
    pub fn heartbeat_interval(&self) -> Duration {
        self.0.local.timing.heartbeat
    }

    pub fn raft_id(&self) -> RaftId {
        self.0.local.id
    }

    /// Whether this server belongs to a cluster, by a bootstrap or because one has called on it.
    pub fn has_state(&self) -> bool {
        self.0.local.allegiance.cluster().is_some()
    }

    /// Founds a cluster of these voters, among them this server. Any number of them may make the
    /// same call, at any time. A sole voter returns as leader; others do not wait for an election.
    pub async fn bootstrap(&self, members: BTreeMap<RaftId, Peer>) -> Result<(), Error> {
        if !members.contains_key(&self.raft_id()) {
            return Err(Error::Rejected(
                "a server can only bootstrap a cluster that it is in".into(),
            ));
        }
        let joined = self.0.local.allegiance.join(ClusterId::founded_by(members.keys())).await;
        if !joined.map_err(|error| Error::Rejected(error.to_string()))? {
            return Err(Error::Rejected("this server already belongs to a cluster".into()));
        }
        let servers = members.len();
        match Box::pin(self.0.raft.initialize(members)).await {
            Ok(()) => tracing::info!(servers, "bootstrapped the cluster"),
            // Another founder has already asked for this server's vote.
            Err(RaftError::APIError(_)) => return Ok(()),
            Err(RaftError::Fatal(_)) => return Err(self.0.signals.stop().await.into()),
        }
        if servers == 1 { self.until_leading().await } else { Ok(()) }
    }

    /// Answers a stream that another server's [`Transport`](crate::Transport) made, until it ends.
    pub async fn serve(&self, stream: Box<dyn Stream>) {
        tokio::select! {
            () = Box::pin(self.0.inbound.serve(stream)) => {}
            _ = self.0.signals.stop() => {}
        }
    }

    /// The term, while this server leads, has applied an entry of that term, and has heard from a
    /// quorum within an election timeout. The same term comes back if the quorum does. It ends as
    /// `None` and closes when consensus stops.
    pub fn leadership(&self) -> watch::Receiver<Option<u64>> {
        self.0.signals.leadership.clone()
    }

    /// This server while it has [`leadership`](Self::leadership), or the leader that it has heard
    /// from within an election timeout. It ends as `None` and closes when consensus stops.
    pub fn leader(&self) -> watch::Receiver<Option<Leader>> {
        self.0.signals.leader.clone()
    }

    /// The time since a leader was heard from: zero on the leader, and `None` if none ever was.
    pub fn last_contact(&self) -> Option<Duration> {
        let leads = self.0.signals.leadership.borrow().is_some();
        if leads { Some(Duration::ZERO) } else { self.0.contact.elapsed() }
    }

    pub fn status(&self) -> Status {
        let stopped = self.0.signals.stopped.borrow().is_some();
        let leader = self.0.signals.leader.borrow().clone();
        Status::of(&self.0.raft.metrics().borrow_watched(), leader, stopped)
    }

    /// Resolves with the cause if consensus stops by itself, and never after a clean shutdown.
    pub async fn failed(&self) -> String {
        match self.0.signals.stop().await {
            Stop::Failed(cause) => cause,
            Stop::Asked => std::future::pending().await,
        }
    }

    /// Stops, and resolves once the directory is free to be opened again. A leader that should
    /// hand over first calls [`transfer_leadership`](Self::transfer_leadership).
    pub async fn shutdown(&self) {
        self.0.signals.shut_down().await;
    }
}

/// This blocks.
fn open(
    options: &Options,
    machine: Box<dyn Machine>,
    fault: Fault,
) -> Result<(Stores, Applier), StartError> {
    let mut stores = Stores::open(&options.storage, &fault)?;
    if let Some(listed) = &options.recover {
        recovery::recover(&mut stores, &options.this, listed)?;
    }
    if let Some(forced) = stores.charter.forced.take() {
        stores.snapshots.force(&forced);
        stores.log.force(forced);
    }
    let applier = Applier::new(machine, stores.snapshots.clone(), fault)?;
    Ok((stores, applier))
}
