//! Which news about a member is believed, and what this member says of itself.

use std::sync::Arc;
use std::time::Duration;

use super::{Effect, Node};
use crate::wire::{self, Claim, NameHash, Profile, Rumor, State};
use crate::{Refusal, Tags, TagsTooLarge, UnknownMember};

/// Bounds what a misbehaving peer can make us hold.
const MAX_MEMBERS: usize = 50_000;

/// Two live agents with one name and ID would otherwise outbid each other without pause.
const TWIN_DENIAL_INTERVAL: Duration = Duration::from_secs(10);

impl Node {
    pub fn set_tags(&mut self, tags: Tags) -> Result<(), TagsTooLarge> {
        wire::check_tags(&tags)?;
        if tags != self.profile.tags {
            Arc::make_mut(&mut self.profile).tags = tags;
            self.renew(self.id.generation);
        }
        Ok(())
    }

    /// Takes the next step out: first leaving, then left. The driver lets each be heard.
    pub fn depart(&mut self, state: State) {
        if state > self.state {
            self.state = state;
            self.announce();
        }
    }

    /// Whether this member's last word about itself has yet to be passed on often enough.
    pub fn is_announcing(&self) -> bool {
        self.rumors.is_telling_of(self.id.name)
    }

    /// A member that is in fact alive denies it, and stays.
    pub fn force_leave(&mut self, name: &str, prune: bool) -> Result<(), UnknownMember> {
        let hash = NameHash::of(name);
        if hash == self.id.name {
            return Ok(());
        }
        let known = self.roster.get(hash).filter(|entry| entry.state != State::Pruned);
        let known = known.ok_or_else(|| UnknownMember(name.into()))?;
        let state = match known.state {
            _ if prune => State::Pruned,
            State::Alive | State::Leaving => State::Leaving,
            _ => State::Left,
        };
        if state > known.state {
            self.decide(Claim::new(known.profile.clone(), state));
        }
        Ok(())
    }

    pub fn claim_about(&self, name: NameHash) -> Option<Claim> {
        self.roster.get(name).map(|entry| entry.claim(self.now))
    }

    pub(super) fn own_claim(&self) -> Claim {
        Claim::new(self.profile.clone(), self.state)
    }

    pub(super) fn learn(&mut self, mut claim: Claim, pass_on: bool) {
        let (name, address) = (NameHash::of(&claim.profile.name), claim.profile.address);
        if name == self.id.name {
            return self.answer_for_ourselves(&claim);
        }
        let known = self.roster.get(name);
        if let Some(known) = known
            && claim.rank() <= known.rank()
        {
            // A member that was leaving has left, even to those who only saw it fall silent.
            if (known.state, claim.state) == (State::Failed, State::Leaving)
                && claim.profile.generation == known.profile.generation
            {
                self.record(Claim::new(claim.profile, State::Left), pass_on);
            }
            return;
        }
        if !claim.profile.is_valid() {
            return;
        }
        if !self.tuning.allows(address.ip()) {
            return self.effects.push(Effect::Refused(address, Refusal::NotAllowed(address.ip())));
        }
        match known {
            None if self.roster.len() >= MAX_MEMBERS || self.is_reapable(&claim) => {}
            Some(known) if known.state.is_live() => {
                let holder = &known.profile;
                if holder.node_id != claim.profile.node_id && holder.address != address {
                    // The name is free once its holder fails, which a trial will soon show.
                    if claim.state.is_live() {
                        self.effects.push(Effect::Refused(address, duplicate_name(holder)));
                        self.suspect(name);
                    }
                } else if claim.state == State::Failed {
                    if known.rank() == (claim.profile.generation, State::Leaving) {
                        claim.state = State::Left;
                    }
                    self.verify(claim);
                } else {
                    self.record(claim, pass_on);
                }
            }
            _ => self.record(claim, pass_on),
        }
    }

    /// Makes a claim of our own about another member.
    pub(super) fn decide(&mut self, claim: Claim) {
        self.record(claim.clone(), false);
        self.proclaim(Rumor::Member(claim));
    }

    /// Believes the claim.
    pub(super) fn record(&mut self, claim: Claim, pass_on: bool) {
        let id = claim.profile.id();
        let old = self.roster.put(id.name, &claim, self.now);
        self.trials.remove(&id.name);
        if let Some(old) = old.as_ref().filter(|old| old.state != State::Pruned)
            && (claim.state == State::Pruned || old.profile.name != claim.profile.name)
        {
            self.effects.push(Effect::Unlisted(old.profile.clone()));
        }
        if let Some(status) = claim.state.status() {
            self.effects.push(Effect::Listed(claim.profile.clone(), status));
        }
        if claim.state.is_live() || old.is_some_and(|old| old.state.is_live()) {
            self.swim_member(id, claim.state.is_live());
        }
        if pass_on {
            self.spread(Rumor::Member(claim));
        }
    }

    pub(super) fn reap(&mut self) {
        let gone = self.roster.gone().map(|entry| entry.claim(self.now));
        for claim in gone.filter(|claim| self.is_reapable(claim)).collect::<Vec<_>>() {
            self.roster.forget(claim.profile.id().name);
            if claim.state != State::Pruned {
                self.effects.push(Effect::Unlisted(claim.profile));
            }
        }
    }

    fn is_reapable(&self, claim: &Claim) -> bool {
        let failed = claim.profile.reconnect_timeout.unwrap_or(self.tuning.reconnect_timeout);
        match claim.state {
            State::Alive | State::Leaving => false,
            State::Failed => claim.gone_for >= failed,
            State::Left => claim.gone_for >= self.tuning.tombstone_timeout,
            // Must outlast the memory of a member that missed the pruning.
            State::Pruned => claim.gone_for >= failed.max(self.tuning.tombstone_timeout),
        }
    }

    fn answer_for_ourselves(&mut self, claim: &Claim) {
        let other = &claim.profile;
        let is_ours = other.run == self.profile.run;
        let is_stale = other.generation < self.id.generation;
        if self.state != State::Alive || is_stale || (is_ours && claim.state == State::Alive) {
            return;
        }
        if !is_ours && claim.state.is_live() && other.address != self.profile.address {
            // Either a second agent with our name, or our last run under a clock that was ahead.
            let is_stranger = other.node_id != self.profile.node_id;
            if is_stranger || self.now < self.next_twin_denial {
                return self.effects.push(Effect::Refused(other.address, duplicate_name(other)));
            }
            self.next_twin_denial = self.now + TWIN_DENIAL_INTERVAL;
        }
        self.renew(other.generation);
    }

    /// Outbids everything that has been said of this member up to `generation`.
    pub(super) fn renew(&mut self, generation: u64) {
        Arc::make_mut(&mut self.profile).generation = generation.saturating_add(1);
        self.id = self.profile.id();
        self.swim_renew();
        self.announce();
    }

    fn announce(&mut self) {
        self.effects.extend(self.state.status().map(|s| Effect::Listed(self.profile.clone(), s)));
        self.proclaim(Rumor::Member(self.own_claim()));
    }
}

pub(super) fn duplicate_name(holder: &Profile) -> Refusal {
    Refusal::DuplicateName { name: holder.name.clone(), address: holder.address }
}
