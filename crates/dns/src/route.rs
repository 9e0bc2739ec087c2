//! What a name asks for.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use hickory_proto::rr::RecordType;
use tribune_model::Via;

use crate::record::Name;
use crate::zone::Zone;

pub enum Route<'a> {
    /// In one of our domains. Without a lookup, the name has no form that we know.
    Zone(&'a Arc<Zone>, Option<Lookup>),
    /// The reverse name of an address.
    Reverse(IpAddr),
    Elsewhere,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Lookup {
    pub subject: Subject,
    /// `None` for the agent's own.
    pub datacenter: Option<String>,
    /// One of a service's named ports.
    pub port: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Subject {
    Service {
        name: String,
        tag: Option<String>,
    },
    /// The instances that stand for a service in the mesh, or that lead into it.
    Via(Via, String),
    /// The address that stands for a service, to transparent proxies.
    Virtual(String),
    Node(String),
    PreparedQuery(String),
    Address(IpAddr),
}

pub fn route<'a>(zones: &'a [Arc<Zone>], name: &Name, kind: RecordType) -> Route<'a> {
    let folded = name.to_lowercase();
    // A label that is not text names nothing, and neither does an empty one.
    let labels: Vec<&str> =
        folded.labels().map(|label| str::from_utf8(label).unwrap_or_default()).collect();
    let inside = zones.iter().filter_map(|zone| {
        let (before, domain) = labels.split_at(labels.len().checked_sub(zone.labels.len())?);
        (domain == zone.labels).then_some((zone, before))
    });
    // One domain may lie inside the other.
    match inside.min_by_key(|(_, before)| before.len()) {
        Some((zone, before)) => Route::Zone(zone, lookup(before, kind, &zone.datacenter)),
        None => reverse(&labels).map_or(Route::Elsewhere, Route::Reverse),
    }
}

/// The kind of lookup is found from the right, because tags and names may hold any word.
fn lookup(labels: &[&str], kind: RecordType, own_datacenter: &str) -> Option<Lookup> {
    if labels.contains(&"") {
        return None;
    }
    let (subject, scope) = (0..labels.len()).rev().find_map(|at| {
        let (before, after) = (&labels[..at], &labels[at + 1..]);
        let subject = match labels[at] {
            "service" => service(before),
            "node" => dotted(before).map(Subject::Node),
            "query" => prepared_query(before),
            "addr" => address(before),
            "connect" => dotted(before).map(|name| Subject::Via(Via::Mesh, name)),
            "virtual" => dotted(before).map(Subject::Virtual),
            "ingress" => dotted(before).map(|name| Subject::Via(Via::Ingress, name)),
            // RFC 2782 has no place for the `service` label, so its names may leave it out.
            label if label.starts_with('_') && kind == RecordType::SRV => rfc2782(&labels[..=at]),
            _ => return None,
        };
        Some((subject, Scope::parse(after)?))
    })?;
    let subject = subject?;
    let has_ports = matches!(subject, Subject::Service { .. } | Subject::PreparedQuery(_));
    (has_ports || scope.port.is_none()).then(|| Lookup {
        subject,
        datacenter: scope.datacenter.filter(|name| *name != own_datacenter).map(String::from),
        port: scope.port.map(String::from),
    })
}

fn service(labels: &[&str]) -> Option<Subject> {
    let (name, tag) = labels.split_last()?;
    rfc2782(labels).or_else(|| Some(Subject::Service { name: (*name).into(), tag: dotted(tag) }))
}

/// `_web._tcp` is every instance; any other protocol is a tag.
fn rfc2782(labels: &[&str]) -> Option<Subject> {
    let [name, protocol] = labels else { return None };
    let (name, protocol) = (name.strip_prefix('_')?, protocol.strip_prefix('_')?);
    Some(Subject::Service { name: name.into(), tag: (protocol != "tcp").then(|| protocol.into()) })
}

fn prepared_query(labels: &[&str]) -> Option<Subject> {
    let name = match labels {
        [first, .., protocol] if first.starts_with('_') && protocol.starts_with('_') => {
            dotted(&labels[..labels.len() - 1])?.split_off(1)
        }
        _ => dotted(labels)?,
    };
    (!name.is_empty()).then_some(Subject::PreparedQuery(name))
}

fn address(labels: &[&str]) -> Option<Subject> {
    let [digits] = labels else { return None };
    let octets = hex::decode(digits).ok()?;
    let v4 = <[u8; 4]>::try_from(octets.as_slice()).map(IpAddr::from);
    let v6 = <[u8; 16]>::try_from(octets.as_slice()).map(IpAddr::from);
    v4.or(v6).ok().map(Subject::Address)
}

fn dotted(labels: &[&str]) -> Option<String> {
    (!labels.is_empty()).then(|| labels.join("."))
}

/// The labels between the kind of lookup and the domain.
#[derive(Default)]
struct Scope<'a> {
    datacenter: Option<&'a str>,
    port: Option<&'a str>,
}

impl<'a> Scope<'a> {
    /// `None` for other namespaces and partitions, and for peers: nothing is in them.
    fn parse(labels: &[&'a str]) -> Option<Self> {
        let mut scope = Self::default();
        for pair in labels.chunks(2) {
            let earlier = match *pair {
                ["default", "ns" | "ap"] => None,
                [port, "port"] => scope.port.replace(port),
                // What came before is the name of a port, though it reads as a kind of lookup.
                ["port"] => return None,
                [datacenter, "dc"] | [datacenter] => scope.datacenter.replace(datacenter),
                _ => return None,
            };
            if earlier.is_some() {
                return None;
            }
        }
        Some(scope)
    }
}

fn reverse(labels: &[&str]) -> Option<IpAddr> {
    match labels {
        [d, c, b, a, "in-addr", "arpa"] => {
            [*a, *b, *c, *d].join(".").parse::<Ipv4Addr>().ok().map(IpAddr::V4)
        }
        [nibbles @ .., "ip6", "arpa"] if nibbles.iter().all(|nibble| nibble.len() == 1) => {
            let digits: String = nibbles.iter().rev().copied().collect();
            let octets: [u8; 16] = hex::decode(digits).ok()?.try_into().ok()?;
            Some(Ipv6Addr::from(octets).into())
        }
        _ => None,
    }
}
