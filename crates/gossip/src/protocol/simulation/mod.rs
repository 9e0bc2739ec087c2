//! Real nodes on a made-up network, in virtual time. `GOSSIP_SEED=n` replays one seed, and
//! `GOSSIP_SEEDS=n` tries the first n.
//!
//! Checked all along: packets fit the MTU, no event is delivered twice, and nobody is called
//! failed while running, unless stalled or cut off from the one who says so.

mod faults;
mod scale;
mod transitions;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use imbl::OrdMap;
use rand::{RngExt, SeedableRng};

use super::{Dice, Effect, Node, Time};
use crate::wire::{self, NameHash, Packet, Profile};
use crate::{Refusal, Status, Tuning};

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn each_seed(count: u64, mut scenario: impl FnMut(Sim)) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let all = 0..setting("GOSSIP_SEEDS").unwrap_or(count);
    setting("GOSSIP_SEED")
        .map_or(all, |seed| seed..seed + 1)
        .for_each(|seed| scenario(Sim::new(seed)));
}

/// One run of one agent.
struct Process {
    node: Node,
    started: Time,
    running: bool,
    /// Nothing is handled before this, as under SIGSTOP.
    stopped_until: Time,
    /// Having handled something, a starved process stops for up to this long.
    starvation: Duration,
    stalled: bool,
    wake: Option<Time>,
    view: OrdMap<NameHash, (Arc<Profile>, Status)>,
    events: Vec<String>,
    refusals: Vec<Refusal>,
}

enum Input {
    Wake,
    Packet(SocketAddr, Packet),
    Pong(Arc<Profile>),
    Sync(Arc<Profile>),
}

struct Sim {
    seed: u64,
    dice: Dice,
    now: Time,
    tuning: Tuning,
    loss: f64,
    /// One way, from one process to another.
    latency: fn(usize, usize) -> Duration,
    cut: BTreeSet<(usize, usize)>,
    ever_cut: BTreeSet<(usize, usize)>,
    /// A process's `run` is its index here.
    processes: Vec<Process>,
    listening: BTreeMap<SocketAddr, usize>,
    agenda: BinaryHeap<Reverse<(Time, u64)>>,
    inputs: BTreeMap<u64, (usize, Input)>,
    scheduled: u64,
}

impl Drop for Sim {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed at {:?}; replay with GOSSIP_SEED={}", self.now, self.seed);
        }
    }
}

impl Sim {
    fn new(seed: u64) -> Self {
        Self {
            seed,
            dice: Dice::seed_from_u64(seed),
            now: secs(3600),
            tuning: Tuning::default(),
            loss: 0.0,
            latency: |_, _| millis(1),
            cut: BTreeSet::new(),
            ever_cut: BTreeSet::new(),
            processes: Vec::new(),
            listening: BTreeMap::new(),
            agenda: BinaryHeap::new(),
            inputs: BTreeMap::new(),
            scheduled: 0,
        }
    }

    /// A name, an ID and an address that nobody has had.
    fn fresh(&self) -> Profile {
        let index = self.processes.len();
        Profile {
            name: format!("n{index}"),
            node_id: format!("id{index}"),
            address: (Ipv4Addr::from_bits(0x0a00_0000 + index as u32), 8301).into(),
            tags: BTreeMap::new(),
            reconnect_timeout: None,
            run: index as u64,
            generation: self.now.as_millis() as u64,
        }
    }

    /// The name and ID of `old`, on a new address.
    fn moved(&self, old: usize) -> Profile {
        let Profile { name, node_id, .. } = self.profile(old).clone();
        Profile { name, node_id, ..self.fresh() }
    }

    fn profile(&self, index: usize) -> &Profile {
        self.processes[index].node.profile()
    }

    fn start(&mut self, profile: Profile) -> usize {
        let index = self.processes.len();
        self.listening.insert(profile.address, index);
        self.processes.push(Process {
            node: Node::new(profile, "dc1", self.tuning.clone(), self.dice.random()),
            started: self.now,
            running: true,
            stopped_until: Time::ZERO,
            starvation: Duration::ZERO,
            stalled: false,
            wake: None,
            view: OrdMap::new(),
            events: Vec::new(),
            refusals: Vec::new(),
        });
        self.act(index, |_| ());
        index
    }

