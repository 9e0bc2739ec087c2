//! A member as the rest of the agent sees it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use tribune_model::Member;

pub type Tags = BTreeMap<String, String>;

/// Every listed member by name, this one included. A clone is free, and `diff` between two
/// snapshots costs only as much as changed.
pub type Members = imbl::OrdMap<String, Arc<Peer>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub name: String,
    pub id: String,
    pub address: SocketAddr,
    pub tags: Tags,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Alive,
    Leaving,
    Left,
    Failed,
}

impl Status {
    /// Whether the member is still expected to answer.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Alive | Self::Leaving)
    }
}

impl Peer {
    /// The protocol numbers are the ones that Consul's clients expect to see.
    pub fn to_member(&self) -> Member {
        Member {
            name: self.name.clone(),
            addr: self.address.ip().to_string(),
            port: self.address.port(),
            tags: self.tags.clone(),
            status: match self.status {
                Status::Alive => Member::ALIVE,
                Status::Leaving => Member::LEAVING,
                Status::Left => Member::LEFT,
                Status::Failed => Member::FAILED,
            },
            protocol_min: 1,
            protocol_max: 5,
            protocol_cur: 2,
            delegate_min: 2,
            delegate_max: 5,
            delegate_cur: 4,
        }
    }
}
