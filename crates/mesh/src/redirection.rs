//! The iptables rules that send a network namespace's TCP through its transparent proxy.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use tribune_model::{Ignored, ProxyOptions, Service, VIRTUAL_NETWORK, parse_bind_address};

use crate::OUTBOUND_PORT;

/// No service has this address. It leads to the proxy whoever asks, which shows that the rules are
/// in place.
pub const BEACON: SocketAddr = SocketAddr::new(IpAddr::V4(VIRTUAL_NETWORK), 1);
pub const DEFAULT_INBOUND_PORT: u16 = 20000;
/// Once this rule is there, TCP is redirected in both directions.
pub const OUTBOUND_JUMP: &str = "OUTPUT -p tcp -j CONSUL_PROXY_OUTPUT";

const INBOUND: &str = "CONSUL_PROXY_INBOUND";
const TO_INBOUND: &str = "CONSUL_PROXY_IN_REDIRECT";
const OUTBOUND: &str = "CONSUL_PROXY_OUTPUT";
const TO_OUTBOUND: &str = "CONSUL_PROXY_REDIRECT";
const DNS: &str = "CONSUL_DNS_REDIRECT";

/// With the names that Nomad and consul-k8s give a CNI plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Redirection {
    #[serde(rename = "ProxyUserID")]
    pub proxy_user: String,
    pub proxy_inbound_port: u16,
    pub proxy_outbound_port: u16,
    pub exclude_inbound_ports: Vec<String>,
    pub exclude_outbound_ports: Vec<String>,
    #[serde(rename = "ExcludeOutboundCIDRs")]
    pub exclude_outbound_networks: Vec<String>,
    #[serde(rename = "ExcludeUIDs")]
    pub exclude_users: Vec<String>,
    /// Alone, it takes all DNS. With `dns_port`, its own port 53 leads there.
    #[serde(rename = "ConsulDNSIP")]
    pub dns_ip: String,
    #[serde(rename = "ConsulDNSPort")]
    pub dns_port: u16,
    /// Networks whose port 53 leads to the proxy's `dns_port` instead, but for the proxy itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resolvers: Vec<String>,
    /// The runtime names the namespace, whatever this says.
    #[serde(rename = "NetNS", skip_serializing)]
    pub namespace: Ignored,
}

/// What to do to one family's `nat` table. Each rule is a chain, and then arguments.
#[derive(Debug)]
pub struct Rules {
    pub chains: [&'static str; 5],
    pub own: Vec<String>,
    /// From the built-in chains, each to be put at the head. They put the others in force.
    pub jumps: Vec<String>,
}

/// A port, or a range of them as iptables writes it.
pub fn check_port(text: &str) -> Result<(), String> {
    let ends: Result<Vec<u16>, _> = text.split(':').map(str::parse).collect();
    match ends.as_deref() {
        Ok([port]) if *port > 0 => Ok(()),
        Ok([first, last]) if first <= last => Ok(()),
        _ => Err(format!("{text:.40?} is not a port: write it as 8080, or a range as 8080:8090")),
    }
}

pub fn check_user(text: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    match text.chars().all(is_plain) && !text.is_empty() && !text.starts_with('-') {
        true => Ok(()),
        false => Err(format!("{text:.40?} is not a user: give its ID")),
    }
}

pub fn parse_network(text: &str) -> Result<IpNet, String> {
    (text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)))
        .map_err(|_| format!("{text:.60?} is not a network: write it as 10.0.0.0/8 or 10.0.0.1"))
}

impl Redirection {
    /// Takes the proxy's ports, and leaves open those that it serves without a certificate.
    pub fn adopt(&mut self, service: &Service) -> Result<(), String> {
        let proxy = service.proxy.as_deref();
        let proxy = proxy.ok_or_else(|| format!("the service {:?} is not a proxy", service.id))?;
        let given = [ProxyOptions::read(&proxy.config)?.bind_port, service.port];
        self.proxy_inbound_port =
            given.into_iter().find(|it| *it != 0).unwrap_or(DEFAULT_INBOUND_PORT);
        self.proxy_outbound_port = proxy.transparent_proxy.outbound_listener_port;
        let pages = ["prometheus", "stats", "ready"].map(|it| format!("envoy_{it}_bind_addr"));
        let pages = proxy.config.iter().filter(|(key, _)| pages.contains(&key.to_lowercase()));
        let pages = pages.filter_map(|(_, value)| parse_bind_address(value.as_str()?).ok());
        let exposed = proxy.expose.paths.iter().map(|path| path.listener_port);
        let open = pages.map(|address| address.port()).chain(exposed);
        self.exclude_inbound_ports.extend(open.map(|port| port.to_string()));
        Ok(())
    }

    pub fn outbound_port(&self) -> u16 {
        if self.proxy_outbound_port == 0 { OUTBOUND_PORT } else { self.proxy_outbound_port }
    }

