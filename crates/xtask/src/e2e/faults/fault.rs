//! The faults. Each lasts until its effect is seen from outside, and is an error if it has none.

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;
use rand::RngExt;
use rand::rngs::StdRng;

use super::api::{Outcome, wait_until};
use super::cluster::Cluster;
use super::network::Host;
use super::workers::Records;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillLeader,
    KillAllServers,
    PauseLeader,
    /// The leader and one client reach only each other.
    IsolateLeader,
    /// What the leader sends arrives, but nothing reaches it.
    DeafenLeader,
    /// The leader receives, but what it sends is lost.
    MuteLeader,
    IsolateFollower,
}

impl Fault {
    pub const ALL: [Self; 7] = [
        Self::KillLeader,
        Self::KillAllServers,
        Self::PauseLeader,
        Self::IsolateLeader,
        Self::DeafenLeader,
        Self::MuteLeader,
        Self::IsolateFollower,
    ];

    /// Injects the fault, sees it work, and undoes it.
    pub fn inflict(
        self,
        cluster: &mut Cluster,
        leader: Host,
        records: &Records,
        rng: &mut StdRng,
    ) -> Result<()> {
        let client = Host::CLIENTS[rng.random_range(..Host::CLIENTS.len())];
        let followers: Vec<_> = Host::SERVERS.into_iter().filter(|&s| s != leader).collect();
        let follower = followers[rng.random_range(..followers.len())];
        let goes_on_without_leader = || goes_on_without(leader, follower, records);
        match self {
            Self::KillLeader => {
                cluster.kill(&[leader])?;
                goes_on_without_leader()?;
                cluster.launch(leader)
            }
            Self::KillAllServers => {
                cluster.kill(&Host::SERVERS)?;
                ensure!(!client.api().writes("dead")?, "{client} wrote with no server running");
                Host::SERVERS.into_iter().try_for_each(|server| cluster.launch(server))
            }
            Self::PauseLeader => {
                cluster.signal(leader, Signal::SIGSTOP)?;
                goes_on_without_leader()?;
                cluster.signal(leader, Signal::SIGCONT)
            }
            Self::IsolateLeader => {
                isolate(cluster, &[leader, client])?;
                goes_on_without_leader()?;
                cluster.network.heal()
            }
            Self::DeafenLeader => {
                cluster.network.cut(&all_but(&[leader]), &[leader])?;
                goes_on_without_leader()?;
                cluster.network.heal()
            }
            Self::MuteLeader => {
                cluster.network.cut(&[leader], &all_but(&[leader]))?;
                goes_on_without_leader()?;
                cluster.network.heal()
            }
            Self::IsolateFollower => {
                isolate(cluster, &[follower])?;
                goes_on_without(follower, leader, records)?;
                cluster.network.heal()
            }
        }
    }
}

/// The other servers must serve the workers under a leader of their own, and `victim` nobody.
fn goes_on_without(victim: Host, witness: Host, records: &Records) -> Result<()> {
    let api = witness.api();
    wait_until(&format!("a leader other than {victim}"), || {
        let leader = api.get("/v1/status/leader")?.json().unwrap_or_default();
        let is_leader = |server: Host| leader == format!("{}:8300", server.address());
        Ok(Host::SERVERS.into_iter().any(|s| s != victim && is_leader(s)) && api.writes("rest")?)
    })?;
    let read = victim.api().get("/v1/kv/probe/rest?consistent")?;
    ensure!(!matches!(read, Outcome::Answered(_)), "{victim} still answers consistent reads");
    records.wait_for_progress()
}

fn isolate(cluster: &mut Cluster, minority: &[Host]) -> Result<()> {
    let majority = all_but(minority);
    cluster.network.cut(minority, &majority)?;
    cluster.network.cut(&majority, minority)
}

fn all_but(hosts: &[Host]) -> Vec<Host> {
    Host::all().filter(|host| !hosts.contains(host)).collect()
}
