//! What members say to each other, in postcard. The order of fields and variants is the format:
//! changing it needs a new [`envelope::VERSION`].

pub mod envelope;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribune_model::{Coordinate, UserEvent};

use crate::keyring::Keyring;
use crate::{EventTooLarge, KeyOp, Peer, Refusal, Status, Tags, TagsTooLarge};

/// With its envelope and the IP headers, this fits an MTU of 1,450, as on overlay networks.
pub const MAX_PACKET_BYTES: usize = 1360;
pub const MAX_NAME_BYTES: usize = 255;
/// For node IDs, event IDs and the names of datacenters.
pub const MAX_LABEL_BYTES: usize = 128;
pub const MAX_TAG_BYTES: usize = 512;
pub const MAX_EVENT_BYTES: usize = 512;

/// Stands for a member's name, whatever its letter case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NameHash(#[serde(with = "postcard::fixint::le")] u64);

impl NameHash {
    /// FNV-1a.
    pub fn of(name: &str) -> Self {
        Self(name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3)
        }))
    }
}

/// Names one [`Profile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id {
    pub name: NameHash,
    pub generation: u64,
}

impl Id {
    /// A set of members is summed up by the exclusive or of these.
    pub fn digest(self) -> u64 {
        (self.name.0 | 1).wrapping_mul(self.generation.wrapping_mul(2) | 1)
    }
}

/// What a member says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub node_id: String,
    pub address: SocketAddr,
    pub tags: Tags,
    pub reconnect_timeout: Option<Duration>,
    /// Random for each run of the process, which tells a restart from a twin.
    pub run: u64,
    /// Starts at the time of day, and is raised to change the tags or to deny being gone.
    pub generation: u64,
}

impl Profile {
    pub fn id(&self) -> Id {
        Id { name: NameHash::of(&self.name), generation: self.generation }
    }

    pub fn is_valid(&self) -> bool {
        (1..=MAX_NAME_BYTES).contains(&self.name.len())
            && self.node_id.len() <= MAX_LABEL_BYTES
            && check_tags(&self.tags).is_ok()
    }

    pub fn to_peer(&self, status: Status) -> Peer {
        let (name, id, tags) = (self.name.clone(), self.node_id.clone(), self.tags.clone());
        Peer { name, id, address: self.address, tags, status }
    }
}

/// Within one generation, a later state replaces an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Alive,
    Leaving,
    Failed,
    Left,
    /// Not listed, but remembered so that stale news cannot bring the member back.
    Pruned,
}

impl State {
    pub fn is_live(self) -> bool {
        self <= Self::Leaving
    }

    pub fn status(self) -> Option<Status> {
        match self {
            Self::Alive => Some(Status::Alive),
            Self::Leaving => Some(Status::Leaving),
            Self::Failed => Some(Status::Failed),
            Self::Left => Some(Status::Left),
            Self::Pruned => None,
        }
    }
}

/// What somebody believes about a member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub profile: Arc<Profile>,
    pub state: State,
    /// How long the member has been gone, so that all reap it at about the same time.
    pub gone_for: Duration,
}

impl Claim {
    pub fn new(profile: Arc<Profile>, state: State) -> Self {
        Self { profile, state, gone_for: Duration::ZERO }
    }

    pub fn rank(&self) -> (u64, State) {
        (self.profile.generation, self.state)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rumor {
    Member(Claim),
    /// The number tells apart events that were fired at the same Lamport time.
    Event(u64, Arc<UserEvent>),
}

/// One UDP datagram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Packet {
    pub datacenter: Arc<str>,
    pub from: Id,
    /// An address may have passed to another member, which must not answer for this one.
    pub to: NameHash,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    /// One of foca's messages. An ack comes with the sender's coordinate.
    Swim(Vec<u8>, Option<Coordinate>),
    Rumors(Vec<Rumor>),
    /// Asks a third member to ping this one.
    Relay(NameHash),
    Ping {
        on_behalf_of: Option<NameHash>,
    },
    Ack {
        alive: Id,
        on_behalf_of: Option<NameHash>,
        /// Of the live members that the sender lists.
        digest: u64,
    },
    /// "This is all I know of you, and it does not fit: introduce yourself."
    Doubt(Option<Claim>),
}

/// One frame on a TCP connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Frame {
    /// Opens every connection. Only the member `to`, if given, may answer.
    Hello {
        datacenter: Arc<str>,
        to: Option<NameHash>,
        request: Request,
    },
    Refused(Refusal),
    Pong(Arc<Profile>),
    /// Accepts a join or a sync. The caller then sends its state, and gets the other's.
    Welcome {
        greeting: Greeting,
        about_you: Option<Claim>,
    },
    /// A part of the state. An empty part ends it.
    State(Vec<Rumor>),
    Keys(Result<Keyring, String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    Ping,
    /// A sync before which each side checks the other's address, name and ID.
    Join(Greeting),
    Sync(Greeting),
    Keys(KeyOp),
    /// A ping from a member whose datagram got no answer.
    Probe,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Greeting {
    pub profile: Arc<Profile>,
    pub event_time: u64,
}

pub fn check_tags(tags: &Tags) -> Result<(), TagsTooLarge> {
    let size = encoded_size(tags);
    if size > MAX_TAG_BYTES { Err(TagsTooLarge(size)) } else { Ok(()) }
}

pub fn check_event(event: &UserEvent) -> Result<(), EventTooLarge> {
    let texts = [&event.name, &event.node_filter, &event.service_filter, &event.tag_filter];
    let size = texts.iter().map(|text| text.len()).sum::<usize>()
        + event.payload.0.len()
        + event.id.len().saturating_sub(MAX_LABEL_BYTES);
    if size > MAX_EVENT_BYTES { Err(EventTooLarge(size)) } else { Ok(()) }
}

pub fn encoded_size(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default())
        .expect("wire types always encode")
}
