//! Exchanges of the full state: on joining, now and then to mend what rumors missed, and with
//! failed members, which heals partitions.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::membership::duplicate_name;
use super::{Effect, Node, Time, Timer};
use crate::Refusal;
use crate::wire::{Claim, Greeting, NameHash, Profile, Rumor, State};

pub struct Disagreement {
    /// Ours and the neighbour's. While either changes, rumors are still at work.
    digests: (u64, u64),
    patience: Duration,
    next_sync: Time,
}

impl Node {
    pub fn greeting(&self) -> Greeting {
        Greeting { profile: self.profile.clone(), event_time: self.events.time() }
    }

    /// Whether `joiner` may take its name and ID. If a live member has both at another address,
    /// that is most likely its last run, and is returned so that the driver can make sure.
    pub fn admit(&self, joiner: &Profile) -> Result<Option<Arc<Profile>>, Refusal> {
        if self.state != State::Alive {
            return Err(Refusal::Left);
        }
        if !joiner.is_valid() {
            return Err(Refusal::NotGossip);
        }
        if !self.tuning.allows(joiner.address.ip()) {
            return Err(Refusal::NotAllowed(joiner.address.ip()));
        }
        let others = self.roster.iter().filter(|entry| entry.state == State::Alive);
        let others = others.map(|entry| &entry.profile).filter(|p| p.address != joiner.address);
        let mut last_run = None;
        for holder in others.chain([&self.profile]) {
            let same_name = holder.name.eq_ignore_ascii_case(&joiner.name);
            let same_id = holder.node_id == joiner.node_id;
            if same_name && same_id && holder.run != self.profile.run {
                last_run = Some(holder.clone());
            } else if same_name {
                return Err(duplicate_name(holder));
            } else if same_id && !joiner.node_id.is_empty() {
                let (id, name) = (holder.node_id.clone(), holder.name.clone());
                return Err(Refusal::DuplicateId { id, name, address: holder.address });
            }
        }
        Ok(last_run)
    }

    /// Starts an exchange. Returns whether what it brings is worth passing on: to a newcomer
    /// everything is news, but not to anybody else.
    pub fn begin_sync(&mut self, peer: &Greeting, about_us: Option<Claim>) -> bool {
        let is_first = !std::mem::replace(&mut self.synced, true);
        if is_first {
            self.events.skip_to(peer.event_time);
        }
        if let Some(claim) = about_us {
            self.learn(claim, true);
        }
        !is_first
    }

    pub fn full_state(&self) -> Vec<Rumor> {
        let claims = self.roster.iter().map(|entry| entry.claim(self.now));
        let members = [self.own_claim()].into_iter().chain(claims).map(Rumor::Member);
        members.chain(self.events.recent()).collect()
    }

    pub fn merge(&mut self, part: Vec<Rumor>, pass_on: bool) {
        part.into_iter().for_each(|rumor| self.hear(rumor, pass_on));
    }

    /// Ends a join.
    pub fn joined(&mut self) {
        self.proclaim(Rumor::Member(self.own_claim()));
    }

    pub(super) fn digest(&self) -> u64 {
        self.roster.digest() ^ self.id.digest()
    }

    /// Syncs with a neighbour whose list of members stays different from ours, which is how
    /// rumors lost in a burst are made up for long before the next periodic sync.
    pub(super) fn compare(&mut self, neighbour: NameHash, theirs: u64) {
        if self.roster.ring_from(self.id.name).next() != Some(neighbour) {
            return;
        }
        let digests = (self.digest(), theirs);
        let longest = self.tuning.sync_interval(self.live_members());
        match &mut self.disagreement {
            _ if digests.0 == digests.1 => self.disagreement = None,
            Some(old) if old.digests == digests => {
                if self.now >= old.next_sync {
                    // Some differences, such as a disputed name, no sync can mend.
                    old.patience = longest.min(old.patience * 2);
                    old.next_sync = self.now + old.patience;
                    let entry = self.roster.get(neighbour);
                    self.effects.extend(entry.map(|entry| Effect::Sync(entry.profile.clone())));
                }
            }
            _ => {
                let patience = self.tuning.probe_interval * 4;
                self.disagreement =
                    Some(Disagreement { digests, patience, next_sync: self.now + patience });
            }
        }
    }

    pub(super) fn sync_with_someone(&mut self) {
        self.after(self.tuning.sync_interval(self.live_members()), Timer::Sync);
        self.sync_now();
    }

    pub(super) fn sync_now(&mut self) {
        let chosen = self.roster.sample(1, &mut self.dice).pop();
        let chosen = chosen.and_then(|name| self.roster.get(name));
        self.effects.extend(chosen.map(|entry| Effect::Sync(entry.profile.clone())));
    }

    pub(super) fn tend(&mut self) {
        self.after(self.tuning.probe_interval * 5, Timer::Tend);
        self.reap();
        // The odds are such that the cluster as a whole dials each failed member about once.
        let failed = || self.roster.gone().filter(|entry| entry.state == State::Failed);
        let members = self.live_members();
        if self.dice.random_range(0..members) < failed().count() {
            let chosen = failed().choose(&mut self.dice);
            self.effects.extend(chosen.map(|entry| Effect::Sync(entry.profile.clone())));
        }
    }
}
