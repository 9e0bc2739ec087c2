//! Reading config entries and intentions.

use std::collections::BTreeSet;
use std::sync::Arc;

use tribune_model::{
    Access, Answer, ConfigEntry, EntryBody, EntryKind, Error, GLOBAL, Intention, IntentionKey,
    Intentions, JwtProvider, MESH, MeshQuery, Resource, Result, Service, ServiceName, WILDCARD,
    compile_filter,
};
use tribune_routing::{Entries as _, with_status};

use super::gateways::API_KINDS;
use super::needs::reader;
use crate::read::Reader;
use crate::{Authority, Topic};

const INTENTIONS: EntryKind = EntryKind::ServiceIntentions;
const GATEWAYS: [EntryKind; 3] =
    [EntryKind::IngressGateway, EntryKind::TerminatingGateway, EntryKind::ApiGateway];

impl<'a> Reader<'a> {
    pub(crate) fn mesh(&mut self, query: &MeshQuery) -> Result<Answer> {
        let entries = &self.state.entries;
        Ok(match query {
            MeshQuery::Entry(kind, name) => {
                let found = self.entry(*kind, name).into_iter().collect();
                self.shown_entries(*kind, found)
            }
            MeshQuery::Entries { kind, filter } => {
                let filter = compile_filter::<ConfigEntry>(filter)?;
                self.rests_on([Topic::Entries(*kind)]);
                let seen = entries.of_kind(*kind).filter(|it| self.sees_entry(*kind, &it.name));
                let found = seen.filter(|it| filter.matches(it)).cloned().collect();
                self.shown_entries(*kind, found)
            }
            MeshQuery::Chains(services) => Answer::ConfigEntries(self.chains(services)),
            MeshQuery::Gateway(kind, name) if GATEWAYS.contains(kind) => {
                Answer::ConfigEntries(self.gateway(*kind, name))
            }
            MeshQuery::Gateway(..) => return Err(Error::unexpected()),
            MeshQuery::GatewayServices(name) => {
                Answer::GatewayServices(self.gateway_services(name))
            }
            MeshQuery::Defaults(services) => Answer::ConfigEntries(self.defaults(services)),
            MeshQuery::Intentions { filter } => {
                let filter = compile_filter::<Intention>(filter)?;
                self.rests_on([Topic::Entries(INTENTIONS)]);
                let all = entries.of_kind(INTENTIONS).flat_map(|entry| entry.intentions());
                let rows = all.filter(|it| self.sees_intention(it) && filter.matches(it)).collect();
                Answer::Intentions(self.intentions(rows))
            }
            MeshQuery::Intention(key) => Answer::Intentions(self.intention(key)?),
            MeshQuery::Inbound(names) => Answer::Intentions(self.inbound(names)),
            MeshQuery::Outbound(names) => {
                self.rests_on([Topic::Entries(INTENTIONS)]);
                let sources = with_wildcard(names).into_iter();
                let rows = sources.flat_map(|source| entries.intentions_from(source)).collect();
                Answer::Intentions(self.intentions(rows))
            }
            MeshQuery::Allowed { source, destination } => {
                Answer::Allowed(self.inbound(&[destination.clone()].into()).allows(source.as_str()))
            }
            MeshQuery::Destinations(source) => Answer::Destinations(self.destinations(source)),
            MeshQuery::VirtualIp(name) => {
                self.rests_on([Topic::MeshAddresses]);
                let ip = self.state.virtual_ips.get(name);
                Answer::VirtualIp(ip.filter(|_| self.sees(Resource::Service, name.as_str())))
            }
            MeshQuery::CaConfig => Answer::CaConfig(self.authority()?.config.clone()),
        })
    }

