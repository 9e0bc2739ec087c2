//! Answers the seam from the replicated store, and does the leader's duties.

mod answer;
mod cache;
mod leader;
mod machine;
mod timing;
mod watchers;
mod weight;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tribune_consensus::{Consensus, Peer};
pub use tribune_consensus::{StartError, Storage};
use tribune_model::{Error, Outcome, Result, Stats};
use tribune_store::{Change, Command, State};

/// How long a request waits for a leader before it fails.
const LEADER_WAIT: Duration = Duration::from_secs(7);

#[derive(Clone, Debug)]
pub struct Settings {
    pub datacenter: String,
    pub node_id: String,
    pub node_name: String,
    /// Where other agents reach this server.
    pub address: SocketAddr,
    pub session_ttl_min: Duration,
    pub snapshot_threshold: u64,
    pub trailing_logs: u64,
    pub raft_multiplier: u32,
    /// `None` if the mesh is off, and no certificate authority is wanted.
    pub mesh: Option<MeshSettings>,
}

#[derive(Clone, Debug, Default)]
pub struct MeshSettings {
    /// Names the trust domain of a new authority. Random if not given.
    pub cluster_id: Option<String>,
}

pub struct Server {
    settings: Settings,
    consensus: Consensus,
    leadership: watch::Receiver<Option<u64>>,
    published: Arc<Published>,
    cache: cache::ReplyCache,
    /// Set once a leader has done what its term starts with.
    established: watch::Sender<bool>,
    stop: CancellationToken,
}

/// What the state machine hands to the rest of the server after each batch of commands.
#[derive(Default)]
struct Published {
    state: ArcSwap<State>,
    watchers: watchers::Watchers,
    session_timers: leader::SessionTimers,
}

impl Server {
    pub async fn start(settings: Settings, storage: Storage) -> Result<Arc<Self>, StartError> {
        let published = Arc::new(Published::default());
        let options = tribune_consensus::Options {
            this: Peer {
                id: settings.node_id.clone(),
                name: settings.node_name.clone(),
                address: settings.address.to_string(),
            },
            storage,
            snapshot_threshold: settings.snapshot_threshold,
            trailing_logs: settings.trailing_logs,
            raft_multiplier: settings.raft_multiplier,
            transport: Arc::new(tribune_consensus::NoTransport),
            recover: None,
        };
        let this = options.this.clone();
        let machine = Box::new(machine::StoreMachine::new(published.clone()));
        let consensus = Consensus::start(options, machine).await?;
        if !consensus.has_state() {
            let alone = consensus.bootstrap([(consensus.raft_id(), this)].into()).await;
            alone.map_err(|error| StartError::Failed(error.to_string()))?;
        }
        let server = Arc::new(Self {
            settings,
            leadership: consensus.leadership(),
            consensus,
            published,
            cache: cache::ReplyCache::default(),
            established: watch::Sender::new(false),
            stop: CancellationToken::new(),
        });
        tokio::spawn(server.stop.clone().run_until_cancelled_owned(leader::serve(server.clone())));
        Ok(server)
    }

    /// Resolves once this server leads, and is in the catalog.
    pub async fn established(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.established.subscribe().wait_for(|established| *established).await;
    }

    /// Resolves with the cause if the log can no longer be written or applied.
    pub async fn failed(&self) -> String {
        self.consensus.failed().await
    }

    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.consensus.shutdown().await;
    }

    pub fn stats(&self) -> Stats {
        let status = self.consensus.status();
        let leader_address = status.leader.map(|leader| leader.address).unwrap_or_default();
        let consul = [
            ("acl", "disabled".to_owned()),
            ("bootstrap", "true".into()),
            ("known_datacenters", "1".into()),
            ("leader", self.is_leader().to_string()),
            ("leader_addr", leader_address),
            ("server", "true".into()),
        ];
        let raft = [
            ("applied_index", status.applied_index.to_string()),
            ("commit_index", status.commit_index.to_string()),
            ("last_log_index", status.last_log_index.to_string()),
            ("last_snapshot_index", status.last_snapshot_index.to_string()),
            ("latest_configuration_index", status.membership_index.to_string()),
            ("num_peers", status.voters.len().saturating_sub(1).to_string()),
            ("state", status.state.to_string()),
            ("term", status.term.to_string()),
        ];
        let section = |figures: &[(&str, String)]| {
            figures.iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
        };
        Stats::from([("consul".into(), section(&consul)), ("raft".into(), section(&raft))])
    }

    fn is_leader(&self) -> bool {
        self.leadership.borrow().is_some()
    }

    async fn await_leadership(&self) -> Result<()> {
        if self.is_leader() {
            return Ok(());
        }
        let mut leadership = self.leadership.clone();
        match tokio::time::timeout(LEADER_WAIT, leadership.wait_for(Option::is_some)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(_)) | Err(_) => Err(Error::NoLeader),
        }
    }

    /// Puts a change through the log, and returns what applying it gave.
    async fn commit(&self, change: Change) -> Result<Outcome> {
        let failed = |error: std::io::Error| Error::Failed(error.to_string());
        let now_ms = u64::try_from(since_epoch().as_millis()).unwrap_or(u64::MAX);
        let command = Command { now_ms, change }.encode().map_err(failed)?;
        let outcome = self.consensus.propose(command).await.map_err(consensus_error)?;
        tribune_store::decode_outcome(&outcome).map_err(failed)?
    }
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn consensus_error(error: tribune_consensus::Error) -> Error {
    match error {
        tribune_consensus::Error::NoLeader => Error::NoLeader,
        stopped => Error::Failed(stopped.to_string()),
    }
}
