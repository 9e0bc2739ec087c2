//! Answers the seam from the replicated store, and does the leader's duties.
//!
//! `route` decides whether a request is answered here or by the leader, and `answer` and
//! `operator` answer it. Servers find each other in the `roster`, and `bootstrap` founds a cluster.

mod acl;
mod bootstrap;
mod cache;
mod call;
mod leader;
mod machine;
mod mesh;
mod operator;
mod read;
mod roster;
mod route;
mod snapshots;
mod timing;
mod watchers;
mod weight;
mod write;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tribune_consensus::{Consensus, Leader, Peer};
pub use tribune_consensus::{RecoveredPeer, StartError, Storage};
use tribune_gossip::{Gossip, Tags};
use tribune_model::{AutopilotConfig, ClusterHealth, Error};
use tribune_rpc::{Dialer, Sender, Uplink, WriteIds};
use tribune_store::State;

pub use acl::AclSettings;
pub use mesh::MeshSetup;
pub use roster::{Announced, Roster, follow_roster};

/// A handover takes a few round trips, unless the others are stopping too.
const HANDOVER_WAIT: Duration = Duration::from_secs(3);
/// How long a leaving server waits to be taken out of Raft.
const REMOVAL_WAIT: Duration = Duration::from_secs(5);
const REMOVAL_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct Settings {
    pub datacenter: String,
    pub node_id: String,
    pub node_name: String,
    /// Where other agents reach this server.
    pub address: SocketAddr,
    pub bootstrap: Bootstrap,
    /// The servers to keep, from `peers.json`, after a loss of quorum.
    pub recover: Option<Vec<RecoveredPeer>>,
    /// Applies until an operator sets another through the API.
    pub autopilot: AutopilotConfig,
    /// `None` if ACLs are off.
    pub acl: Option<AclSettings>,
    pub mesh: MeshSetup,
    pub session_ttl_min: Duration,
    pub snapshot_threshold: u64,
    pub trailing_logs: u64,
    pub raft_multiplier: u32,
    /// How long a request waits for a leader.
    pub hold_timeout: Duration,
    pub request_timeout: Duration,
    pub limits: tribune_rpc::Limits,
}

/// When a server that belongs to no cluster founds one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bootstrap {
    Never,
    Alone,
    /// Once this many servers have found each other.
    Expect(usize),
}

pub struct Server {
    settings: Settings,
    consensus: Consensus,
    leader: watch::Receiver<Option<Leader>>,
    published: Arc<Published>,
    cache: cache::ReplyCache,
    roster: watch::Sender<Roster>,
    dialer: Dialer,
    /// To the leader, while that is another server.
    uplink: Uplink,
    write_ids: WriteIds,
    logins: acl::Logins,
    snapshots: snapshots::Turns,
    /// Set once this server has been a voter with nothing left to apply.
    caught_up: AtomicBool,
    started: Instant,
    /// Autopilot's latest view, while this server leads.
    health: watch::Sender<Option<ClusterHealth>>,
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
    /// Signalled when the whole state has been replaced.
    replaced: watch::Sender<()>,
}

impl Server {
    /// Opens the log. Other agents hear of the server through its [`Self::tags`], after which it
    /// can [`Self::serve`] them.
    pub async fn start(
        settings: Settings,
        storage: Storage,
        dialer: Dialer,
    ) -> Result<Arc<Self>, StartError> {
        let (published, roster) = (Arc::new(Published::default()), watch::Sender::default());
        let this = Peer {
            id: settings.node_id.clone(),
            name: settings.node_name.clone(),
            address: settings.address.to_string(),
        };
        let options = tribune_consensus::Options {
            this: this.clone(),
            storage,
            transport: Arc::new(roster::RaftDialer {
                dialer: dialer.clone(),
                roster: roster.subscribe(),
            }),
            snapshot_threshold: settings.snapshot_threshold,
            trailing_logs: settings.trailing_logs,
            raft_multiplier: settings.raft_multiplier,
            recover: settings.recover.clone(),
        };
        let machine = Box::new(machine::StoreMachine::new(published.clone()));
        let consensus = Consensus::start(options, machine).await?;
        if settings.bootstrap == Bootstrap::Alone && !consensus.has_state() {
            let founded = consensus.bootstrap([(consensus.raft_id(), this)].into()).await;
            founded.map_err(|error| StartError::Failed(error.to_string()))?;
        }
        Ok(Arc::new(Self {
            leader: consensus.leader(),
            consensus,
            published,
            cache: cache::ReplyCache::default(),
            roster,
            uplink: Uplink::new(dialer.clone(), Sender::Server, settings.request_timeout),
            dialer,
            write_ids: WriteIds::default(),
            logins: acl::Logins::default(),
            snapshots: snapshots::Turns::default(),
            caught_up: AtomicBool::new(false),
            started: Instant::now(),
            health: watch::Sender::new(None),
            established: watch::Sender::new(false),
            stop: CancellationToken::new(),
            settings,
        }))
    }

