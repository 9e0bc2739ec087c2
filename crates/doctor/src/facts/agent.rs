//! What the running agent knows of itself.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tribune_client::{Client, Error};
use tribune_model::{AgentIdentity, Member, ProxyConditions};

use super::instance::Service;
use super::{Known, ask};
use crate::Finding;

/// The body of `/v1/agent/condition`, which only tribune has.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Condition {
    /// In its files, as they are now.
    pub findings: Vec<Finding>,
    /// Settings that have changed in those files, and that no reload applies.
    pub awaiting_restart: Vec<String>,
    /// Whether its files have any other change that it has not loaded.
    pub awaits_reload: bool,
    /// `file:line`, by key.
    pub places: BTreeMap<String, String>,
    /// Why its own token cannot update its node.
    pub token_fault: Option<String>,
    /// Members that probes have lately reached over TCP alone. It may be one of them.
    pub only_tcp: Vec<String>,
    pub proxies: ProxyConditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Description {
    config: AgentIdentity,
    debug_config: Value,
    member: Member,
}

pub struct Agent {
    pub identity: AgentIdentity,
    /// Under Consul's names.
    pub settings: Value,
    pub member: Member,
    pub services: Known<BTreeMap<String, Service>>,
    pub condition: Known<Condition>,
}

impl Agent {
    pub async fn read(client: &Client) -> Result<Self, Error> {
        let Description { config, debug_config, member } = client.get("agent/self").json().await?;
        if config.node_name.is_empty() {
            let (address, cause) = ("/v1/agent/self".into(), "it names no node".into());
            return Err(Error::Decode { address, cause });
        }
        let condition = match config.version.contains("+tribune") {
            true => ask(client.get("agent/condition")).await,
            false => Err("Consul does not tell".into()),
        };
        let services = ask(client.get("agent/services")).await;
        Ok(Self { identity: config, settings: debug_config, member, services, condition })
    }

    pub fn name(&self) -> &str {
        &self.identity.node_name
    }

    pub fn is_tribune(&self) -> bool {
        self.identity.version.contains("+tribune")
    }

    /// Whether it is Consul 1.`minor` or later.
    pub fn is_since(&self, minor: u32) -> bool {
        let mut numbers = self.identity.version.split('.').map(|it| it.parse().unwrap_or(0));
        (numbers.next(), numbers.next()) >= (Some(1), Some(minor))
    }

    pub fn is_on(&self, setting: &str) -> bool {
        self.settings[setting] == true
    }

    pub fn text(&self, setting: &str) -> &str {
        self.settings[setting].as_str().unwrap_or_default()
    }

    /// `None` if it is off.
    pub fn port(&self, setting: &str) -> Option<u16> {
        self.settings[setting].as_u64().and_then(|it| it.try_into().ok()).filter(|it| *it > 0)
    }

    /// Where its gossip answers from its own machine, whatever it advertises.
    pub fn bound_gossip(&self) -> Option<SocketAddr> {
        let bound = || {
            Some(SocketAddr::new(self.text("BindAddr").parse().ok()?, self.port("SerfPortLAN")?))
        };
        address(self.text("SerfBindAddrLAN")).or_else(bound).map(dialable)
    }

    pub fn dns(&self) -> Option<SocketAddr> {
        let mut all = self.settings["DNSAddrs"].as_array()?.iter().filter_map(Value::as_str);
        let bound = all.find_map(address)?;
        // Not loopback, where another agent may listen if the doctor runs elsewhere.
        let advertised = self.member.addr.parse().ok().filter(|_| bound.ip().is_unspecified());
        Some(SocketAddr::new(advertised.unwrap_or(bound.ip()), bound.port()))
    }

    /// `file:line`, if the agent has said where the key is set.
    pub fn place(&self, key: &str) -> Option<String> {
        let place = self.condition.as_ref().ok()?.places.get(key)?;
        Some(format!("{place} sets `{key}`"))
    }
}

fn address(url: &str) -> Option<SocketAddr> {
    url.split_once("://")?.1.parse().ok()
}

fn dialable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}