    pub(crate) fn authority(&mut self) -> Result<&'a Authority> {
        self.rests_on([Topic::Authority]);
        self.state.authority()
    }

    /// The service as it runs, if it is a proxy.
    pub(crate) fn with_defaults(&mut self, service: Arc<Service>) -> Arc<Service> {
        let Some(proxy) = service.as_proxy() else { return service };
        let proxy = Some(Box::new(proxy.with_defaults(&self.defaults(&proxy.services()))));
        Arc::new(Service { proxy, ..Service::clone(&service) })
    }

    /// With their status, if the kind has one.
    fn shown_entries(&mut self, kind: EntryKind, found: Vec<Arc<ConfigEntry>>) -> Answer {
        if API_KINDS.contains(&kind) {
            self.rests_on(API_KINDS.map(Topic::Entries));
        }
        let shown =
            |entry: Arc<_>| with_status(&self.state.entries, &entry).map_or(entry, Arc::new);
        Answer::ConfigEntries(found.into_iter().map(shown).collect())
    }

    /// Whoever may read a service may know where its chain leads.
    fn chains(&mut self, services: &BTreeSet<ServiceName>) -> Vec<Arc<ConfigEntry>> {
        let seen = services.iter().filter(|name| self.sees(Resource::Service, name.as_str()));
        let reachable = self.state.entries.reachable(seen.cloned().collect());
        let mut found = self.defaults(&BTreeSet::new());
        for name in reachable {
            let kinds = EntryKind::CHAIN.into_iter().chain([EntryKind::ServiceDefaults]);
            found.extend(kinds.filter_map(|kind| self.entry(kind, &name)));
        }
        found
    }

    pub(super) fn entry(
        &mut self,
        kind: EntryKind,
        name: &ServiceName,
    ) -> Option<Arc<ConfigEntry>> {
        self.rests_on([Topic::Entry(kind, name.clone())]);
        self.state.entries.get(kind, name).cloned()
    }

    fn sees_entry(&self, kind: EntryKind, name: &str) -> bool {
        reader(kind, name).is_none_or(|(resource, name)| self.sees(resource, name))
    }

    fn sees_intention(&self, intention: &Intention) -> bool {
        self.allows(Resource::Intention, Access::Read, &intention.source_name)
            && intention.source_name != WILDCARD
            || self.sees(Resource::Intention, &intention.destination_name)
    }

    pub(super) fn defaults(&mut self, services: &BTreeSet<ServiceName>) -> Vec<Arc<ConfigEntry>> {
        let shared = [(EntryKind::ProxyDefaults, GLOBAL), (EntryKind::Mesh, MESH)];
        let shared = shared.map(|(kind, name)| (kind, ServiceName::new(name)));
        let own = services.iter().map(|name| (EntryKind::ServiceDefaults, name.clone()));
        let mut wanted: Vec<_> = shared.into_iter().chain(own).collect();
        wanted.retain(|(kind, name)| self.sees_entry(*kind, name.as_str()));
        wanted.iter().filter_map(|(kind, name)| self.entry(*kind, name)).collect()
    }

    fn intention(&mut self, key: &IntentionKey) -> Result<Intentions> {
        self.rests_on([match key {
            IntentionKey::Id(_) => Topic::Entries(INTENTIONS),
            IntentionKey::Names { destination, .. } => {
                Topic::Entry(INTENTIONS, destination.clone())
            }
        }]);
        let found = self.state.entries.intention(key);
        if found.as_ref().is_some_and(|intention| !self.sees_intention(intention)) {
            return Err(Error::Forbidden(
                "Permission denied: the token lacks permission 'intention:read' on the \
                 intention's source and on its destination"
                    .into(),
            ));
        }
        Ok(self.intentions(found.into_iter().collect()))
    }

    fn inbound(&mut self, names: &BTreeSet<ServiceName>) -> Intentions {
        let (entries, destinations) = (&self.state.entries, with_wildcard(names));
        self.rests_on(destinations.iter().map(|name| Topic::Entry(INTENTIONS, name.clone())));
        let rows = destinations.iter().flat_map(|name| entries.intentions_to(name)).collect();
        let mut found = self.intentions(rows);
        for name in BTreeSet::from_iter(found.rows.iter().flat_map(Intention::jwt_providers)) {
            if let Some(entry) = self.entry(EntryKind::JwtProvider, &name)
                && let EntryBody::JwtProvider(provider) = &entry.body
            {
                found.providers.insert(name, JwtProvider::clone(provider));
            }
        }
        found
    }

    fn intentions(&mut self, rows: Vec<Intention>) -> Intentions {
        self.rests_on([Topic::DefaultIntention]);
        Intentions::new(rows, self.state.allows_others)
    }
}

fn with_wildcard(names: &BTreeSet<ServiceName>) -> BTreeSet<ServiceName> {
    names.iter().cloned().chain([ServiceName::new(WILDCARD)]).collect()
}
