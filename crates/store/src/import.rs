//! Building a state from another system's records, which keep their IDs and indexes.
//!
//! Each record passes the checks that a write of it would. What fails is left out, in a way that
//! allows nobody more than before.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use tribune_model::{
    AclKind, AclRecord, Action, AutopilotConfig, Check, ConfigEntry, EntryBody, Index, KvEntry,
    Node, NodeCoordinate, NodeName, PreparedQuery, Service, ServiceAddress, ServiceName, Session,
    Timestamp, VIRTUAL_ADDRESS,
};

use crate::admit::{admit_query, admit_service};
use crate::{Admission, Authority, State, admit_acl, builtin_records};

/// Why a record is left out.
type Verdict = Result<(), String>;

/// Whatever a record refers to must come before it, but for links between ACL records.
#[derive(Default)]
pub struct Import {
    state: State,
    datacenter: String,
}

impl Import {
    /// That of its nodes.
    pub fn datacenter(&self) -> &str {
        &self.datacenter
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.state.catalog.node(&NodeName::new(name)).is_some()
    }

    pub fn node(&mut self, node: Node) {
        if self.datacenter.is_empty() {
            self.datacenter.clone_from(&node.datacenter);
        }
        self.state.catalog.insert_node(Arc::new(node));
    }

    pub fn service(&mut self, node: &str, mut service: Service) -> Verdict {
        admit_service(&mut service).map_err(|error| error.to_string())?;
        if let Some(name) = service.mesh_name().map(ServiceName::new) {
            let address = self.address_of(name).to_string();
            let address = ServiceAddress { address, port: service.port };
            service.tagged_addresses.insert(VIRTUAL_ADDRESS.into(), address);
        }
        self.state.catalog.insert_service(&NodeName::new(node), Arc::new(service));
        Ok(())
    }

    pub fn check(&mut self, mut check: Check) -> Verdict {
        let (catalog, node) = (&self.state.catalog, NodeName::new(&check.node));
        if !check.service_id.is_empty() && catalog.service(&node, &check.service_id).is_none() {
            let ids = catalog.services_on(&node).map(|service| &service.id);
            respell(&mut check.service_id, ids).ok_or("its service is left out")?;
        }
        self.state.catalog.insert_check(Arc::new(check));
        Ok(())
    }

    pub fn coordinate(&mut self, at: NodeCoordinate) {
        if at.coord.is_valid() && self.has_node(&at.node) {
            self.state.coordinates.insert(NodeName::new(&at.node), Arc::new(at));
        }
    }

    pub fn session(&mut self, mut session: Session) -> Verdict {
        let (catalog, node) = (&self.state.catalog, NodeName::new(&session.node));
        catalog.node(&node).ok_or("its node is left out")?;
        let service_checks = session.service_checks.iter_mut().map(|check| &mut check.id);
        for id in session.node_checks.iter_mut().chain(service_checks) {
            if catalog.check(&node, id).is_none() {
                let ids = catalog.checks_on(&node).map(|check| &check.id);
                respell(id, ids).ok_or("one of its checks is left out")?;
            }
        }
        self.state.sessions.insert(Arc::new(session));
        Ok(())
    }

    /// It is released if its session was left out.
    pub fn key(&mut self, mut entry: KvEntry) {
        if self.state.sessions.get(&entry.session).is_none() {
            entry.session.clear();
        }
        self.state.kv.insert(Arc::new(entry));
    }

    pub fn query(&mut self, query: PreparedQuery) -> Verdict {
        if !query.session.is_empty() && self.state.sessions.get(&query.session).is_none() {
            return Err("its session is left out".into());
        }
        let (datacenter, session_ttl_min) = (self.datacenter.as_str(), Duration::ZERO);
        let admission = Admission { datacenter, session_ttl_min, new_id: String::new };
        admit_query(&query, &admission).map_err(|error| error.to_string())?;
        self.state.queries.insert(Arc::new(query));
        Ok(())
    }

