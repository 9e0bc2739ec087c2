//! One member's side of the protocol. Packets, requests and the time go in; [`Effect`]s come out.
//!
//! foca probes members at random and raises suspicions (`swim`). A suspicion becomes a `trial`,
//! whose verdict, like every other change to the `roster`, travels as one of the `rumors`.

mod events;
mod membership;
mod roster;
mod rumors;
#[cfg(test)]
mod simulation;
mod swim;
mod sync;
mod trial;
mod vivaldi;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tribune_model::{Coordinate, UserEvent};

use self::events::EventLog;
use self::roster::Roster;
use self::rumors::Rumors;
use self::swim::Swim;
use self::sync::Disagreement;
use self::trial::{Health, Trial};
use self::vivaldi::Vivaldi;
use crate::wire::{self, Body, Id, NameHash, Packet, Profile, Rumor, State};
use crate::{EventTooLarge, Refusal, Status, Tuning};

/// Time since the node started.
pub type Time = Duration;

type Dice = Xoshiro256PlusPlus;

const TOLD_DIRECTLY: usize = 16;

#[derive(Debug)]
pub enum Effect {
    Send(SocketAddr, Packet),
    /// Ping over TCP, and pass an answer to [`Node::pong`].
    PingByTcp(Arc<Profile>),
    /// Exchange full states over TCP.
    Sync(Arc<Profile>),
    Listed(Arc<Profile>, Status),
    Unlisted(Arc<Profile>),
    Event(Arc<UserEvent>),
    Refused(SocketAddr, Refusal),
    /// The member answered over TCP while UDP was silent.
    OnlyTcp(Arc<Profile>),
}

enum Timer {
    Swim(foca::Timer<Id>),
    /// Once each probe interval.
    Beat,
    Gossip,
    Trial(NameHash),
    Sync,
    /// Reconnect to failed members, and reap.
    Tend,
}

pub struct Node {
    datacenter: Arc<str>,
    tuning: Tuning,
    profile: Arc<Profile>,
    id: Id,
    state: State,
    /// Everybody else.
    roster: Roster,
    swim: Swim,
    trials: BTreeMap<NameHash, Trial>,
    health: Health,
    rumors: Rumors,
    events: EventLog,
    vivaldi: Vivaldi,
    /// Whether a full state has arrived yet.
    synced: bool,
    disagreement: Option<Disagreement>,
    next_gossip: Time,
    gossip_armed: bool,
    next_twin_denial: Time,
    now: Time,
    dice: Dice,
    timers: BTreeMap<(Time, u64), Timer>,
    timers_set: u64,
    effects: Vec<Effect>,
}

impl Node {
    pub fn new(profile: Profile, datacenter: &str, tuning: Tuning, seed: u64) -> Self {
        let mut dice = Dice::seed_from_u64(seed);
        let profile = Arc::new(profile);
        let mut node = Self {
            datacenter: datacenter.into(),
            id: profile.id(),
            state: State::Alive,
            roster: Roster::default(),
            swim: Swim::new(profile.id(), &tuning, Dice::from_rng(&mut dice)),
            trials: BTreeMap::new(),
            health: Health::default(),
            rumors: Rumors::default(),
            events: EventLog::default(),
            vivaldi: Vivaldi::default(),
            synced: false,
            disagreement: None,
            next_gossip: Time::ZERO,
            gossip_armed: false,
            next_twin_denial: Time::ZERO,
            now: Time::ZERO,
            timers: BTreeMap::new(),
            timers_set: 0,
            effects: vec![Effect::Listed(profile.clone(), Status::Alive)],
            profile,
            tuning,
            dice,
        };
        // Agents that start together should not act in step.
        for (timer, intervals) in [(Timer::Beat, 1), (Timer::Tend, 5), (Timer::Sync, 30)] {
            let delay = (node.tuning.probe_interval * intervals).mul_f64(node.dice.random());
            node.after(delay, timer);
        }
        node
    }

    /// Sets the clock. Comes before every other input.
    pub fn at(&mut self, now: Time) -> &mut Self {
        self.now = self.now.max(now);
        self
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// When [`Self::run_timers`] next has work.
    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first_key_value().map(|((due, _), _)| *due)
    }