    /// What gossip must say of this agent, for others to know it as a server.
    pub fn tags(&self) -> Tags {
        roster::tags(&self.settings, self.consensus.raft_id())
    }

    pub fn serve(self: &Arc<Self>, gossip: Gossip, listener: TcpListener) {
        let Settings { datacenter, limits, .. } = self.settings.clone();
        let port =
            tribune_rpc::serve(listener, self.clone(), datacenter, self.dialer.tls.clone(), limits);
        // Apart from the duties, so that none of them can delay an election.
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(port));
        let server = self.clone();
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            tokio::join!(
                follow_roster(gossip.members(), |roster| drop(server.roster.send_replace(roster))),
                bootstrap::found_cluster(&server),
                leader::serve(&server, &gossip),
            )
        }));
    }

    /// Whether this server is the only voter, and so needs nobody else to lead.
    pub fn is_alone(&self) -> bool {
        let members = self.consensus.status().members;
        let voters = members.iter().filter(|member| member.voter);
        voters.map(|voter| voter.raft_id).eq([self.consensus.raft_id()])
    }

    pub fn knows_leader(&self) -> bool {
        self.leader.borrow().is_some()
    }

    /// Resolves whenever another server comes to lead.
    pub async fn new_leader(&self) {
        let mut leader = self.leader.clone();
        let last = leader.borrow_and_update().as_ref().map(|leader| leader.term);
        let is_new = |now: &Option<Leader>| now.as_ref().is_some_and(|it| Some(it.term) != last);
        if leader.wait_for(is_new).await.is_err() {
            std::future::pending().await
        }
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

    /// Lets another voter lead, so that stopping this server causes no election.
    pub async fn hand_over(&self) {
        if !self.is_leader() || self.is_alone() {
            return;
        }
        match timeout(HANDOVER_WAIT, self.consensus.transfer_leadership(None)).await {
            Ok(Ok(())) => tracing::info!("handed leadership over"),
            Ok(Err(error)) => tracing::warn!(%error, "failed to hand leadership over"),
            Err(_) => tracing::warn!("no other server took leadership over"),
        }
    }

    /// For a server that has left gossip: the leader may need its vote to take it out of Raft.
    pub async fn await_removal(&self) {
        let removed = async {
            while !self.is_alone() && self.is_still_a_voter().await {
                sleep(REMOVAL_POLL).await;
            }
        };
        if timeout(REMOVAL_WAIT, removed).await.is_err() {
            tracing::warn!("this server is leaving, but Raft still lists it as a member");
        }
    }

    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.consensus.shutdown().await;
    }

    fn is_leader(&self) -> bool {
        self.leader.borrow().as_ref().is_some_and(|leader| leader.is_self)
    }
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn now_ms() -> u64 {
    u64::try_from(since_epoch().as_millis()).unwrap_or(u64::MAX)
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn consensus_error(error: tribune_consensus::Error) -> Error {
    use tribune_consensus::Error::{NoLeader, OutcomeUnknown, Rejected, Stopped, TimedOut};
    match error {
        NoLeader => Error::NoLeader,
        OutcomeUnknown | Stopped(_) => Error::Interrupted(error.to_string()),
        Rejected(reason) => Error::Rejected(reason),
        TimedOut => Error::Failed(error.to_string()),
    }
}