    /// A policy or role that fails is kept all the same, since it may hold a denial.
    pub fn acl(&mut self, mut record: AclRecord) -> Verdict {
        adopt_builtin_rules(&mut record);
        let verdict = admit_acl(&mut record, Timestamp::UNIX_EPOCH, None);
        let Err(error) = verdict else {
            self.state.acl.insert(record);
            return Ok(());
        };
        if !matches!(record.key().0, AclKind::Policy | AclKind::Role) {
            return Err(error.to_string());
        }
        self.state.acl.insert(record);
        Err(format!("{error}; it is kept as it is, and its tokens may fail until it is mended"))
    }

    pub fn has_acl(&self, kind: AclKind, id: &str) -> bool {
        self.state.acl.get(kind, id).is_some()
    }

    pub fn acl_bootstrap(&mut self, index: Index) {
        self.state.acl.bootstrapped_at = Some(index);
    }

    pub fn autopilot(&mut self, config: AutopilotConfig) {
        self.state.autopilot = Some(Arc::new(config));
    }

    pub fn authority(&mut self, authority: Authority) {
        self.state.authority = Some(Arc::new(authority));
    }

    pub fn manual_ips(&mut self, service: &str, ips: &BTreeSet<IpAddr>) -> Result<(), String> {
        let ips = crate::mesh::assignable(ips)?;
        self.state.virtual_ips.set_manual(&ServiceName::new(service), &ips);
        Ok(())
    }

    pub fn virtual_ip(&mut self, service: &str, ip: Ipv4Addr) {
        let ips = &mut self.state.virtual_ips;
        ips.insert(ServiceName::new(service), ip);
        ips.last = ips.last.max(Some(ip));
    }

    fn address_of(&mut self, name: ServiceName) -> Ipv4Addr {
        let ips = &mut self.state.virtual_ips;
        ips.get(&name).unwrap_or_else(|| ips.assign(name))
    }

    pub fn entry(&mut self, entry: ConfigEntry) {
        self.state.entries.insert(Arc::new(entry));
    }

    /// `conflict` is told of each config entry that cannot stand with the others.
    pub fn finish(mut self, index: Index, mut conflict: impl FnMut(&ConfigEntry, String)) -> State {
        loop {
            let entries = self.state.entries.clone();
            let fault = |entry| Some((entry, tribune_routing::check(&entries, entry).err()?));
            let faults: Vec<_> = entries.all().map(|entry| &**entry).filter_map(fault).collect();
            if faults.is_empty() {
                break;
            }
            for (entry, fault) in faults {
                conflict(entry, fault);
                let (kind, name) = entry.key();
                self.state.entries.remove(kind, &name);
                denying(entry).into_iter().for_each(|entry| self.entry(entry));
            }
        }
        let named = self.state.entries.all().flat_map(|it| [it.services(), vec![it.key().1]]);
        let mut names: Vec<_> = named.flatten().collect();
        names.extend(self.state.outside_services());
        names.retain(|name| {
            name.as_str() != tribune_model::WILDCARD && self.state.is_reachable(name)
        });
        for name in names {
            self.address_of(name);
        }
        self.state.history.resume_at(index);
        self.state
    }
}

/// Consul matches these IDs in any letter case.
fn respell<'a>(id: &mut String, mut known: impl Iterator<Item = &'a String>) -> Option<()> {
    let folded = id.to_lowercase();
    known.find(|it| it.to_lowercase() == folded).map(|it| id.clone_from(it))
}

/// Each version of Consul words them differently, and they cannot be edited.
fn adopt_builtin_rules(record: &mut AclRecord) {
    let AclRecord::Policy(policy) = record else { return };
    for builtin in builtin_records(Timestamp::UNIX_EPOCH) {
        if let AclRecord::Policy(builtin) = builtin
            && builtin.id == policy.id
        {
            Arc::make_mut(policy).rules.clone_from(&builtin.rules);
        }
    }
}

/// Intentions that deny each source whose requests were judged one by one.
fn denying(entry: &ConfigEntry) -> Option<ConfigEntry> {
    let mut entry = entry.clone();
    let EntryBody::ServiceIntentions(intentions) = &mut entry.body else { return None };
    let has_jwt = !std::mem::take(&mut intentions.jwt).is_empty();
    for source in intentions.sources.iter_mut().filter(|it| has_jwt || !it.permissions.is_empty()) {
        (source.action, source.permissions) = (Action::Deny, Vec::new());
    }
    Some(entry)
}
