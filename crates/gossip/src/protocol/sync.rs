//! Exchanges of the full state: on joining, now and then to mend what rumors missed, and with
//! failed members, which heals partitions.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::membership::duplicate_name;
use super::{Effect, Node, Timer};
use crate::Refusal;
use crate::wire::{Claim, Greeting, Profile, Rumor, State};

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

    /// Ends a join. In a small cluster, those whom rumors could miss by chance are told directly.
    pub fn joined(&mut self) {
        self.spread(Rumor::Member(self.own_claim()));
        for name in self.roster.sample(16, &mut self.dice) {
            self.send_to(name, self.introduction());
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
