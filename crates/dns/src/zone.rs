//! A domain that the agent answers for, and the names and lifetimes of what is in it.

use std::net::IpAddr;
use std::time::Duration;

use tribune_model::DnsSettings;

use crate::record::{Name, Record};

/// Resolvers take anything longer for zero (RFC 2181, section 8).
const MAX_TTL_SECONDS: u64 = i32::MAX as u64;

pub struct Zone {
    pub apex: Name,
    pub labels: Vec<String>,
    /// In lower case.
    pub datacenter: String,
    pub settings: DnsSettings,
    domain: String,
    primary_server: Name,
    mailbox: Name,
}

impl Zone {
    /// `None` if `domain` is not a name that others can go under.
    pub fn new(domain: &str, datacenter: &str, settings: &DnsSettings) -> Option<Self> {
        Some(Self {
            apex: Name::new(domain)?,
            labels: domain.split('.').map(String::from).collect(),
            datacenter: datacenter.to_lowercase(),
            settings: settings.clone(),
            domain: domain.into(),
            primary_server: Name::new(&format!("ns.{domain}"))?,
            mailbox: Name::new(&format!("hostmaster.{domain}"))?,
        })
    }

    pub fn soa(&self, serial: u32) -> Record {
        Record::soa(&self.primary_server, &self.mailbox, serial, self.settings.soa)
            .owned_by(&self.apex)
    }

    pub fn node_name(&self, node: &str) -> Option<Name> {
        self.name(node, "node")
    }

    pub fn service_name(&self, service: &str) -> Option<Name> {
        self.name(service, "service")
    }

    pub fn address_name(&self, ip: IpAddr) -> Option<Name> {
        let digits = match ip {
            IpAddr::V4(ip) => hex::encode(ip.octets()),
            IpAddr::V6(ip) => hex::encode(ip.octets()),
        };
        self.name(&digits, "addr")
    }

    fn name(&self, subject: &str, kind: &str) -> Option<Name> {
        Name::new(&format!("{subject}.{kind}.{}.{}", self.datacenter, self.domain))
    }

    pub fn node_ttl(&self) -> u32 {
        seconds(self.settings.node_ttl)
    }

    /// That of the service's own name, or else of the longest prefix that matches.
    pub fn service_ttl(&self, service: &str) -> u32 {
        let service = service.to_lowercase();
        let matches = self.settings.service_ttl.iter().filter_map(|(pattern, ttl)| {
            let pattern = pattern.to_lowercase();
            match pattern.strip_suffix('*') {
                Some(prefix) => service.starts_with(prefix).then_some((prefix.len(), *ttl)),
                None => (pattern == service).then_some((usize::MAX, *ttl)),
            }
        });
        matches.max().map_or(0, |(_, ttl)| seconds(ttl))
    }
}

pub fn seconds(ttl: Duration) -> u32 {
    ttl.as_secs().min(MAX_TTL_SECONDS) as u32
}
