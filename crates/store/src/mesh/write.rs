//! Changing config entries, intentions and the certificate authority.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use tribune_model::{
    ConfigEntry, EntryBody, EntryKind, Error, Index, Intention, IntentionKey, IntentionSource,
    MeshRequest, Outcome, Result, ServiceIntentions, ServiceName, Timestamp, WILDCARD,
};
use tribune_routing::Entries as _;

use super::{Authority, MeshChange};
use crate::Topic;
use crate::write::{Draft, Revision, is_current};

const INTENTIONS: EntryKind = EntryKind::ServiceIntentions;

impl Draft {
    pub(crate) fn mesh_request(&mut self, request: MeshRequest) -> Result<Outcome> {
        if let MeshRequest::CreateIntention(intention)
        | MeshRequest::UpdateIntention(intention)
        | MeshRequest::SetIntention(intention) = &request
        {
            self.refuse_own_jwt(intention)?;
        }
        match request {
            MeshRequest::SetEntry { entry, expected } => {
                let (kind, name) = entry.key();
                if !self.has_entry_at(kind, &name, expected) {
                    return Ok(Outcome::Declined);
                }
                self.refuse_taken_ids(&entry)?;
                self.put_entry(entry)?;
            }
            MeshRequest::DeleteEntry { kind, name, expected } => {
                if !self.has_entry_at(kind, &name, expected) {
                    return Ok(Outcome::Declined);
                }
                self.delete_entry(kind, name)?;
            }
            MeshRequest::CreateIntention(intention) => return self.create_intention(intention),
            MeshRequest::UpdateIntention(intention) => self.update_intention(intention)?,
            MeshRequest::SetIntention(intention) => self.set_intention(intention)?,
            MeshRequest::DeleteIntention(key) => self.delete_intention(&key)?,
            MeshRequest::AssignAddresses { service, addresses } => {
                return Ok(self.assign_addresses(&service, &addresses));
            }
            // The leader turns this into a `MeshChange`.
            MeshRequest::ConfigureCa(_) => return Err(Error::unexpected()),
        }
        Ok(Outcome::Done)
    }

    pub(crate) fn mesh_change(&mut self, change: MeshChange) -> Outcome {
        match change {
            MeshChange::ReplaceAuthority { authority, expected } => {
                if self.state.authority.as_ref().map_or(0, |it| it.modify_index) != expected {
                    return Outcome::Declined;
                }
                self.replace_authority(*authority);
            }
            MeshChange::AllowOthers(allows) if allows != self.state.allows_others => {
                self.state.allows_others = allows;
                self.touch([Topic::DefaultIntention]);
            }
            MeshChange::AllowOthers(_) => {}
        }
        Outcome::Done
    }

    fn replace_authority(&mut self, mut authority: Authority) {
        let old = self.state.authority.as_deref();
        for root in &mut Arc::make_mut(&mut authority.roots).roots {
            let known = old.and_then(|old| old.roots.roots.iter().find(|it| it.id == root.id));
            if known != Some(root) {
                root.create_index = known.map_or(self.index, |known| known.create_index);
                root.modify_index = self.index;
            }
        }
        let config = Arc::unwrap_or_clone(authority.config);
        let (Revision::Same(config) | Revision::Changed(config)) =
            self.revise(old.map(|old| &old.config), config);
        let modify_index = old.map_or(0, |old| old.modify_index);
        let authority = Authority { config, modify_index, ..authority };
        if old != Some(&authority) {
            self.state.authority =
                Some(Arc::new(Authority { modify_index: self.index, ..authority }));
            self.touch([Topic::Authority]);
        }
    }

    fn has_entry_at(&self, kind: EntryKind, name: &ServiceName, expected: Option<Index>) -> bool {
        expected.is_none_or(|index| is_current(self.state.entries.get(kind, name), index))
    }

    /// An entry may keep its own intentions' IDs, and bring none of its own choosing.
    fn refuse_taken_ids(&self, entry: &ConfigEntry) -> Result<()> {
        let (kind, name) = entry.key();
        let old = self.state.entries.get(kind, &name);
        let mut own: BTreeSet<_> =
            old.iter().flat_map(|old| old.sources()).map(|it| &it.legacy_id).collect();
        let mut ids = entry.sources().iter().map(|source| &source.legacy_id);
        match ids.find(|id| !id.is_empty() && !own.remove(id)) {
            Some(id) => Err(Error::Rejected(format!("LegacyID {id:.40?} must be omitted"))),
            None => Ok(()),
        }
    }

    /// A client may send back the one that it read.
    fn refuse_own_jwt(&self, intention: &Intention) -> Result<()> {
        let entry =
            self.state.entries.get(INTENTIONS, &ServiceName::new(&intention.destination_name));
        if intention.jwt.is_empty() || entry.is_some_and(|it| it.jwt() == intention.jwt) {
            return Ok(());
        }
        Err(Error::Rejected(
            "JWT holds for all of a destination's sources: set it in the service-intentions entry"
                .into(),
        ))
    }

    fn put_entry(&mut self, entry: ConfigEntry) -> Result<()> {
        let (kind, name) = entry.key();
        let old = self.state.entries.get(kind, &name).cloned();
        let Revision::Changed(entry) = self.revise(old.as_ref(), entry) else { return Ok(()) };
        self.state.entries.insert(entry.clone());
        old.iter().chain([&entry]).for_each(|version| self.touch_entry(version));
        self.give_addresses(&entry);
        self.state.entries.require_agreement(kind, &name)
    }

