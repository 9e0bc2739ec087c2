//! The table of other members.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::seq::IndexedRandom;
use tribune_model::Coordinate;

use super::{Dice, Time};
use crate::wire::{Claim, Id, NameHash, Profile, State};

pub struct Entry {
    pub profile: Arc<Profile>,
    pub state: State,
    pub coordinate: Option<Box<Coordinate>>,
    /// When this was learned, and how long the member had been gone by then.
    learned: Time,
    gone_before: Duration,
}

impl Entry {
    pub fn claim(&self, now: Time) -> Claim {
        let mut claim = Claim::new(self.profile.clone(), self.state);
        if !self.state.is_live() {
            claim.gone_for = self.gone_before.saturating_add(now - self.learned);
        }
        claim
    }

    fn digest(&self) -> u64 {
        if self.state.is_live() { self.profile.id().digest() } else { 0 }
    }

    pub fn rank(&self) -> (u64, State) {
        (self.profile.generation, self.state)
    }
}

#[derive(Default)]
pub struct Roster {
    entries: BTreeMap<NameHash, Entry>,
    /// Sorted, so that it serves both as a ring and for drawing lots.
    live: Vec<NameHash>,
    changes: u64,
    digest: u64,
}

impl Roster {
    pub fn get(&self, name: NameHash) -> Option<&Entry> {
        self.entries.get(&name)
    }

    pub fn is_live(&self, id: Id) -> bool {
        self.get(id.name)
            .is_some_and(|entry| entry.state.is_live() && entry.profile.generation == id.generation)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// The members that have failed or left, without a walk when there are none.
    pub fn gone(&self) -> impl Iterator<Item = &Entry> {
        self.iter().filter(|entry| !entry.state.is_live()).take(self.len() - self.live())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn live(&self) -> usize {
        self.live.len()
    }

    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Up to `count` live members, at random.
    pub fn sample(&self, count: usize, dice: &mut Dice) -> Vec<NameHash> {
        self.live.sample(dice, count).copied().collect()
    }

    /// The live members around the ring, starting after `name`.
    pub fn ring_from(&self, name: NameHash) -> impl Iterator<Item = NameHash> {
        let (before, after) = self.live.split_at(self.live.partition_point(|live| *live <= name));
        after.iter().chain(before).copied()
    }

    /// Returns the entry that was replaced.
    pub fn put(&mut self, name: NameHash, claim: &Claim, now: Time) -> Option<Entry> {
        match (self.live.binary_search(&name), claim.state.is_live()) {
            (Err(position), true) => self.live.insert(position, name),
            (Ok(position), false) => drop(self.live.remove(position)),
            _ => {}
        }
        self.changes += 1;
        let entry = Entry {
            profile: claim.profile.clone(),
            state: claim.state,
            coordinate: self.entries.get_mut(&name).and_then(|old| old.coordinate.take()),
            learned: now,
            gone_before: claim.gone_for,
        };
        let new = entry.digest();
        let old = self.entries.insert(name, entry);
        self.digest ^= new ^ old.as_ref().map_or(0, Entry::digest);
        old
    }

    pub fn place(&mut self, name: NameHash, coordinate: Coordinate) {
        if let Some(entry) = self.entries.get_mut(&name) {
            entry.coordinate = Some(Box::new(coordinate));
        }
    }

    /// Only for a member that is gone.
    pub fn forget(&mut self, name: NameHash) {
        self.entries.remove(&name);
    }
}