    pub fn rules(&self, is_ipv6: bool) -> Result<Rules, String> {
        self.validate()?;
        let of_family = |networks: &[String]| {
            let all: Result<Vec<_>, _> = networks.iter().map(|it| parse_network(it)).collect();
            all.map(|all| {
                Vec::from_iter(all.into_iter().filter(|it| it.addr().is_ipv6() == is_ipv6))
            })
        };
        let (user, inbound, outbound) =
            (&self.proxy_user, self.proxy_inbound_port, self.outbound_port());
        let mut own = vec![
            format!("{TO_INBOUND} -p tcp -j REDIRECT --to-ports {inbound}"),
            format!("{TO_OUTBOUND} -p tcp -j REDIRECT --to-ports {outbound}"),
        ];
        let by_port = |chain, port| format!("{chain} -p tcp --dport {port} -j RETURN");
        own.extend(self.exclude_inbound_ports.iter().map(|port| by_port(INBOUND, port)));
        own.push(format!("{INBOUND} -j {TO_INBOUND}"));

        own.extend((!is_ipv6).then(|| format!("{OUTBOUND} -d {} -j {TO_OUTBOUND}", BEACON.ip())));
        let by_user = |chain, user| format!("{chain} -m owner --uid-owner {user} -j RETURN");
        let users = || [user].into_iter().chain(&self.exclude_users);
        own.extend(users().map(|user| by_user(OUTBOUND, user)));
        own.push(format!(
            "{OUTBOUND} -d {} -j RETURN",
            if is_ipv6 { "::1" } else { "127.0.0.0/8" }
        ));
        let networks = of_family(&self.exclude_outbound_networks)?;
        own.extend(networks.iter().map(|network| format!("{OUTBOUND} -d {network} -j RETURN")));
        own.extend(self.exclude_outbound_ports.iter().map(|port| by_port(OUTBOUND, port)));
        own.push(format!("{OUTBOUND} -j {TO_OUTBOUND}"));

        let resolvers = of_family(&self.resolvers)?;
        own.extend(users().filter(|_| !resolvers.is_empty()).map(|user| by_user(DNS, user)));
        let to_proxy = |network| format!("-d {network} -j REDIRECT --to-ports {}", self.dns_port);
        let ends = resolvers.iter().map(to_proxy).chain(self.to_agent(is_ipv6)?);
        let protocols = ["udp", "tcp"];
        own.extend(ends.flat_map(|end| protocols.map(|it| format!("{DNS} -p {it} {end}"))));

        let mut jumps = vec![format!("PREROUTING -p tcp -j {INBOUND}"), OUTBOUND_JUMP.into()];
        jumps.extend(protocols.map(|it| format!("OUTPUT -p {it} --dport 53 -j {DNS}")));
        Ok(Rules { chains: [INBOUND, TO_INBOUND, OUTBOUND, TO_OUTBOUND, DNS], own, jumps })
    }

    /// Nothing that passes can be taken for two arguments, or for an option.
    fn validate(&self) -> Result<(), String> {
        if self.proxy_inbound_port == 0 {
            return Err("the proxy's inbound port is missing".into());
        }
        [&self.proxy_user]
            .into_iter()
            .chain(&self.exclude_users)
            .try_for_each(|it| check_user(it))?;
        (self.exclude_inbound_ports.iter().chain(&self.exclude_outbound_ports))
            .try_for_each(|port| check_port(port))
    }

    /// The end of the rule that leads DNS to an agent, if that is of this family.
    fn to_agent(&self, is_ipv6: bool) -> Result<Option<String>, String> {
        let ip: IpAddr = match (self.dns_ip.as_str(), self.dns_port) {
            ("", port) if port == 0 || !self.resolvers.is_empty() => return Ok(None),
            ("", _) => Ipv4Addr::LOCALHOST.into(),
            (text, _) => text.parse().map_err(|_| format!("{text:.60?} is not an IP address"))?,
        };
        Ok((ip.is_ipv6() == is_ipv6).then(|| match self.dns_port {
            0 => format!("-j DNAT --to-destination {ip}"),
            port => format!("-d {ip} -j DNAT --to-destination {}", SocketAddr::new(ip, port)),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base() -> Redirection {
        Redirection { proxy_user: "101".into(), proxy_inbound_port: 9999, ..Default::default() }
    }

    fn dns_rules(redirection: Redirection, is_ipv6: bool) -> Vec<String> {
        let rules = redirection.rules(is_ipv6).unwrap().own;
        let own = rules.iter().filter_map(|rule| rule.strip_prefix("CONSUL_DNS_REDIRECT "));
        own.filter(|rule| !rule.starts_with("-p tcp")).map(String::from).collect()
    }

    #[test]
    fn dns_goes_to_an_agent_or_to_the_proxy() {
        let agent = |dns_port| Redirection { dns_ip: "10.0.0.1".into(), dns_port, ..base() };
        assert_eq!(dns_rules(agent(0), false), ["-p udp -j DNAT --to-destination 10.0.0.1"]);
        assert_eq!(
            dns_rules(agent(8600), false),
            ["-p udp -d 10.0.0.1 -j DNAT --to-destination 10.0.0.1:8600"]
        );
        assert_eq!(dns_rules(agent(8600), true), [""; 0]);
        let pod = Redirection { resolvers: vec!["10.96.0.10".into()], dns_port: 8600, ..base() };
        let expected = [
            "-m owner --uid-owner 101 -j RETURN",
            "-p udp -d 10.96.0.10/32 -j REDIRECT --to-ports 8600",
        ];
        assert_eq!(dns_rules(pod, false), expected);
    }

    #[test]
    fn no_value_can_become_an_option() {
        for text in ["80 -j ACCEPT", "-F", "", "9:8"] {
            let list = vec![text.to_owned()];
            for redirection in [
                Redirection { exclude_inbound_ports: list.clone(), ..base() },
                Redirection { exclude_outbound_ports: list.clone(), ..base() },
                Redirection { exclude_outbound_networks: list.clone(), ..base() },
                Redirection { exclude_users: list.clone(), ..base() },
                Redirection { proxy_user: text.into(), ..base() },
            ] {
                assert!(redirection.rules(false).is_err(), "{redirection:?}");
            }
        }
    }
}