    fn delete_entry(&mut self, kind: EntryKind, name: ServiceName) -> Result<()> {
        let Some(old) = self.state.entries.remove(kind, &name) else { return Ok(()) };
        self.touch_entry(&old);
        self.state.entries.require_agreement(kind, &name)
    }

    fn touch_entry(&mut self, entry: &ConfigEntry) {
        let (kind, name) = entry.key();
        self.touch([Topic::Entries(kind), Topic::Entry(kind, name)]);
        if kind == EntryKind::TerminatingGateway {
            self.touch(entry.services().into_iter().map(Topic::MeshMembers));
        }
    }

    /// To the services that the entry has brought within the mesh's reach.
    fn give_addresses(&mut self, entry: &ConfigEntry) {
        let mut names = match entry.kind() {
            EntryKind::TerminatingGateway => BTreeSet::from_iter(entry.services()),
            _ => [entry.key().1].into(),
        };
        if names.remove(&ServiceName::new(WILDCARD)) && entry.kind() != INTENTIONS {
            names.extend(self.state.outside_services());
        }
        names.into_iter().for_each(|name| self.address_if_reachable(name));
    }

    fn assign_addresses(&mut self, service: &ServiceName, addresses: &BTreeSet<IpAddr>) -> Outcome {
        let ips = &mut self.state.virtual_ips;
        if ips.get(service).is_none() {
            return Outcome::Declined;
        }
        if ips.manual(service).eq(addresses.iter().copied()) {
            return Outcome::TakenFrom(BTreeSet::new());
        }
        let others = ips.set_manual(service, addresses);
        self.touch([Topic::MeshAddresses]);
        Outcome::TakenFrom(others)
    }

    fn now(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.now_ms.try_into().ok()?).ok()
    }

    fn create_intention(&mut self, intention: Intention) -> Result<Outcome> {
        let intention = Intention { created_at: self.now(), updated_at: self.now(), ..intention };
        self.edit_sources(&intention.destination_name, |all| all.push(intention.source()))?;
        Ok(Outcome::Created(intention.id))
    }

    fn update_intention(&mut self, intention: Intention) -> Result<()> {
        let old = self.state.entries.intention(&IntentionKey::Id(intention.id.clone()));
        let old = old.ok_or_else(|| unknown("modify", &intention.id))?;
        if ServiceName::new(&old.destination_name) != ServiceName::new(&intention.destination_name)
        {
            return Err(Error::Rejected(
                "Cannot modify Destination partition/namespace/name for an intention once it \
                 exists: delete it, and create another"
                    .into(),
            ));
        }
        let new = Intention { created_at: old.created_at, updated_at: self.now(), ..intention };
        self.replace_source(&old, Some(new.source()))
    }

    /// One that has an ID keeps it.
    fn set_intention(&mut self, intention: Intention) -> Result<()> {
        let [source, destination] =
            [&intention.source_name, &intention.destination_name].map(|it| ServiceName::new(it));
        let new = Intention { created_at: None, updated_at: None, ..intention };
        match self.state.entries.intention(&IntentionKey::Names { source, destination }) {
            Some(old) if old.id.is_empty() => self.replace_source(&old, Some(new.source())),
            Some(old) => {
                let Intention { action, permissions, description, .. } = new;
                self.update_intention(Intention { action, permissions, description, ..old })
            }
            None => self.edit_sources(&new.destination_name, |all| all.push(new.source())),
        }
    }

    fn delete_intention(&mut self, key: &IntentionKey) -> Result<()> {
        match (self.state.entries.intention(key), key) {
            (Some(old), _) => self.replace_source(&old, None),
            (None, IntentionKey::Id(id)) => Err(unknown("delete", id)),
            (None, IntentionKey::Names { .. }) => Ok(()),
        }
    }

    fn replace_source(&mut self, old: &Intention, new: Option<IntentionSource>) -> Result<()> {
        self.edit_sources(&old.destination_name, |all| {
            if let Some(at) = all.iter().position(|source| source.name == old.source_name) {
                all.splice(at..=at, new);
            }
        })
    }

    fn edit_sources(
        &mut self,
        destination: &str,
        edit: impl FnOnce(&mut Vec<IntentionSource>),
    ) -> Result<()> {
        let name = ServiceName::new(destination);
        let old = self.state.entries.get(INTENTIONS, &name);
        let jwt = old.map(|old| old.jwt()).unwrap_or_default();
        let mut intentions = ServiceIntentions { jwt, sources: Vec::new() };
        intentions.sources.extend(old.iter().flat_map(|old| old.sources()).cloned());
        edit(&mut intentions.sources);
        if intentions.sources.is_empty() {
            return self.delete_entry(INTENTIONS, name);
        }
        intentions.rank(destination).map_err(Error::Rejected)?;
        let name = old.map_or(destination, |old| &old.name);
        let meta = old.map(|old| old.meta.clone()).unwrap_or_default();
        let entry = ConfigEntry::new(name, EntryBody::ServiceIntentions(intentions));
        self.put_entry(ConfigEntry { meta, ..entry })
    }
}

fn unknown(verb: &str, id: &str) -> Error {
    Error::Rejected(format!("Cannot {verb} non-existent intention: '{id:.40}'"))
}