    /// Starts a process and joins it to `seed`.
    fn add(&mut self, profile: Profile, seed: usize) -> Result<usize, Refusal> {
        self.processes[seed].node.admit(&profile)?;
        let index = self.start(profile);
        self.exchange(index, seed);
        self.act(index, Node::joined);
        Ok(index)
    }

    fn grow(&mut self, size: usize) {
        self.start(self.fresh());
        for _ in 1..size {
            self.add(self.fresh(), 0).unwrap();
            self.run(millis(10));
        }
        self.settle(secs(120));
    }

    fn kill(&mut self, index: usize) {
        self.processes[index].running = false;
        self.listening.retain(|_, listener| *listener != index);
    }

    fn pause(&mut self, index: usize, length: Duration) {
        self.processes[index].stopped_until = self.now + length;
        self.processes[index].stalled = true;
    }

    fn cut_one_way(&mut self, from: Range<usize>, to: Range<usize>) {
        for (a, b) in from.flat_map(|a| to.clone().map(move |b| (a, b))) {
            self.cut.insert((a, b));
            self.ever_cut.extend([(a, b), (b, a)]);
        }
    }

    fn partition(&mut self, one: Range<usize>, other: Range<usize>) {
        self.cut_one_way(one.clone(), other.clone());
        self.cut_one_way(other, one);
    }

