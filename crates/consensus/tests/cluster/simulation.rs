//! Clients write and read while a seed picks what goes wrong.
//!
//! `TRIBUNE_SEEDS=17` replays one seed, and `TRIBUNE_SEEDS=0..1000` runs many. A seed fixes the
//! faults; openraft draws its own election timeouts, so a failure may take several runs to recur.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tribune_consensus::{Consensus, Error, RaftId};

use crate::harness::*;
use crate::machine::{View, command, number};

const SERVERS: usize = 5;
const FAULTS: usize = 30;

#[test]
fn no_fault_loses_a_write_splits_the_machines_or_makes_a_barrier_stale() {
    for seed in seeds() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        let run = std::panic::AssertUnwindSafe(|| runtime.block_on(simulate(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "failed with TRIBUNE_SEEDS={seed}");
    }
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("TRIBUNE_SEEDS").unwrap_or("0..2".to_owned());
    match seeds.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => seeds.parse().map(|seed| seed..seed + 1).unwrap(),
    }
}

/// All that clients have been told, and all that any machine has shown.
#[derive(Default)]
struct History {
    proposed: u64,
    /// Numbers by their place in the journal.
    acknowledged: BTreeMap<usize, u64>,
    refused: BTreeSet<u64>,
    longest: Vec<u64>,
    barriers: usize,
    leaders: BTreeMap<u64, RaftId>,
}

impl History {
    fn observe(&mut self, journal: &[u64]) {
        let common = journal.len().min(self.longest.len());
        assert!(journal[..common] == self.longest[..common], "the machines have diverged");
        self.longest.extend(&journal[common..]);
    }

    /// How long a journal has to be, to hold all that anybody has seen.
    fn known(&self) -> usize {
        self.acknowledged.last_key_value().map_or(0, |(place, _)| place + 1).max(self.longest.len())
    }
}

type Shared = Arc<Mutex<History>>;

/// Uses one server, whether or not it leads, until that stops.
async fn client(server: Consensus, view: Arc<View>, history: Shared, mut rng: StdRng) {
    loop {
        sleep(MILLISECOND * rng.random_range(1..150)).await;
        let request = async {
            if rng.random_bool(0.6) {
                write(&server, &history).await
            } else {
                read(&server, &view, &history).await
            }
        };
        let result = timeout(60 * SECOND, request).await.expect("a request hung");
        let mut history = history.lock();
        history.observe(&view.published.lock());
        if let Some(leader) = &*server.leader().borrow() {
            assert_eq!(
                *history.leaders.entry(leader.term).or_insert(leader.raft_id),
                leader.raft_id
            );
        }
        if let Err(Error::Stopped(cause)) = result {
            return assert!(cause.contains("shutting down") || cause.contains("power"), "{cause}");
        }
    }
}

async fn write(server: &Consensus, history: &Shared) -> Result<(), Error> {
    let own = {
        let mut history = history.lock();
        history.proposed += 1;
        (1 << 32) + history.proposed
    };
    let outcome = server.propose(command(own, 8)).await;
    let mut history = history.lock();
    match &outcome {
        Ok(place) => assert_eq!(history.acknowledged.insert(number(place) as usize, own), None),
        Err(Error::NoLeader) => assert!(history.refused.insert(own)),
        Err(_) => {}
    }
    outcome.map(drop)
}

async fn read(server: &Consensus, view: &View, history: &Shared) -> Result<(), Error> {
    let known = history.lock().known();
    server.barrier().await?;
    assert!(view.published.lock().len() >= known, "a stale read passed a barrier");
    history.lock().barriers += 1;
    Ok(())
}

struct World {
    cluster: Cluster,
    history: Shared,
    clients: JoinSet<()>,
    rng: StdRng,
}

async fn simulate(seed: u64) {
    let mut cluster = Cluster::empty(Disks::Simulated, seed);
    cluster.snapshot_threshold = 20;
    let (cluster, rng) = (cluster.formed(3).await, StdRng::seed_from_u64(seed));
    let mut world = World { cluster, history: Shared::default(), clients: JoinSet::new(), rng };
    (0..3).for_each(|server| world.attach_clients(server));
    for _ in 0..FAULTS {
        world.misbehave().await;
        sleep(MILLISECOND * world.rng.random_range(0..2000)).await;
        while let Some(client) = world.clients.try_join_next() {
            client.unwrap();
        }
    }
    world.repair().await;
    sleep(3 * SECOND).await;
    world.check().await;
}

