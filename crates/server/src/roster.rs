//! The servers among gossip's members: what they announce, and how to reach them.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use async_trait::async_trait;
use imbl::ordmap::DiffItem;
use tokio::sync::watch;
use tribune_consensus::{RaftId, Stream, Transport};
use tribune_gossip::{Members, Status, Tags};
use tribune_rpc::{Dialer, Purpose};

use crate::{Bootstrap, Settings};

/// By node name.
pub type Roster = BTreeMap<String, Announced>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announced {
    pub raft_id: RaftId,
    pub node_id: String,
    pub name: String,
    /// Of its RPC port.
    pub address: SocketAddr,
    pub version: String,
    /// Its `bootstrap_expect`.
    pub expect: Option<usize>,
    pub status: Status,
}

/// The names are Consul's, where it has one.
pub(crate) fn tags(settings: &Settings, raft_id: RaftId) -> Tags {
    let bootstrap = match settings.bootstrap {
        Bootstrap::Never => None,
        Bootstrap::Alone => Some(("bootstrap", "1".into())),
        Bootstrap::Expect(count) => Some(("expect", count.to_string())),
    };
    let tags = [
        ("role", "consul".into()),
        ("port", settings.address.port().to_string()),
        ("raft_vsn", "3".into()),
        ("raft_id", raft_id.to_string()),
    ];
    tags.into_iter().chain(bootstrap).map(|(name, value)| (name.into(), value)).collect()
}

impl Announced {
    /// `None` for a client.
    pub(crate) fn by(member: &tribune_gossip::Peer) -> Option<Self> {
        let tag = |name: &str| member.tags.get(name);
        Some(Self {
            raft_id: tag("raft_id")?.parse().ok()?,
            node_id: member.id.clone(),
            name: member.name.clone(),
            address: SocketAddr::new(member.address.ip(), tag("port")?.parse().ok()?),
            version: tag("build").cloned().unwrap_or_default(),
            expect: tag("expect").and_then(|count| count.parse().ok()),
            status: member.status,
        })
    }

    pub(crate) fn peer(&self) -> tribune_consensus::Peer {
        let address = self.address.to_string();
        tribune_consensus::Peer { id: self.node_id.clone(), name: self.name.clone(), address }
    }
}

/// Calls `publish` whenever the servers change, at no cost in the number of clients.
pub async fn follow_roster(mut members: watch::Receiver<Members>, mut publish: impl FnMut(Roster)) {
    let (mut seen, mut roster) = (Members::new(), Roster::new());
    loop {
        let (latest, before) = (members.borrow_and_update().clone(), roster.clone());
        for name in changed_names(&seen, &latest) {
            roster.remove(name);
            roster.extend(latest.get(name).and_then(|it| Some((name.clone(), Announced::by(it)?))));
        }
        if roster != before {
            publish(roster.clone());
        }
        seen = latest;
        if members.changed().await.is_err() {
            return;
        }
    }
}

pub(crate) fn changed_names<'a>(
    old: &'a Members,
    new: &'a Members,
) -> impl Iterator<Item = &'a String> {
    old.diff(new).map(|change| match change {
        DiffItem::Add(name, _)
        | DiffItem::Remove(name, _)
        | DiffItem::Update { new: (name, _), .. } => name,
    })
}

/// Where a server is now. Raft's own record goes out of date when servers move with no leader.
pub(crate) fn address_of(peer: &tribune_consensus::Peer, roster: &Roster) -> Option<SocketAddr> {
    let announced = roster.values().filter(|server| server.node_id == peer.id);
    let current = announced.max_by_key(|server| server.status.is_live());
    current.map(|server| server.address).or_else(|| peer.address.parse().ok())
}

pub(crate) struct RaftDialer {
    pub dialer: Dialer,
    pub roster: watch::Receiver<Roster>,
}

#[async_trait]
impl Transport for RaftDialer {
    async fn connect(&self, peer: &tribune_consensus::Peer) -> io::Result<Box<dyn Stream>> {
        let address = address_of(peer, &self.roster.borrow());
        let address = address.ok_or_else(|| io::Error::other("its address is unknown"))?;
        Ok(Box::new(self.dialer.dial(address, Purpose::Raft).await?))
    }
}

#[cfg(test)]
impl Announced {
    pub(crate) fn for_test(raft_id: RaftId, status: Status) -> Self {
        Self {
            raft_id,
            node_id: format!("id{raft_id}"),
            name: format!("s{raft_id}"),
            address: ([10, 0, 0, raft_id as u8], 8300).into(),
            version: String::new(),
            expect: None,
            status,
        }
    }
}
