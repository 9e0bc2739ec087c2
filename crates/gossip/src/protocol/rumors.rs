//! News waiting to be passed on, the least told first.

use std::collections::BTreeMap;

use crate::wire::{self, NameHash, Rumor};

/// Beyond this, the most told are dropped; a full sync makes up for them.
const MAX_RUMORS: usize = 4096;

/// Times told, and then the order of arrival.
type Rank = (u32, u64);

#[derive(Default)]
pub struct Rumors {
    queue: BTreeMap<Rank, Queued>,
    /// News of a member replaces older news of it.
    members: BTreeMap<NameHash, Rank>,
    arrivals: u64,
}

struct Queued {
    rumor: Rumor,
    size: usize,
    member: Option<NameHash>,
}

impl Rumors {
    pub fn push(&mut self, rumor: Rumor) {
        let member = match &rumor {
            Rumor::Member(claim) => Some(claim.profile.id().name),
            Rumor::Event(..) => None,
        };
        self.arrivals += 1;
        self.insert((0, self.arrivals), Queued { size: wire::encoded_size(&rumor), rumor, member });
        if self.queue.len() > MAX_RUMORS
            && let Some((_, Queued { member: Some(name), .. })) = self.queue.pop_last()
        {
            self.members.remove(&name);
        }
    }

    /// What fits in `room` bytes. A rumor is dropped once it has been taken `limit` times.
    pub fn take(&mut self, mut room: usize, limit: u32) -> Vec<Rumor> {
        let mut taken = Vec::new();
        while let Some(first) = self.queue.first_entry().filter(|first| first.get().size <= room) {
            room -= first.get().size;
            taken.push(first.remove_entry());
        }
        let rumors = taken.iter().map(|(_, queued)| queued.rumor.clone()).collect();
        for ((told, arrival), queued) in taken {
            if told + 1 < limit {
                self.insert((told + 1, arrival), queued);
            } else if let Some(name) = queued.member {
                self.members.remove(&name);
            }
        }
        rumors
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn is_telling_of(&self, name: NameHash) -> bool {
        self.members.contains_key(&name)
    }

    /// How many are about members, and how many are events.
    pub fn backlog(&self) -> (usize, usize) {
        (self.members.len(), self.queue.len() - self.members.len())
    }

    fn insert(&mut self, rank: Rank, queued: Queued) {
        if let Some(old) = queued.member.and_then(|name| self.members.insert(name, rank)) {
            self.queue.remove(&old);
        }
        self.queue.insert(rank, queued);
    }
}
