//! Config entries, by what they name, and their intentions by source and by ID.

use std::sync::Arc;

use imbl::OrdMap;
use tribune_model::{ConfigEntry, EntryKind, Intention, IntentionKey, ServiceName};
use tribune_routing::Entries as _;

use crate::tables::{Id, MultiMap};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entries {
    entries: OrdMap<(EntryKind, ServiceName), Arc<ConfigEntry>>,
    /// By their kind, and each of [`names_in`].
    by_reference: MultiMap<(EntryKind, ServiceName), ServiceName>,
    /// Each gives an intention's destination.
    by_source: MultiMap<ServiceName, ServiceName>,
    by_id: OrdMap<Id, ServiceName>,
}

/// A route's gateways, or any other entry's services.
fn names_in(entry: &ConfigEntry) -> Vec<ServiceName> {
    match entry.kind() {
        EntryKind::HttpRoute | EntryKind::TcpRoute => {
            entry.parents().iter().map(|parent| ServiceName::new(&parent.name)).collect()
        }
        _ => entry.services(),
    }
}

impl tribune_routing::Entries for Entries {
    fn get(&self, kind: EntryKind, name: &ServiceName) -> Option<&Arc<ConfigEntry>> {
        self.entries.get(&(kind, name.clone()))
    }

    fn routes_of(&self, gateway: &ServiceName) -> Vec<&Arc<ConfigEntry>> {
        let kinds = [EntryKind::HttpRoute, EntryKind::TcpRoute];
        kinds.into_iter().flat_map(|kind| self.naming(kind, gateway)).collect()
    }
}

impl Entries {
    pub fn all(&self) -> impl Iterator<Item = &Arc<ConfigEntry>> {
        self.entries.values()
    }

    /// Those of a kind that have this among [`names_in`] them.
    pub fn naming(
        &self,
        kind: EntryKind,
        name: &ServiceName,
    ) -> impl Iterator<Item = &Arc<ConfigEntry>> + use<'_> {
        self.by_reference.get((kind, name.clone())).filter_map(move |it| self.get(kind, it))
    }

    pub fn of_kind(&self, kind: EntryKind) -> impl Iterator<Item = &Arc<ConfigEntry>> {
        let from_kind = self.entries.range((kind, ServiceName::default())..);
        from_kind.take_while(move |((it, _), _)| *it == kind).map(|(_, entry)| entry)
    }

    /// Those that have exactly this destination, which may be the wildcard.
    pub fn intentions_to(&self, name: &ServiceName) -> impl Iterator<Item = Intention> + use<'_> {
        let entry = self.get(EntryKind::ServiceIntentions, name);
        entry.into_iter().flat_map(|entry| entry.intentions())
    }

    pub fn intentions_from(&self, source: ServiceName) -> impl Iterator<Item = Intention> {
        self.by_source.get(source.clone()).filter_map(move |destination| {
            let (source, destination) = (source.clone(), destination.clone());
            self.intention(&IntentionKey::Names { source, destination })
        })
    }

    pub fn intention(&self, key: &IntentionKey) -> Option<Intention> {
        match key {
            IntentionKey::Id(id) => {
                self.intentions_to(self.by_id.get(id.as_str())?).find(|it| it.id == *id)
            }
            IntentionKey::Names { source, destination } => self
                .intentions_to(destination)
                .find(|it| ServiceName::new(&it.source_name) == *source),
        }
    }

    pub fn insert(&mut self, entry: Arc<ConfigEntry>) {
        let (kind, name) = entry.key();
        self.remove(kind, &name);
        for other in names_in(&entry) {
            self.by_reference.insert((kind, other), name.clone());
        }
        for source in entry.sources() {
            self.by_source.insert(ServiceName::new(&source.name), name.clone());
            if !source.legacy_id.is_empty() {
                self.by_id.insert(source.legacy_id.as_str().into(), name.clone());
            }
        }
        self.entries.insert((kind, name), entry);
    }

    pub fn remove(&mut self, kind: EntryKind, name: &ServiceName) -> Option<Arc<ConfigEntry>> {
        let entry = self.entries.remove(&(kind, name.clone()))?;
        for other in names_in(&entry) {
            self.by_reference.remove((kind, other), name.clone());
        }
        for source in entry.sources() {
            self.by_source.remove(ServiceName::new(&source.name), name.clone());
            self.by_id.remove(source.legacy_id.as_str());
        }
        Some(entry)
    }
}
