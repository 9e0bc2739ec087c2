//! Gossip: where it listens, its key and timing, and whom to join.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use tribune_model::PodSearch;

use super::Builder;
use super::addresses::host_and_port;
use crate::settings::Setting;
use crate::{GossipConfig, GossipKey, GossipTuning, NodeConfig, Role};

pub(super) const GOSSIP_PORT: u16 = 8301;

impl Builder<'_> {
    pub(super) fn gossip(&mut self, node: &NodeConfig, role: Role) -> GossipConfig {
        let settings = self.settings;
        let port = self.port("ports.serf_lan", GOSSIP_PORT).unwrap_or(GOSSIP_PORT);
        GossipConfig {
            bind: SocketAddr::new(self.gossip_address(node), port),
            advertise: SocketAddr::new(node.address, node.gossip_port),
            encrypt: self.gossip_key(),
            encrypt_verify_incoming: settings.bool("encrypt_verify_incoming").unwrap_or(true),
            encrypt_verify_outgoing: settings.bool("encrypt_verify_outgoing").unwrap_or(true),
            disable_keyring_file: self.dev || settings.is_on("disable_keyring_file"),
            tuning: self.tuning(),
            allowed_cidrs: self.networks("serf_lan_allowed_cidrs"),
            reconnect_timeout: self.period("reconnect_timeout", Duration::from_secs(72 * 3600)),
            advertise_reconnect_timeout: self.advertise_reconnect_timeout(role),
            rejoin_after_leave: settings.is_on("rejoin_after_leave"),
            retry_join: self.retry_join(port),
            retry_interval: self.period("retry_interval", Duration::from_secs(30)),
            retry_max: settings.int("retry_max").filter(|attempts| *attempts > 0),
        }
    }

    fn gossip_address(&mut self, node: &NodeConfig) -> IpAddr {
        let Some(address) = self.single_ip("serf_lan") else { return node.bind_address };
        self.warn_if_foreign("serf_lan", address);
        let is_elsewhere = !address.is_unspecified() && address != node.address;
        if is_elsewhere && self.settings.text("advertise_addr").is_none() {
            self.findings.warn(
                self.settings.at("serf_lan"),
                format!(
                    "gossip listens on {address}, but others will look for it on {}",
                    node.address
                ),
                "set `bind_addr` or `advertise_addr` to match",
            );
        }
        address
    }

    fn gossip_key(&mut self) -> Option<GossipKey> {
        let key = self.settings.text("encrypt")?.trim();
        if !STANDARD.decode(key).is_ok_and(|bytes| matches!(bytes.len(), 16 | 24 | 32)) {
            let message = "`encrypt` is not 16, 24 or 32 bytes in base64";
            self.findings.error(
                self.settings.at("encrypt"),
                message,
                "make a key with `tribune keygen`",
            );
        }
        Some(GossipKey(key.to_owned()))
    }

    fn tuning(&mut self) -> GossipTuning {
        let probe_interval = self.period("gossip_lan.probe_interval", Duration::from_secs(1));
        let default_timeout = Duration::from_millis(500).min(probe_interval / 2);
        let mut probe_timeout = self.period("gossip_lan.probe_timeout", default_timeout);
        if probe_timeout >= probe_interval {
            let reason =
                format!("it must be below `probe_interval`, so it stays {default_timeout:?}");
            self.unused(&["gossip_lan.probe_timeout"], &reason);
            probe_timeout = default_timeout;
        }
        let settings = self.settings;
        GossipTuning {
            gossip_nodes: settings.int("gossip_lan.gossip_nodes").unwrap_or(3),
            gossip_interval: self.period("gossip_lan.gossip_interval", Duration::from_millis(200)),
            probe_interval,
            probe_timeout,
            retransmit_mult: settings.int("gossip_lan.retransmit_mult").unwrap_or(4),
            suspicion_mult: settings.int("gossip_lan.suspicion_mult").unwrap_or(4),
        }
    }

    fn advertise_reconnect_timeout(&mut self, role: Role) -> Option<Duration> {
        let path = "advertise_reconnect_timeout";
        let timeout = self.settings.duration(path).filter(|timeout| !timeout.is_zero())?;
        if role.is_server() {
            let message = format!("`{path}` is only for clients");
            self.findings.error(self.settings.at(path), message, "remove it from servers");
        }
        Some(timeout)
    }

    /// As in Consul, an address without a port gets this agent's own.
    fn retry_join(&mut self, port: u16) -> Vec<String> {
        let mut peers = Vec::new();
        for item in self.settings.items("retry_join") {
            if item.text().contains("provider=") {
                peers.extend(self.provider(item));
                continue;
            }
            for word in self.expand("retry_join", item) {
                match host_and_port(&word, port) {
                    Some(peer) if peers.contains(&peer) => {}
                    Some(peer) => peers.push(peer),
                    None => self.findings.error(
                        &item.at,
                        format!("{word:?} in `retry_join` is not the address of an agent"),
                        "give each its own item, like \"10.0.0.2\", \"consul.example.com:8301\" or \"[fd00::2]:8301\"",
                    ),
                }
            }
        }
        peers
    }

    /// The line is named and not quoted, because such a string may hold cloud credentials.
    fn provider(&mut self, item: &Setting) -> Option<String> {
        let provider = item.text().split_whitespace().find(|word| word.starts_with("provider="));
        if provider
            .is_some_and(|word| word["provider=".len()..].trim_matches('"') == PodSearch::PROVIDER)
        {
            let refuse =
                |fix| self.findings.error(&item.at, "this `provider=k8s` entry is invalid", fix);
            return item
                .text()
                .parse::<PodSearch>()
                .map(|_| item.text().into())
                .map_err(refuse)
                .ok();
        }
        self.findings.cannot_start(
            None,
            format!(
                "{}: `{}` in `retry_join` needs cloud auto-join, which this build lacks",
                item.at,
                provider.unwrap_or("provider=")
            ),
            "list the servers' addresses, or a DNS name that resolves to them",
        );
        None
    }
}