    fn running(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.running)
    }

    /// How `observer` lists the name of `subject`.
    fn status(&self, observer: usize, subject: usize) -> Option<Status> {
        self.processes[observer].view.get(&self.profile(subject).id().name).map(|listed| listed.1)
    }

    /// Waits until every running process lists `subject` so, and tells how long that took.
    #[track_caller]
    fn all_see(&mut self, subject: usize, status: Option<Status>, limit: Duration) -> Duration {
        self.until(limit, |sim| {
            let mut observers = (0..sim.processes.len()).filter(|&i| sim.processes[i].running);
            observers.all(|observer| sim.status(observer, subject) == status)
        })
    }

    /// Waits until the running processes list each other, as they now are, and no other, as live.
    #[track_caller]
    fn settle(&mut self, limit: Duration) -> Duration {
        self.until(limit, |sim| {
            let profiles = sim.running().map(|process| process.node.profile());
            let truth: BTreeMap<_, _> =
                profiles.map(|profile| (profile.id().name, profile)).collect();
            sim.running().all(|process| process.node.live_members() == truth.len())
                && sim.running().all(|process| {
                    let alive = process.view.values().filter(|listed| listed.1 == Status::Alive);
                    alive.map(|listed| &listed.0).eq(truth.values().copied())
                })
        })
    }

    #[track_caller]
    fn until(&mut self, limit: Duration, condition: impl Fn(&Self) -> bool) -> Duration {
        let start = self.now;
        while !condition(self) {
            assert!(self.now - start < limit, "not within {limit:?}");
            self.run(millis(50));
        }
        self.now - start
    }

    fn run(&mut self, length: Duration) {
        let end = self.now + length;
        while let Some(&Reverse((due, number))) = self.agenda.peek().filter(|next| next.0.0 <= end)
        {
            self.agenda.pop();
            self.now = due;
            let (index, input) = self.inputs.remove(&number).unwrap();
            self.handle(index, input);
        }
        self.now = end;
    }

    fn handle(&mut self, index: usize, input: Input) {
        let process = &mut self.processes[index];
        if !process.running {
            return;
        }
        if process.stopped_until > self.now {
            // Timers get ahead of the packets that waited with them, which is the worst case.
            let lag = if matches!(input, Input::Wake) { 0 } else { 1 };
            let due = process.stopped_until + Duration::from_nanos(lag);
            return self.schedule(due, index, input);
        }
        if !process.starvation.is_zero() && self.now > process.stopped_until + millis(1) {
            process.stopped_until = self.now + process.starvation.mul_f64(self.dice.random());
            return self.handle(index, input);
        }
        match input {
            Input::Wake if process.wake.is_some_and(|wake| wake <= self.now) => {
                process.wake = None;
                self.act(index, Node::run_timers);
            }
            Input::Wake => {}
            Input::Packet(source, packet) => self.act(index, |node| node.receive(source, packet)),
            Input::Pong(profile) => self.act(index, |node| node.pong(profile)),
            Input::Sync(member) => {
                if let Some(peer) = self.connect(index, &member) {
                    self.exchange(index, peer);
                }
            }
        }
    }

    fn act<T>(&mut self, index: usize, input: impl FnOnce(&mut Node) -> T) -> T {
        let process = &mut self.processes[index];
        let result = input(process.node.at(self.now - process.started));
        let effects = process.node.take_effects();
        if let Some(due) = process.node.next_timer().map(|due| self.now.max(process.started + due))
            && process.wake.is_none_or(|wake| due < wake)
        {
            process.wake = Some(due);
            self.schedule(due, index, Input::Wake);
        }
        effects.into_iter().for_each(|effect| self.perform(index, effect));
        result
    }

    fn perform(&mut self, index: usize, effect: Effect) {
        match effect {
            Effect::Send(address, packet) => {
                assert!(wire::encoded_size(&packet) <= wire::MAX_PACKET_BYTES);
                if let Some(to) = self.route(index, address) {
                    let delay =
                        (self.latency)(index, to).mul_f64(self.dice.random_range(0.95..1.05));
                    let input = Input::Packet(self.profile(index).address, packet);
                    self.schedule(self.now + delay, to, input);
                }
            }
            Effect::PingByTcp(member) => {
                if let Some(peer) = self.connect(index, &member) {
                    let pong = Input::Pong(self.processes[peer].node.profile().clone());
                    self.schedule(self.now + (self.latency)(index, peer) * 4, index, pong);
                }
            }
            Effect::Sync(member) => self.schedule(self.now, index, Input::Sync(member)),
            Effect::Listed(member, status) => {
                let (subject, name) = (member.run as usize, member.id().name);
                let old = self.processes[index].view.insert(name, (member, status));
                if status == Status::Failed && old.is_some_and(|old| old.1.is_live()) {
                    let Process { running, stalled, .. } = self.processes[subject];
                    let is_fair = !running || stalled || self.ever_cut.contains(&(index, subject));
                    assert!(is_fair, "{index} called {subject} failed");
                }
            }
            Effect::Unlisted(member) => drop(self.processes[index].view.remove(&member.id().name)),
            Effect::Event(event) => {
                let events = &mut self.processes[index].events;
                assert!(!events.contains(&event.name), "{index} got {} twice", event.name);
                events.push(event.name.clone());
            }
            Effect::Refused(_, refusal) => self.processes[index].refusals.push(refusal),
            Effect::OnlyTcp(_) => {}
        }
    }

    fn route(&mut self, from: usize, address: SocketAddr) -> Option<usize> {
        let to = *self.listening.get(&address)?;
        (!self.cut.contains(&(from, to)) && !self.dice.random_bool(self.loss)).then_some(to)
    }

    /// TCP needs both ways. It is given no credit for sending again what was lost.
    fn connect(&mut self, from: usize, member: &Profile) -> Option<usize> {
        let to = self.route(from, member.address)?;
        self.route(to, self.profile(from).address)?;
        let peer = &self.processes[to];
        peer.node.check_address("dc1", Some(member.id().name)).ok()?;
        (peer.stopped_until <= self.now).then_some(to)
    }

    /// The steps of a sync, in the driver's order.
    fn exchange(&mut self, caller: usize, callee: usize) {
        let hello = self.act(caller, |node| node.greeting());
        let name = hello.profile.id().name;
        let (welcome, about) = self.act(callee, |node| (node.greeting(), node.claim_about(name)));
        let callee_passes_on = self.act(callee, |node| node.begin_sync(&hello, None));
        let caller_passes_on = self.act(caller, |node| node.begin_sync(&welcome, about));
        let state = self.act(caller, |node| node.full_state());
        self.act(callee, |node| node.merge(state, callee_passes_on));
        let state = self.act(callee, |node| node.full_state());
        self.act(caller, |node| node.merge(state, caller_passes_on));
    }

    fn schedule(&mut self, due: Time, index: usize, input: Input) {
        self.scheduled += 1;
        self.agenda.push(Reverse((due, self.scheduled)));
        self.inputs.insert(self.scheduled, (index, input));
    }

    fn fire(&mut self, index: usize, name: &str) {
        let event = tribune_model::UserEvent { name: name.into(), ..<_>::default() };
        self.act(index, |node| node.fire(event)).unwrap();
    }
}
