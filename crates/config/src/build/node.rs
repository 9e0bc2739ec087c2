//! The node's identity and advertised addresses.

use std::net::{IpAddr, Ipv4Addr};

use tribune_gostyle::sockaddr::Interface;
use tribune_model::{Locality, Meta, ReservedKeys, is_uuid, validate_meta};

use super::Builder;
use super::gossip::GOSSIP_PORT;
use crate::finding::{Findings, Location};
use crate::settings::Settings;
use crate::{Bearing, NodeConfig, NodeId};

impl Builder<'_> {
    pub(super) fn node(&mut self) -> NodeConfig {
        let bind_address = self.bind_address();
        let given = self.single_ip_and_port("advertise_addr");
        let address = self
            .advertised("advertise_addr", given.map(|(address, _)| address))
            .unwrap_or_else(|| self.detect_address(bind_address));
        let wan_address = self.single_ip("advertise_addr_wan");
        let wan_address = self.advertised("advertise_addr_wan", wan_address).unwrap_or(address);
        let gossip_port = self.advertised_port("ports.serf_lan", GOSSIP_PORT);
        NodeConfig {
            name: self.node_name(),
            id: self.node_id(),
            datacenter: self.datacenter(),
            meta: self.node_meta(),
            locality: locality(self.settings, self.findings),
            bind_address,
            address,
            wan_address,
            tagged_addresses: self.tagged_addresses(address, wan_address),
            server_port: self.advertised_port("ports.server", 8300),
            gossip_port: given.and_then(|(_, port)| port).unwrap_or(gossip_port),
        }
    }

    fn node_name(&mut self) -> String {
        let name = match self.settings.text("node_name") {
            Some(name) => name.trim().to_owned(),
            None => self.host.hostname().unwrap_or_default().trim().to_owned(),
        };
        match (self.settings.text("node_name").and(self.settings.at("node_name")), name.is_empty())
        {
            (Some(at), true) => {
                self.findings.error(at, "`node_name` is blank", "give a name, or remove the key")
            }
            (Some(at), false) => {
                name.split('.').for_each(|label| warn_unless_dns_label(label, at, self.findings))
            }
            (None, true) => {
                self.findings.cannot_start(None, "this machine has no host name", "set `node_name`")
            }
            (None, false) => {}
        }
        name
    }

    fn node_id(&mut self) -> NodeId {
        let Some(id) = self.settings.text("node_id").map(str::trim) else {
            let from_host = self.settings.bool("disable_host_node_id") == Some(false);
            return if from_host { NodeId::FromHost } else { NodeId::Random };
        };
        if !is_uuid(id) {
            let fix = "use one from `uuidgen`, or remove the key to have one made";
            self.findings.error(self.settings.at("node_id"), "`node_id` is not a UUID", fix);
        }
        NodeId::Given(id.to_lowercase())
    }

    fn datacenter(&mut self) -> String {
        let name = self.settings.text("datacenter").unwrap_or("dc1").trim().to_lowercase();
        if name.is_empty()
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            let message = format!("`datacenter` cannot be {name:?}");
            self.findings.error(
                self.settings.at("datacenter"),
                message,
                "use only letters, digits, - and _",
            );
        }
        if let Some(primary) = self
            .settings
            .text("primary_datacenter")
            .filter(|primary| primary.trim().to_lowercase() != name)
        {
            self.findings.cannot_start(
                self.settings.at("primary_datacenter"),
                format!("a primary datacenter ({primary}) other than this one ({name}) needs federation, which this build lacks"),
                "make `datacenter` and `primary_datacenter` the same",
            );
        }
        name
    }

    fn node_meta(&mut self) -> Meta {
        let meta = self.settings.text_map("node_meta");
        if let Err(invalid) = validate_meta(&meta, ReservedKeys::Refuse) {
            let at = faulty_meta(self.settings, "node_meta").or(self.settings.at("node_meta"));
            self.findings.error(at, invalid, "change or remove that entry of `node_meta`");
        }
        meta
    }

    fn bind_address(&mut self) -> IpAddr {
        match self.single_ip("bind_addr") {
            Some(address) => {
                self.warn_if_foreign("bind_addr", address);
                address
            }
            None if self.dev || self.settings.text("bind_addr").is_some() => {
                Ipv4Addr::LOCALHOST.into()
            }
            None => Ipv4Addr::UNSPECIFIED.into(),
        }
    }

    /// `None` if `path` is unset.
    fn advertised(&mut self, path: &str, parsed: Option<IpAddr>) -> Option<IpAddr> {
        self.settings.text(path)?;
        let address = parsed.unwrap_or(Ipv4Addr::LOCALHOST.into());
        if address.is_unspecified() {
            let message = format!("`{path}` cannot be {address}: nobody can connect to it");
            self.findings.error(
                self.settings.at(path),
                message,
                "give one address of this machine",
            );
        }
        Some(address)
    }

    /// Behind a wildcard, Consul advertises the only private IPv4 address or the only public IPv6 one.
    fn detect_address(&mut self, bind: IpAddr) -> IpAddr {
        if !bind.is_unspecified() {
            return bind;
        }
        let suits = |interface: &&Interface| match interface.address() {
            IpAddr::V4(ip) => {
                bind.is_ipv4()
                    && interface.flags.up
                    && !(interface.is_public() || ip.is_loopback() || ip.is_link_local())
            }
            IpAddr::V6(_) => bind.is_ipv6() && interface.is_public(),
        };
        let found: Vec<_> = self.interfaces.iter().filter(suits).map(Interface::address).collect();
        let wanted = if bind.is_ipv4() { "private IPv4" } else { "public IPv6" };
        let message = match found[..] {
            [only] => return only,
            [] => format!("this machine has no {wanted} address to advertise"),
            _ => {
                let listed: Vec<_> = found.iter().map(IpAddr::to_string).collect();
                format!(
                    "this machine has several {wanted} addresses to advertise: {}",
                    listed.join(", ")
                )
            }
        };
        self.findings.cannot_start(
            self.settings.at("bind_addr"),
            message,
            "choose one with -bind or -advertise",
        );
        bind
    }

    fn tagged_addresses(&mut self, lan: IpAddr, wan: IpAddr) -> Meta {
        let mut own = Vec::new();
        for (network, key, address) in
            [("lan", "advertise_addr", lan), ("wan", "advertise_addr_wan", wan)]
        {
            own.push((network.to_owned(), key.to_owned(), address));
            for (family, is_ipv4) in [("ipv4", true), ("ipv6", false)] {
                let key = format!("{key}_{family}");
                let chosen = self.settings.text(&key).and_then(|_| self.single_ip(&key));
                if chosen
                    .is_some_and(|chosen| chosen.is_ipv4() != is_ipv4 || chosen.is_unspecified())
                {
                    let fix = format!("give one {family} address of this machine");
                    self.findings.error(
                        self.settings.at(&key),
                        format!("`{key}` cannot advertise this address"),
                        fix,
                    );
                }
                let address =
                    chosen.or(Some(address).filter(|address| address.is_ipv4() == is_ipv4));
                own.extend(address.map(|address| (format!("{network}_{family}"), key, address)));
            }
        }
        let mut tagged = self.settings.text_map("tagged_addresses");
        for (tag, key, address) in own {
            if tagged
                .insert(tag.clone(), address.to_string())
                .is_some_and(|given| given != address.to_string())
            {
                let message = format!(
                    "`tagged_addresses.{tag}` has no effect: the agent sets it to {address}"
                );
                self.findings.warn(
                    self.settings.at("tagged_addresses"),
                    message,
                    format!("set `{key}` instead"),
                );
            }
        }
        tagged
    }

    fn advertised_port(&mut self, path: &str, default: u16) -> u16 {
        self.port(path, default).unwrap_or_else(|| {
            self.unused(&[path], &format!("that port cannot be turned off, so it stays {default}"));
            default
        })
    }
}

pub(super) fn locality(settings: &Settings, findings: &mut Findings) -> Option<Locality> {
    let (region, zone) = (settings.string("locality.region"), settings.string("locality.zone"));
    if region.is_empty() && !zone.is_empty() {
        findings.error(
            settings.at("locality.zone"),
            "`locality` has a zone but no region",
            "add `region`",
        );
    }
    (!region.is_empty()).then_some(Locality { region, zone })
}

/// Where the first invalid entry of a metadata block is.
pub(super) fn faulty_meta<'a>(settings: &'a Settings, path: &str) -> Option<&'a Location> {
    settings.entries(path).find_map(|(key, setting)| {
        let alone = Meta::from([(key.clone(), setting.text().to_owned())]);
        validate_meta(&alone, ReservedKeys::Refuse).is_err().then_some(&setting.at)
    })
}

pub(super) fn warn_unless_dns_label(name: &str, at: &Location, findings: &mut Findings) {
    if !tribune_model::is_dns_label(name) {
        let message = format!("{name:?} is not a valid DNS label, so DNS clients may not find it");
        findings.bearing(Bearing::Harmless).warn(
            at,
            message,
            "use at most 63 letters, digits and dashes",
        );
    }
}
