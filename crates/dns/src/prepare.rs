//! Turns what the catalog says into records. This runs once for each answer and type of record.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use hickory_proto::rr::RecordType;
use tribune_model::{Answer, Instance, Node, Service, Status};

use crate::address::{Addresses, parse_ip};
use crate::record::{Entry, Name, Record, Records};
use crate::route::{Lookup, Route, Subject, route};
use crate::zone::{Zone, seconds};

/// Metadata whose key starts with this is published as its value alone.
const VERBATIM_META_PREFIX: &str = "rfc1035-";

/// `None` if the name does not exist; no entries if it has no record of this kind.
pub fn records(
    answer: &Answer,
    zone: &Arc<Zone>,
    kind: RecordType,
    port: Option<&str>,
) -> Option<Records> {
    match answer {
        Answer::Nodes(nodes) => nodes.first().map(|found| node(found, zone, kind)),
        Answer::Instances(instances) if kind == RecordType::NS => Some(servers(instances, zone)),
        Answer::Instances(instances) => {
            let ttl = zone.service_ttl(&instances.first()?.service.name);
            service(std::slice::from_ref(instances), Builder::new(zone, ttl), kind, port)
        }
        Answer::VirtualIp(ip) => ip.map(|ip| address(ip.into(), zone, kind)),
        Answer::QueryResult(Some(result)) => {
            let own_ttl = result.dns.time_to_live().map(seconds);
            let ttl = own_ttl.unwrap_or_else(|| zone.service_ttl(&result.service));
            service(&result.tiers, Builder::new(zone, ttl), kind, port)
        }
        _ => None,
    }
}

/// The records of a name that has one address.
pub fn address(ip: IpAddr, zone: &Zone, kind: RecordType) -> Records {
    let record = Record::address(ip, zone.node_ttl());
    asks_for(kind, record.kind).then(|| Entry::answer(record)).into_iter().collect()
}

pub fn asks_for(asked: RecordType, kind: RecordType) -> bool {
    asked == kind || asked == RecordType::ANY
}

fn node(node: &Node, zone: &Arc<Zone>, kind: RecordType) -> Records {
    let mut builder = Builder::new(zone, zone.node_ttl());
    builder.add_addresses(&Addresses::of_node(node), kind);
    builder.end_tier();
    let meta = meta_records(node, builder.ttl);
    let mut records = builder.finish();
    let with_meta = zone.settings.enable_additional_node_meta_txt;
    // An alias can have no other records beside it.
    let is_alias = records.entries.iter().any(|entry| entry.record.kind == RecordType::CNAME);
    if kind == RecordType::TXT || kind == RecordType::ANY && with_meta && !is_alias {
        records.entries.extend(meta.into_iter().map(Entry::answer));
    } else if with_meta {
        records.entries.iter_mut().for_each(|entry| entry.meta = Some(0));
        records.groups.push(meta);
    }
    records
}

fn service(
    tiers: &[Vec<Instance>],
    mut builder: Builder<'_>,
    kind: RecordType,
    port: Option<&str>,
) -> Option<Records> {
    let mut exists = false;
    for tier in tiers {
        for instance in tier {
            let Some(port) = port_of(&instance.service, port) else { continue };
            exists = true;
            match kind {
                RecordType::SRV => builder.add_srv(instance, port),
                _ => builder.add_addresses(&addresses_of(instance, builder.zone), kind),
            }
        }
        builder.end_tier();
    }
    exists.then(|| builder.finish())
}

fn servers(servers: &[Instance], zone: &Arc<Zone>) -> Records {
    let mut builder = Builder::new(zone, zone.node_ttl());
    servers.iter().for_each(|server| builder.add_name_server(&server.node));
    builder.end_tier();
    builder.finish()
}

fn port_of(service: &Service, name: Option<&str>) -> Option<u16> {
    let Some(name) = name else { return Some(service.port) };
    service.ports.iter().find(|port| port.name.eq_ignore_ascii_case(name)).map(|port| port.port)
}

fn addresses_of(instance: &Instance, zone: &Arc<Zone>) -> Addresses {
    let own = Addresses::of_service(&instance.service);
    if own.host.as_ref().is_some_and(|host| leads_back(host, &instance.service, zone)) {
        Addresses { host: None, ..own }.or(Addresses::of_node(&instance.node))
    } else if instance.service.address.is_empty() {
        own.or(Addresses::of_node(&instance.node))
    } else {
        own
    }
}

/// Whether a service gave its own DNS name as its address. As in Consul, that means its node's.
fn leads_back(host: &Name, service: &Service, zone: &Arc<Zone>) -> bool {
    match route(std::slice::from_ref(zone), host, RecordType::A) {
        Route::Zone(
            _,
            Some(Lookup { subject: Subject::Service { name, tag }, datacenter, .. }),
        ) => {
            datacenter.is_none()
                && name.eq_ignore_ascii_case(&service.name)
                && tag.is_none_or(|tag| service.has_tag(&tag))
        }
        _ => false,
    }
}

