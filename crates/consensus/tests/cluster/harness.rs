//! A cluster whose servers can be killed, wiped and started again, and what they log.

use std::collections::BTreeMap;
use std::fmt::{Debug, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;
use tracing::field::Field;
use tracing::subscriber::DefaultGuard;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tribune_consensus::{
    Consensus, Error, Options, Peer, RaftId, RecoveredPeer, SimulatedDisk, StartError, Storage,
};

use crate::machine::{Journal, View, command, number};
use crate::network::Network;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disks {
    Simulated,
    Real,
}

pub struct Cluster {
    pub network: Network,
    pub storage: BTreeMap<usize, Storage>,
    pub views: BTreeMap<usize, Arc<View>>,
    pub snapshot_threshold: u64,
    pub ballast: u64,
    pub log: Logbook,
    directory: Option<TempDir>,
    next_number: AtomicU64,
    _logging: DefaultGuard,
}

pub fn peer(server: usize) -> Peer {
    Peer {
        id: format!("node-{server}"),
        name: format!("server-{server}"),
        address: format!("127.0.0.{}:8300", server + 1),
    }
}

impl Cluster {
    pub fn empty(disks: Disks, seed: u64) -> Self {
        let log = Logbook::default();
        let ours = Targets::new().with_target("tribune_consensus", Level::INFO);
        let subscriber = tracing_subscriber::registry().with(ours).with(log.clone());
        Self {
            network: Network::new(seed),
            storage: BTreeMap::new(),
            views: BTreeMap::new(),
            snapshot_threshold: 10_000,
            ballast: 0,
            log,
            directory: (disks == Disks::Real).then(|| TempDir::new().unwrap()),
            next_number: AtomicU64::new(0),
            _logging: tracing::subscriber::set_default(subscriber),
        }
    }

    pub async fn of(size: usize) -> Self {
        Self::empty(Disks::Simulated, 0).formed(size).await
    }

    /// Returns once every server has applied a first write.
    pub async fn formed(mut self, size: usize) -> Self {
        for server in 0..size {
            self.start(server).await;
        }
        self.get(0).bootstrap(self.founders(0..size)).await.unwrap();
        self.write(1).await;
        self.converged().await;
        self
    }

    pub fn founders(&self, servers: impl IntoIterator<Item = usize>) -> BTreeMap<RaftId, Peer> {
        servers.into_iter().map(|server| (self.id(server), peer(server))).collect()
    }

    pub async fn start(&mut self, server: usize) {
        self.try_start(server, None).await.unwrap();
    }

    pub async fn try_start(
        &mut self,
        server: usize,
        recover: Option<Vec<RecoveredPeer>>,
    ) -> Result<(), StartError> {
        let fresh = || {
            let id = self.next_number.fetch_add(1, Ordering::Relaxed);
            match &self.directory {
                Some(directory) => Storage::Disk(directory.path().join(id.to_string())),
                None => Storage::Simulated(SimulatedDisk::new(id)),
            }
        };
        let options = Options {
            this: peer(server),
            storage: self.storage.entry(server).or_insert_with(fresh).clone(),
            transport: self.network.transport(server),
            snapshot_threshold: self.snapshot_threshold,
            trailing_logs: 5,
            raft_multiplier: 1,
            recover,
        };
        let view = Arc::<View>::default();
        let consensus =
            Consensus::start(options, Box::new(Journal::new(view.clone(), self.ballast)));
        let consensus = consensus.await?;
        self.network.0.lock().listening.insert(server, consensus);
        self.views.insert(server, view);
        Ok(())
    }

    pub async fn kill(&mut self, server: usize) {
        let consensus = self.network.0.lock().listening.remove(&server).unwrap();
        if let Storage::Simulated(disk) = &self.storage[&server] {
            disk.cut_power();
        }
        consensus.shutdown().await;
    }

    pub async fn wipe(&mut self, server: usize) {
        self.kill(server).await;
        self.storage.remove(&server);
        self.start(server).await;
    }

    pub fn set_flush_time(&self, server: usize, time: Duration) {
        let Storage::Simulated(disk) = &self.storage[&server] else { panic!("a real disk") };
        disk.set_flush_time(time);
    }

    pub fn running(&self) -> Vec<usize> {
        self.network.0.lock().listening.keys().copied().collect()
    }

    pub fn get(&self, server: usize) -> Consensus {
        self.network.0.lock().listening[&server].clone()
    }

    pub fn id(&self, server: usize) -> RaftId {
        self.get(server).raft_id()
    }

    pub fn leads(&self, server: usize) -> bool {
        self.get(server).leadership().borrow().is_some()
    }

    pub fn find_leader(&self) -> Option<usize> {
        let term = |server| Some(((*self.get(server).leadership().borrow())?, server));
        self.running().into_iter().filter_map(term).max().map(|(_, server)| server)
    }

    pub async fn leader(&self) -> usize {
        eventually("a leader", || self.find_leader().is_some()).await;
        self.find_leader().unwrap()
    }

    /// The leader, then the others.
    pub async fn roles<const N: usize>(&self) -> [usize; N] {
        let (leader, mut servers) = (self.leader().await, self.running());
        servers.sort_by_key(|&server| server != leader);
        servers.try_into().unwrap()
    }

    pub async fn propose(&self, server: usize, size: usize) -> Result<u64, Error> {
        let command = command(self.next_number.fetch_add(1, Ordering::Relaxed), size);
        Ok(number(&self.get(server).propose(command).await?))
    }

    /// On a real clock, a loaded machine can cost a leader at any time.
    pub async fn on_leader<T>(&self, request: impl AsyncFn(usize) -> Result<T, Error>) -> T {
        loop {
            match request(self.leader().await).await {
                Ok(answer) => return answer,
                Err(Error::NoLeader | Error::OutcomeUnknown | Error::TimedOut) => {}
                Err(error) => panic!("{error}"),
            }
        }
    }

    pub async fn write(&self, count: usize) {
        for _ in 0..count {
            self.on_leader(async |leader| self.propose(leader, 8).await).await;
        }
    }

    pub fn journal(&self, server: usize) -> Vec<u64> {
        self.views[&server].published.lock().clone()
    }

    /// Waits until every running server has all that the leader has, and returns it.
    pub async fn converged(&self) -> Vec<u64> {
        let leader = self.on_leader(async |it| self.get(it).barrier().await.map(|()| it)).await;
        let is_level = |&server: &usize| self.journal(server) == self.journal(leader);
        eventually("equal journals", || self.running().iter().all(is_level)).await;
        self.journal(leader)
    }

    pub async fn add_voter(&self, server: usize) {
        let id = self.id(server);
        self.on_leader(async |leader| self.get(leader).add_learner(id, peer(server)).await).await;
        self.on_leader(async |leader| self.get(leader).promote(id).await).await;
    }

    /// The names of the voters, as one server sees them.
    pub fn voters(&self, server: usize) -> Vec<String> {
        let mut names: Vec<_> =
            self.get(server).status().voters.into_iter().map(|it| it.name).collect();
        names.sort();
        names
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let servers = std::mem::take(&mut self.network.0.lock().listening);
        if std::thread::panicking() {
            eprintln!("{}", self.log.0.lock().join("\n"));
            servers.iter().for_each(|(server, it)| eprintln!("{server}: {:?}", it.status()));
        }
    }
}

pub fn names(servers: impl IntoIterator<Item = usize>) -> Vec<String> {
    let mut names: Vec<_> = servers.into_iter().map(|server| peer(server).name).collect();
    names.sort();
    names
}

pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(5 * MILLISECOND).await;
        }
    };
    tokio::time::timeout(120 * SECOND, poll).await.unwrap_or_else(|_| panic!("never saw {what}"));
}

/// The lines that an operator would see.
#[derive(Clone, Default)]
pub struct Logbook(Arc<Mutex<Vec<String>>>);

impl Logbook {
    pub fn count(&self, phrase: &str) -> usize {
        self.0.lock().iter().filter(|line| line.contains(phrase)).count()
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    pub fn note(&self, line: String) {
        self.0.lock().push(line);
    }
}

impl<S: Subscriber> Layer<S> for Logbook {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => write!(line, " {value:?}").unwrap(),
            name => write!(line, " {name}={value:?}").unwrap(),
        });
        self.note(line);
    }
}