    pub fn run_timers(&mut self) {
        let Some(due) = self.next_timer() else { return };
        self.health.woke(self.now.saturating_sub(due), &self.tuning);
        while let Some(first) = self.timers.first_entry().filter(|first| first.key().0 <= self.now)
        {
            match first.remove() {
                Timer::Gossip => self.gossip(),
                _ if self.state == State::Left => {}
                Timer::Swim(timer) => self.swim_timer(timer),
                Timer::Beat => self.beat(),
                Timer::Trial(name) => self.continue_trial(name),
                Timer::Sync => self.sync_with_someone(),
                Timer::Tend => self.tend(),
            }
        }
    }

    pub fn receive(&mut self, source: SocketAddr, packet: Packet) {
        if let Err(refusal) = self.check_address(&packet.datacenter, Some(packet.to)) {
            if refusal != Refusal::SomeoneElse {
                self.effects.push(Effect::Refused(source, refusal));
            }
            return;
        }
        let from = packet.from;
        if from.name == self.id.name {
            return;
        }
        self.health.heard(self.now);
        // Only probes are doubted, and a doubt is answered with a rumor, so this cannot loop.
        let is_probe = matches!(packet.body, Body::Swim(..) | Body::Ping { .. } | Body::Ack { .. });
        let is_known = self.roster.is_live(from);
        if is_probe && !is_known {
            self.send(source, from.name, Body::Doubt(self.claim_about(from.name)));
        }
        match packet.body {
            Body::Swim(data, coordinate) if is_known => self.swim_packet(from, &data, coordinate),
            Body::Swim(..) => {}
            Body::Rumors(rumors) => rumors.into_iter().for_each(|rumor| self.hear(rumor, true)),
            Body::Relay(target) => {
                self.send_to(target, Body::Ping { on_behalf_of: Some(from.name) });
                // Shows the asker that its own network works, like Lifeguard's nack.
                self.send(source, from.name, self.ack(self.id, None));
            }
            Body::Ping { on_behalf_of } => {
                self.send(source, from.name, self.ack(self.id, on_behalf_of));
            }
            Body::Ack { alive, on_behalf_of, digest } => {
                self.acquit(alive);
                self.compare(from.name, digest);
                if let Some(asker) = on_behalf_of {
                    self.send_to(asker, self.ack(alive, None));
                }
            }
            Body::Doubt(claim) => {
                if let Some(claim) = claim {
                    self.learn(claim, true);
                }
                self.send(source, from.name, self.introduction());
            }
        }
    }

    /// Whether a packet or a connection is meant for this member.
    pub fn check_address(&self, datacenter: &str, to: Option<NameHash>) -> Result<(), Refusal> {
        if to.is_some_and(|to| to != self.id.name) {
            Err(Refusal::SomeoneElse)
        } else if datacenter != &*self.datacenter {
            let theirs = datacenter.chars().take(wire::MAX_LABEL_BYTES).collect();
            Err(Refusal::Datacenter(self.datacenter.to_string(), theirs))
        } else {
            Ok(())
        }
    }

    /// Stamps the event with its Lamport time, which is returned, and delivers it everywhere.
    pub fn fire(&mut self, mut event: UserEvent) -> Result<u64, EventTooLarge> {
        wire::check_event(&event)?;
        let time = self.events.time().saturating_add(1);
        event.lamport_time = time;
        let nonce = self.dice.random();
        let event = Arc::new(event);
        self.deliver(nonce, event.clone(), false);
        self.proclaim(Rumor::Event(nonce, event));
        Ok(time)
    }