/// `key=value`, as in RFC 1464. Keys hold nothing that needs its quoting.
fn meta_records(node: &Node, ttl: u32) -> Vec<Record> {
    let record = |(key, value): (&String, &String)| {
        if key.to_lowercase().starts_with(VERBATIM_META_PREFIX) {
            Record::txt(value, ttl)
        } else {
            Record::txt(&format!("{key}={}", value.replace('`', "``")), ttl)
        }
    };
    node.meta.iter().flatten().map(record).collect()
}

/// Collects records, leaving out repeats.
struct Builder<'a> {
    zone: &'a Arc<Zone>,
    ttl: u32,
    records: Records,
    seen: HashSet<Record>,
    groups: HashMap<(Name, Purpose), usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Purpose {
    Glue,
    Meta,
}

impl<'a> Builder<'a> {
    fn new(zone: &'a Arc<Zone>, ttl: u32) -> Self {
        let (records, seen, groups) = Default::default();
        Self { zone, ttl, records, seen, groups }
    }

    fn add_addresses(&mut self, addresses: &Addresses, kind: RecordType) {
        let ips = match kind {
            RecordType::A => [addresses.v4, None],
            RecordType::AAAA => [None, addresses.v6],
            RecordType::ANY => [addresses.v4, addresses.v6],
            RecordType::CNAME => [None, None],
            _ => return,
        };
        for ip in ips.into_iter().flatten() {
            self.add(Entry::answer(Record::address(ip, self.ttl)));
        }
        if let ([None, None], Some(host)) = (ips, &addresses.host) {
            self.add(Entry::answer(Record::link(RecordType::CNAME, host, self.ttl)));
        }
    }

    fn add_srv(&mut self, instance: &Instance, port: u16) {
        let Instance { node, service, .. } = instance;
        let addresses = addresses_of(instance, self.zone);
        let ip = addresses.preferred();
        let node_name = self.zone.node_name(&node.name);
        let on_node = service.address.is_empty() && ip == parse_ip(&node.address);
        let target = match ip {
            Some(ip) => {
                node_name.clone().filter(|_| on_node).or_else(|| self.zone.address_name(ip))
            }
            None => addresses.host,
        };
        let Some(target) = target else { return };
        let weight = match instance.status() {
            Status::Passing => service.weights.passing,
            Status::Warning | Status::Critical => service.weights.warning,
        };
        let ttl = self.ttl;
        let glue = self.glue(&target, ip);
        let meta = node_name
            .filter(|_| self.zone.settings.enable_additional_node_meta_txt)
            .map(|name| self.group(&name, Purpose::Meta, || meta_records(node, ttl)));
        let record = Record::srv(weight, port, &target, ttl);
        self.add(Entry { glue: Some(glue), meta, ..Entry::answer(record) });
    }

    fn add_name_server(&mut self, node: &Node) {
        let Some(name) = self.zone.node_name(&node.name) else { return };
        let Addresses { v4, v6, .. } = Addresses::of_node(node);
        let glue = self.glue(&name, v4.into_iter().chain(v6));
        let record = Record::link(RecordType::NS, &name, self.ttl).owned_by(&self.zone.apex);
        self.add(Entry { glue: Some(glue), ..Entry::answer(record) });
    }

    fn add(&mut self, entry: Entry) {
        if self.seen.insert(entry.record.clone()) {
            self.records.entries.push(entry);
        }
    }

    fn glue(&mut self, owner: &Name, ips: impl IntoIterator<Item = IpAddr>) -> usize {
        let ttl = self.ttl;
        let records = || ips.into_iter().map(|ip| Record::address(ip, ttl)).collect();
        self.group(owner, Purpose::Glue, records)
    }

    fn group(
        &mut self,
        owner: &Name,
        purpose: Purpose,
        records: impl FnOnce() -> Vec<Record>,
    ) -> usize {
        *self.groups.entry((owner.clone(), purpose)).or_insert_with(|| {
            let groups = &mut self.records.groups;
            groups.push(records().into_iter().map(|record| record.owned_by(owner)).collect());
            groups.len() - 1
        })
    }

    fn end_tier(&mut self) {
        self.records.tier_ends.push(self.records.entries.len());
    }

    /// An alias cannot share its name with addresses, so it is kept only where there are none.
    fn finish(mut self) -> Records {
        let is_alias = |entry: &Entry| entry.record.kind == RecordType::CNAME;
        let Records { entries, tier_ends, .. } = &mut self.records;
        if !entries.iter().all(is_alias) {
            let (mut start, mut kept) = (0, 0);
            for end in tier_ends {
                kept += entries[start..*end].iter().filter(|entry| !is_alias(entry)).count();
                start = std::mem::replace(end, kept);
            }
            entries.retain(|entry| !is_alias(entry));
        }
        self.records
    }
}
