//! What an agent tells gossip, with Consul's defaults.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use crate::{Key, StartError, Tags};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Options {
    pub name: String,
    pub node_id: String,
    pub datacenter: String,
    /// For both UDP and TCP. Port 0 picks a free one.
    pub bind: SocketAddr,
    /// Where others reach this member; `bind` if absent. Port 0 stands for the bound port.
    pub advertise: Option<SocketAddr>,
    pub tags: Tags,
    /// `encrypt`. A keyring in `directory` takes precedence.
    pub key: Option<Key>,
    pub encrypt_verify_incoming: bool,
    pub encrypt_verify_outgoing: bool,
    /// Holds the keyring and the addresses of known members.
    pub directory: Option<PathBuf>,
    pub disable_keyring_file: bool,
    pub rejoin_after_leave: bool,
    /// How long others list this member once it has failed, in place of their own setting.
    pub advertise_reconnect_timeout: Option<Duration>,
    pub tuning: Tuning,
}

impl Options {
    pub fn new(name: &str, node_id: &str, datacenter: &str, bind: SocketAddr) -> Self {
        Self {
            name: name.into(),
            node_id: node_id.into(),
            datacenter: datacenter.into(),
            bind,
            advertise: None,
            tags: Tags::new(),
            key: None,
            encrypt_verify_incoming: true,
            encrypt_verify_outgoing: true,
            directory: None,
            disable_keyring_file: false,
            rejoin_after_leave: false,
            advertise_reconnect_timeout: None,
            tuning: Tuning::default(),
        }
    }
}

/// `gossip_lan`, and the other settings that the protocol reads.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub gossip_nodes: usize,
    pub gossip_interval: Duration,
    pub probe_interval: Duration,
    pub probe_timeout: Duration,
    pub retransmit_mult: u32,
    pub suspicion_mult: u32,
    /// How long a failed member stays listed and is dialled.
    pub reconnect_timeout: Duration,
    /// How long a member that left stays listed.
    pub tombstone_timeout: Duration,
    /// `serf_lan_allowed_cidrs`. Empty allows all.
    pub allowed_cidrs: Vec<IpNet>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            gossip_nodes: 3,
            gossip_interval: Duration::from_millis(200),
            probe_interval: Duration::from_secs(1),
            probe_timeout: Duration::from_millis(500),
            retransmit_mult: 4,
            suspicion_mult: 4,
            reconnect_timeout: 72 * HOUR,
            tombstone_timeout: 24 * HOUR,
            allowed_cidrs: Vec::new(),
        }
    }
}

impl Tuning {
    pub(crate) fn check(&self) -> Result<(), StartError> {
        let time = |value| (Duration::from_millis(1)..=HOUR).contains(&value);
        let count = |value| (1..=1000).contains(&value);
        let (times, counts) = ("1ms and 1h", "1 and 1000");
        let settings = [
            ("gossip_interval", time(self.gossip_interval), times),
            ("probe_interval", time(self.probe_interval), times),
            ("probe_timeout", time(self.probe_timeout), times),
            ("gossip_nodes", count(self.gossip_nodes), counts),
            ("retransmit_mult", count(self.retransmit_mult as usize), counts),
            ("suspicion_mult", count(self.suspicion_mult as usize), counts),
        ];
        match settings.into_iter().find(|(_, valid, _)| !valid) {
            Some((name, _, range)) => {
                Err(StartError::Setting(format!("`gossip_lan.{name}` must be between {range}")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn allows(&self, ip: IpAddr) -> bool {
        let ip = ip.to_canonical();
        self.allowed_cidrs.is_empty() || self.allowed_cidrs.iter().any(|net| net.contains(&ip))
    }

    /// How many times each member passes a rumor on.
    pub(crate) fn transmissions(&self, members: usize) -> u32 {
        self.retransmit_mult * (members.max(1).ilog10() + 1)
    }

    /// How long a suspect has to answer. It is half of Consul's shortest, because a suspect is
    /// asked again and again here, where Consul waits for it to hear of the suspicion.
    pub(crate) fn suspicion(&self, members: usize) -> Duration {
        let scale = (members as f64).log10().max(1.0) / 2.0;
        (self.probe_interval * self.suspicion_mult).mul_f64(scale)
    }

    /// A full sync costs as much as there are members, so large clusters do it less often.
    pub(crate) fn sync_interval(&self, members: usize) -> Duration {
        self.probe_interval * 30 * ((members / 32).max(1).ilog2() + 1)
    }
}