    pub fn profile(&self) -> &Arc<Profile> {
        &self.profile
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn coordinate(&self) -> &Coordinate {
        self.vivaldi.coordinate()
    }

    pub fn coordinate_of(&self, name: &str) -> Option<&Coordinate> {
        let name = NameHash::of(name);
        if name == self.id.name {
            return Some(self.coordinate());
        }
        self.roster.get(name)?.coordinate.as_deref()
    }

    /// Under the names that `consul info` gives them.
    pub fn stats(&self) -> [(&'static str, u64); 11] {
        let count = |state| self.roster.iter().filter(|entry| entry.state == state).count() as u64;
        let (member_rumors, event_rumors) = self.rumors.backlog();
        [
            ("coordinate_resets", self.vivaldi.resets()),
            ("event_queue", event_rumors as u64),
            ("event_time", self.events.time()),
            ("failed", count(State::Failed)),
            ("health_score", self.health.score().into()),
            ("intent_queue", member_rumors as u64),
            ("left", count(State::Left)),
            ("member_time", self.roster.changes()),
            ("members", self.roster.len() as u64 + 1 - count(State::Pruned)),
            // Serf's queries carry only keyring requests, which go over TCP here.
            ("query_queue", 0),
            ("query_time", 0),
        ]
    }

    /// Takes in a rumor, and if it is news and `pass_on` is set, tells others.
    fn hear(&mut self, rumor: Rumor, pass_on: bool) {
        match rumor {
            Rumor::Member(claim) => self.learn(claim, pass_on),
            // Until a sync has told the time, an event may be one that an earlier run delivered.
            Rumor::Event(nonce, event) if self.synced && wire::check_event(&event).is_ok() => {
                self.deliver(nonce, event, pass_on);
            }
            Rumor::Event(..) => {}
        }
    }

    fn deliver(&mut self, nonce: u64, event: Arc<UserEvent>, pass_on: bool) {
        if self.events.admit(nonce, &event) {
            self.effects.push(Effect::Event(event.clone()));
            if pass_on {
                self.spread(Rumor::Event(nonce, event));
            }
        }
    }

    fn spread(&mut self, rumor: Rumor) {
        self.rumors.push(rumor);
        self.arm_gossip();
    }

    /// Starts a rumor. Chance alone misses a member of a small cluster too often, so the first
    /// few are told directly.
    fn proclaim(&mut self, rumor: Rumor) {
        for name in self.roster.sample(TOLD_DIRECTLY, &mut self.dice) {
            self.send_to(name, Body::Rumors(vec![rumor.clone()]));
        }
        self.spread(rumor);
    }

    /// News goes out at once after a quiet spell, and otherwise once each gossip interval.
    fn arm_gossip(&mut self) {
        if !std::mem::replace(&mut self.gossip_armed, true) {
            self.after(self.next_gossip.saturating_sub(self.now), Timer::Gossip);
        }
    }

    fn gossip(&mut self) {
        self.next_gossip = self.now + self.tuning.gossip_interval;
        self.gossip_armed = false;
        let limit = self.tuning.transmissions(self.live_members());
        let empty = self.packet(self.id.name, Body::Rumors(Vec::new()));
        let room = wire::MAX_PACKET_BYTES - wire::encoded_size(&empty) - 1;
        let listeners = self.roster.sample(self.tuning.gossip_nodes, &mut self.dice);
        for &name in &listeners {
            let rumors = self.rumors.take(room, limit);
            if !rumors.is_empty() {
                self.send_to(name, Body::Rumors(rumors));
            }
        }
        if listeners.is_empty() {
            // Whoever comes next gets the full state.
            self.rumors = Rumors::default();
        } else if !self.rumors.is_empty() {
            self.arm_gossip();
        }
    }

    fn live_members(&self) -> usize {
        self.roster.live() + 1
    }

    fn ack(&self, alive: Id, on_behalf_of: Option<NameHash>) -> Body {
        Body::Ack { alive, on_behalf_of, digest: self.digest() }
    }

    fn introduction(&self) -> Body {
        Body::Rumors(vec![Rumor::Member(self.own_claim())])
    }

    fn packet(&self, to: NameHash, body: Body) -> Packet {
        Packet { datacenter: self.datacenter.clone(), from: self.id, to, body }
    }

    fn send(&mut self, address: SocketAddr, to: NameHash, body: Body) {
        self.effects.push(Effect::Send(address, self.packet(to, body)));
    }

    fn send_to(&mut self, to: NameHash, body: Body) {
        if let Some(entry) = self.roster.get(to) {
            self.send(entry.profile.address, to, body);
        }
    }

    fn after(&mut self, delay: Duration, timer: Timer) {
        self.timers_set += 1;
        self.timers.insert((self.now + delay, self.timers_set), timer);
    }
}
