//! Which of a node's or a service's addresses DNS gives out.

use std::net::IpAddr;

use tribune_model::{Node, Service};

use crate::record::Name;

/// At most one address of each sort.
#[derive(Debug, Default)]
pub struct Addresses {
    pub v4: Option<IpAddr>,
    pub v6: Option<IpAddr>,
    pub host: Option<Name>,
}

impl Addresses {
    pub fn of_node(node: &Node) -> Self {
        Self::choose(&node.address, |tag| node.tagged_addresses.as_ref()?.get(tag))
    }

    pub fn of_service(service: &Service) -> Self {
        Self::choose(&service.address, |tag| Some(&service.tagged_addresses.get(tag)?.address))
    }

    fn choose<'a>(main: &'a str, tagged: impl Fn(&str) -> Option<&'a String>) -> Self {
        let tagged = |tag| tagged(tag).map(String::as_str);
        let first = |tag, of_family: fn(&IpAddr) -> bool| {
            let candidates = [tagged(tag), Some(main), tagged("lan")];
            candidates.into_iter().flatten().filter_map(parse_ip).find(of_family)
        };
        Self {
            v4: first("lan_ipv4", IpAddr::is_ipv4),
            v6: first("lan_ipv6", IpAddr::is_ipv6),
            host: if parse_ip(main).is_some() { None } else { Name::new(main) },
        }
    }

    /// With the gaps filled from `other`.
    pub fn or(self, other: Self) -> Self {
        Self { v4: self.v4.or(other.v4), v6: self.v6.or(other.v6), host: self.host.or(other.host) }
    }

    /// The address that an SRV record leads to. Given both families, Consul takes IPv6.
    pub fn preferred(&self) -> Option<IpAddr> {
        self.v6.or(self.v4)
    }
}

pub fn parse_ip(text: &str) -> Option<IpAddr> {
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    bare.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}
