//! Looking entries up, wherever they are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tribune_model::{
    ConfigEntry, EntryBody, EntryKind, GLOBAL, MESH, MeshDefaults, Protocol, ProxyOptions,
    ServiceDefaults, ServiceName,
};

/// The body of a service's entry of one kind.
macro_rules! body {
    ($entries:expr, $kind:ident, $name:expr) => {
        $entries.get(EntryKind::$kind, $name).and_then(|entry| match &entry.body {
            EntryBody::$kind(body) => Some(body),
            _ => None,
        })
    };
}
pub(crate) use body;

pub trait Entries {
    fn get(&self, kind: EntryKind, name: &ServiceName) -> Option<&Arc<ConfigEntry>>;

    /// Those that name this gateway among their parents.
    fn routes_of(&self, gateway: &ServiceName) -> Vec<&Arc<ConfigEntry>>;

    fn mesh(&self) -> MeshDefaults {
        body!(self, Mesh, &ServiceName::new(MESH)).cloned().unwrap_or_default()
    }

    fn defaults(&self, service: &ServiceName) -> Option<&ServiceDefaults> {
        body!(self, ServiceDefaults, service).map(AsRef::as_ref)
    }

    fn resolver(&self, service: &ServiceName) -> Option<&tribune_model::ServiceResolver> {
        body!(self, ServiceResolver, service)
    }

    /// Of a service that has none of its own.
    fn default_protocol(&self) -> Protocol {
        let global = body!(self, ProxyDefaults, &ServiceName::new(GLOBAL));
        let options = global.and_then(|global| ProxyOptions::read(&global.config).ok());
        options.map(|it| it.protocol).filter(|it| *it != Protocol::Unset).unwrap_or(Protocol::Tcp)
    }

    fn own_protocol(&self, service: &ServiceName) -> Option<Protocol> {
        self.defaults(service).map(|it| it.protocol).filter(|it| *it != Protocol::Unset)
    }

    fn protocol(&self, service: &ServiceName) -> Protocol {
        self.own_protocol(service).unwrap_or_else(|| self.default_protocol())
    }

    /// These services, and every one that their chains may lead to.
    fn reachable(&self, services: Vec<ServiceName>) -> BTreeSet<ServiceName> {
        let (mut pending, mut found) = (services, BTreeSet::new());
        while let Some(service) = pending.pop() {
            if found.insert(service.clone()) {
                let own = EntryKind::CHAIN.into_iter().filter_map(|kind| self.get(kind, &service));
                pending.extend(own.flat_map(|entry| entry.services()));
            }
        }
        found
    }
}

/// Entries from an answer, or from a file.
#[derive(Default)]
pub struct EntrySet(BTreeMap<(EntryKind, ServiceName), Arc<ConfigEntry>>);

impl FromIterator<Arc<ConfigEntry>> for EntrySet {
    fn from_iter<I: IntoIterator<Item = Arc<ConfigEntry>>>(entries: I) -> Self {
        Self(entries.into_iter().map(|entry| (entry.key(), entry)).collect())
    }
}

impl Entries for EntrySet {
    fn get(&self, kind: EntryKind, name: &ServiceName) -> Option<&Arc<ConfigEntry>> {
        self.0.get(&(kind, name.clone()))
    }

    fn routes_of(&self, gateway: &ServiceName) -> Vec<&Arc<ConfigEntry>> {
        let is_child = |entry: &&Arc<ConfigEntry>| {
            entry.parents().iter().any(|parent| ServiceName::new(&parent.name) == *gateway)
        };
        self.0.values().filter(is_child).collect()
    }
}