impl World {
    fn attach_clients(&mut self, server: usize) {
        for _ in 0..3 {
            let (view, rng) =
                (self.cluster.views[&server].clone(), StdRng::from_rng(&mut self.rng));
            self.clients.spawn(client(self.cluster.get(server), view, self.history.clone(), rng));
        }
    }

    async fn start(&mut self, server: usize) {
        if !self.cluster.running().contains(&server) {
            self.cluster.start(server).await;
            self.attach_clients(server);
        }
    }

    async fn misbehave(&mut self) {
        let (running, leader) = (self.cluster.running(), self.cluster.find_leader());
        let any = self.rng.random_range(0..SERVERS);
        let victim = leader.filter(|_| self.rng.random_bool(0.5));
        let Some(victim) = victim.or(running.choose(&mut self.rng).copied()) else {
            return self.repair().await;
        };
        let fault = self.rng.random_range(0..16);
        self.cluster
            .log
            .note(format!("fault {fault}: victim {victim}, other {any}, leader {leader:?}"));
        let network = self.cluster.network.clone();
        match fault {
            0 => network.isolate(victim),
            1 => (0..SERVERS).for_each(|other| network.block(other, victim)),
            2 => network.block(victim, any),
            3 => network.0.lock().loss = 0.1,
            4 => self.cluster.set_flush_time(victim, MILLISECOND * self.rng.random_range(1..200)),
            5 => self.cluster.kill(victim).await,
            6 => {
                for &server in &running {
                    self.cluster.kill(server).await;
                }
                self.repair().await;
            }
            7 => self.replace(victim).await,
            8..=11 => {
                self.start(any).await;
                let Some(leader) = leader.map(|leader| self.cluster.get(leader)) else { return };
                let id = self.cluster.id(any);
                let change = async {
                    match fault {
                        8 => leader.transfer_leadership(None).await,
                        9 => leader.remove(id).await,
                        _ => leader.add_learner(id, peer(any)).await.and(leader.promote(id).await),
                    }
                };
                // Often given up half way, for the next fault to land in the middle of.
                let _ = timeout(MILLISECOND * self.rng.random_range(1..40), change).await;
            }
            _ => self.repair().await,
        }
    }

    async fn repair(&mut self) {
        self.cluster.network.heal();
        self.cluster.network.0.lock().loss = 0.0;
        for server in 0..SERVERS {
            self.start(server).await;
            self.cluster.set_flush_time(server, MILLISECOND);
        }
    }

    /// Wipes a server at a moment when the rest can do without it, as no protocol survives less.
    async fn replace(&mut self, server: usize) {
        self.repair().await;
        self.gather().await;
        let old_id = self.cluster.id(server);
        self.cluster.kill(server).await;
        self.cluster.storage.remove(&server);
        self.start(server).await;
        let cluster = &self.cluster;
        let id = cluster.id(server);
        cluster.on_leader(async |it| cluster.get(it).add_learner(id, peer(server)).await).await;
        cluster.on_leader(async |it| cluster.get(it).remove(old_id).await).await;
    }

    async fn gather(&self) {
        for server in 0..SERVERS {
            self.cluster.add_voter(server).await;
        }
    }

    async fn check(mut self) {
        self.gather().await;
        self.clients.abort_all();
        while let Some(client) = self.clients.join_next().await {
            assert!(!client.is_err_and(|error| error.is_panic()));
        }
        self.cluster.write(1).await;
        let journal = self.cluster.converged().await;
        let mut history = self.history.lock();
        history.observe(&journal);
        assert_eq!(history.known(), journal.len(), "applied writes were lost");
        assert!(history.acknowledged.iter().all(|(&place, &own)| journal[place] == own));
        assert!(journal.iter().all(|own| !history.refused.contains(own)), "a refused write landed");
        assert_eq!(BTreeSet::from_iter(&journal).len(), journal.len(), "a write landed twice");
        assert!(!history.acknowledged.is_empty() && history.barriers > 0);
        assert_eq!(self.cluster.log.count("ERROR"), 0);
    }
}
