//! How this agent takes part in its datacenter.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use ipnet::IpNet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Client,
    Server { bootstrap: Bootstrap },
}

impl Role {
    pub fn is_server(self) -> bool {
        self != Self::Client
    }
}

/// How a server with no Raft state comes by a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bootstrap {
    /// It waits for a leader to add it.
    Never,
    /// It elects itself: `-dev`, `bootstrap` or `bootstrap_expect = 1`.
    Alone,
    /// It forms one once this many servers, at least 2, have met.
    Expect(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerConfig {
    /// Scales Raft's timeouts, from 1 to 10.
    pub raft_multiplier: u32,
    pub raft_snapshot_threshold: u64,
    pub raft_trailing_logs: u64,
    pub session_ttl_min: Duration,
    /// Clients obey this too.
    pub disable_coordinates: bool,
    pub autopilot: Autopilot,
    pub snapshots: Option<tribune_model::SnapshotSchedule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Autopilot {
    pub cleanup_dead_servers: bool,
    pub last_contact_threshold: Duration,
    pub max_trailing_logs: u64,
    pub min_quorum: u32,
    pub server_stabilization_time: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GossipConfig {
    /// For both UDP and TCP.
    pub bind: SocketAddr,
    pub advertise: SocketAddr,
    pub encrypt: Option<GossipKey>,
    pub encrypt_verify_incoming: bool,
    pub encrypt_verify_outgoing: bool,
    pub disable_keyring_file: bool,
    pub tuning: GossipTuning,
    /// Empty allows everyone.
    pub allowed_cidrs: Vec<IpNet>,
    pub reconnect_timeout: Duration,
    /// Only on a client.
    pub advertise_reconnect_timeout: Option<Duration>,
    pub rejoin_after_leave: bool,
    /// Each is `host:port`, with the port filled in and an IPv6 host in brackets.
    pub retry_join: Vec<String>,
    pub retry_interval: Duration,
    /// `None` tries for ever.
    pub retry_max: Option<u32>,
}

/// 16, 24 or 32 bytes, in base64.
#[derive(Clone, PartialEq, Eq)]
pub struct GossipKey(pub String);

impl fmt::Debug for GossipKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// `gossip_lan`. Nothing is zero, and `probe_timeout` is below `probe_interval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GossipTuning {
    pub gossip_nodes: usize,
    pub gossip_interval: Duration,
    pub probe_interval: Duration,
    pub probe_timeout: Duration,
    pub retransmit_mult: u32,
    pub suspicion_mult: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RpcConfig {
    /// Where a server listens.
    pub bind: SocketAddr,
    pub advertise: SocketAddr,
    /// How long a request waits for a leader.
    pub hold_timeout: Duration,
    pub handshake_timeout: Duration,
    /// How long a client waits for an answer, beyond any blocking time. `None` for no limit.
    pub client_timeout: Option<Duration>,
    /// From one address. `None` for no limit.
    pub max_conns_per_client: Option<usize>,
}
