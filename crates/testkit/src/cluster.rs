//! A datacenter of real agents on loopback.
//!
//! ```no_run
//! use tribune_testkit::Cluster;
//!
//! let mut cluster = Cluster::of("tribune", 3, 1).hcl(r#"log_level = "debug""#).start();
//! let leader = cluster.leader();
//! cluster.servers[leader].kill();
//! cluster.clients[0].put("/v1/kv/colour", "blue").ok();
//! ```

use std::net::SocketAddr;
use std::path::Path;

use serde_json::Value;

use crate::wait::{DEADLINE, poll};
use crate::{Agent, Setup};

/// Servers `s1`, `s2`… and clients `c1`, `c2`…, which all join through every server.
pub struct Cluster {
    pub servers: Vec<Agent>,
    pub clients: Vec<Agent>,
    token: String,
}

/// A cluster that is yet to start, from [`Cluster::of`].
#[must_use]
pub struct ClusterSetup {
    servers: Vec<Setup>,
    clients: Vec<Setup>,
    token: String,
}

impl Cluster {
    pub fn of(binary: impl AsRef<Path>, servers: usize, clients: usize) -> ClusterSetup {
        let server = |n| Agent::server(&binary, servers).named(format!("s{n}"));
        let servers: Vec<_> = (1..=servers).map(server).collect();
        let seeds: Vec<_> = servers.iter().map(Setup::gossip_addr).collect();
        let clients = (1..=clients).map(|n| Agent::client(&binary).named(format!("c{n}")));
        let setup = ClusterSetup { servers, clients: clients.collect(), token: String::new() };
        setup.each(|agent| agent.joining(&seeds))
    }

    /// The servers, then the clients.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.servers.iter().chain(&self.clients)
    }

    /// The servers' gossip addresses, for [`Setup::joining`].
    pub fn seeds(&self) -> Vec<SocketAddr> {
        self.servers.iter().map(Agent::gossip_addr).collect()
    }

    /// The position in `servers` of one that says it leads, once there is one. On a loaded machine
    /// it may be deposed at any time. Killed servers are passed over; stopped ones make this hang.
    #[track_caller]
    pub fn leader(&self) -> usize {
        let leads = |server: &Agent| {
            self.read(server, "/v1/status/leader") == server.rpc_addr().to_string()
        };
        let Some(leader) = poll(|| self.servers.iter().position(leads)) else {
            panic!("no server led within {DEADLINE:?}")
        };
        leader
    }

    /// The position in `servers` of the one after the leader.
    #[track_caller]
    pub fn follower(&self) -> usize {
        (self.leader() + 1) % self.servers.len()
    }

    /// Waits until every agent knows a leader, all servers as voters, and every node as healthy.
    #[track_caller]
    pub fn wait_until_formed(&self) {
        if poll(|| self.agents().all(|agent| self.lacks(agent).is_none()).then_some(())).is_none() {
            let lacks = self.agents().map(|agent| (agent.name(), self.lacks(agent)));
            panic!("not formed within {DEADLINE:?}: {:?}", lacks.collect::<Vec<_>>());
        }
    }

    fn lacks(&self, agent: &Agent) -> Option<String> {
        let list = |path| self.read(agent, path).as_array().cloned().unwrap_or_default();
        if self.read(agent, "/v1/status/leader").as_str().is_none_or(str::is_empty) {
            return Some("a leader".into());
        }
        let raft = self.read(agent, "/v1/operator/raft/configuration");
        let votes = |server: &Agent| {
            let address = server.rpc_addr().to_string();
            let mut peers = raft["Servers"].as_array().into_iter().flatten();
            peers.any(|peer| peer["Address"] == address && peer["Voter"] == true)
        };
        if let Some(server) = self.servers.iter().find(|server| !votes(server)) {
            return Some(format!("{} as a voter in {raft}", server.name()));
        }
        let passing = list("/v1/health/state/passing");
        let is_healthy = |node: &Agent| {
            passing.iter().any(|it| it["Node"] == node.name() && it["CheckID"] == "serfHealth")
        };
        self.agents().find(|node| !is_healthy(node)).map(|node| format!("{} alive", node.name()))
    }

    /// Kills every server, then starts all on a new address and new ports, with a new `retry_join`.
    #[track_caller]
    pub fn move_servers(&mut self) {
        // Clients are told nothing, so the servers must have written down where they are.
        let remembers = |server: &Agent, client: &Agent| {
            let members = std::fs::read_to_string(server.path("data/serf/members.json"));
            members.is_ok_and(|text| text.contains(&client.gossip_addr().to_string()))
        };
        for client in &self.clients {
            crate::eventually(|| self.servers.iter().any(|server| remembers(server, client)));
        }
        self.servers.iter_mut().for_each(Agent::relocate);
        let seeds = self.seeds();
        for server in &mut self.servers {
            server.set_join(&seeds);
            server.respawn();
        }
    }

    /// Null if the agent is down or gives no JSON.
    fn read(&self, agent: &Agent, path: &str) -> Value {
        let response = agent.request("GET", path).header("X-Consul-Token", &self.token).try_send();
        response.ok().and_then(|it| serde_json::from_slice(&it.body).ok()).unwrap_or_default()
    }
}

impl ClusterSetup {
    /// Adds to every agent's configuration.
    pub fn hcl(self, text: impl AsRef<str>) -> Self {
        self.each(|agent| agent.hcl(&text))
    }

    pub fn each(self, mut adjust: impl FnMut(Setup) -> Setup) -> Self {
        self.servers(&mut adjust).clients(adjust)
    }

    pub fn servers(self, adjust: impl FnMut(Setup) -> Setup) -> Self {
        Self { servers: self.servers.into_iter().map(adjust).collect(), ..self }
    }

    pub fn clients(self, adjust: impl FnMut(Setup) -> Setup) -> Self {
        Self { clients: self.clients.into_iter().map(adjust).collect(), ..self }
    }

    /// The ACL token with which the cluster's own waits read the catalog and Raft's peers.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: token.into(), ..self }
    }

    /// Starts every agent, and waits as [`Cluster::wait_until_formed`] does.
    #[track_caller]
    pub fn start(self) -> Cluster {
        let cluster = self.spawn();
        cluster.wait_until_formed();
        cluster
    }

    /// Starts every agent, and waits only until each answers HTTP.
    #[track_caller]
    pub fn spawn(self) -> Cluster {
        let spawn = |setups: Vec<Setup>| {
            let mut agents: Vec<_> = setups.into_iter().map(Setup::spawn).collect();
            agents.iter_mut().for_each(Agent::wait_until_listening);
            agents
        };
        Cluster { servers: spawn(self.servers), clients: spawn(self.clients), token: self.token }
    }
}
