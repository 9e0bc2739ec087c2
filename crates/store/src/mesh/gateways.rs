//! Which gateways lead to which services.

use std::collections::BTreeSet;
use std::sync::Arc;

use tribune_model::{
    ConfigEntry, EntryBody, EntryKind, GatewayService, IngressGateway, Named, Placement, Resource,
    SERVER_SERVICE, ServiceKind, ServiceName, TerminatingGateway, WILDCARD,
};
use tribune_routing::{Entries as _, bind};

use crate::read::Reader;
use crate::{State, Topic};

/// All that an API gateway, or the status of one or of a route, follows from.
pub(super) const API_KINDS: [EntryKind; 5] = [
    EntryKind::ApiGateway,
    EntryKind::HttpRoute,
    EntryKind::TcpRoute,
    EntryKind::InlineCertificate,
    EntryKind::FileSystemCertificate,
];

fn any() -> ServiceName {
    ServiceName::new(WILDCARD)
}

impl State {
    /// Whether a terminating gateway's wildcard takes it in: it exists, and has no way into the mesh.
    fn is_outside(&self, name: &ServiceName) -> bool {
        let first = self.catalog.placements(name).next();
        let exists = first.is_some_and(|at| at.service.kind == ServiceKind::Typical)
            || self.entries.defaults(name).is_some_and(|it| it.outside().is_some());
        exists
            && name.as_str() != SERVER_SERVICE
            && self.catalog.mesh_placements(name).next().is_none()
    }

    pub(crate) fn has_terminating_wildcard(&self) -> bool {
        self.entries.naming(EntryKind::TerminatingGateway, &any()).next().is_some()
    }

    /// Those in the catalog or in `service-defaults` for which [`Self::is_outside`] holds.
    pub(crate) fn outside_services(&self) -> BTreeSet<ServiceName> {
        let listed = self.catalog.tags().names().map(ServiceName::new);
        let defined = self.entries.of_kind(EntryKind::ServiceDefaults).map(|entry| entry.key().1);
        listed.chain(defined).filter(|name| self.is_outside(name)).collect()
    }

    /// Whether the mesh has any way to it, and so gives it a virtual IP.
    pub(crate) fn is_reachable(&self, name: &ServiceName) -> bool {
        self.catalog.mesh_placements(name).next().is_some()
            || EntryKind::CHAIN.into_iter().any(|kind| self.entries.get(kind, name).is_some())
            || self.entries.naming(EntryKind::TerminatingGateway, name).next().is_some()
            || self.has_terminating_wildcard() && self.is_outside(name)
    }

    fn gateway_placements<'a>(
        &self,
        kind: ServiceKind,
        names: impl IntoIterator<Item = &'a ServiceName>,
    ) -> Vec<Placement> {
        let all = names.into_iter().flat_map(|name| self.catalog.placements(name));
        all.filter(|at| at.service.kind == kind).collect()
    }
}

impl Reader<'_> {
    /// Their names, and their instances. The next gives the same.
    pub(crate) fn terminating_gateways(
        &mut self,
        service: &ServiceName,
    ) -> (BTreeSet<ServiceName>, Vec<Placement>) {
        let (state, mut linked_as) = (self.state, vec![service.clone()]);
        self.rests_on([Topic::MeshMembers(any())]);
        if state.has_terminating_wildcard() {
            let defaults = Topic::Entry(EntryKind::ServiceDefaults, service.clone());
            self.rests_on([Topic::Service(service.clone()), defaults]);
            linked_as.extend(state.is_outside(service).then(any));
        }
        let entries =
            linked_as.iter().flat_map(|it| state.entries.naming(EntryKind::TerminatingGateway, it));
        let names: BTreeSet<_> = entries.map(|entry| entry.key().1).collect();
        let placements = state.gateway_placements(ServiceKind::TerminatingGateway, &names);
        (names, placements)
    }

    pub(crate) fn ingress_gateways(
        &mut self,
        service: &ServiceName,
    ) -> (BTreeSet<ServiceName>, Vec<Placement>) {
        let (state, kind) = (self.state, EntryKind::IngressGateway);
        self.rests_on([Topic::Entries(kind)]);
        self.defaults(&[service.clone()].into());
        let protocol = self.has_members(service).then(|| state.entries.protocol(service));
        let has_listener = |entry: &&Arc<ConfigEntry>| {
            let EntryBody::IngressGateway(gateway) = &entry.body else { return false };
            let mut fitting = gateway.listeners.iter().filter(|it| Some(it.protocol) == protocol);
            fitting.any(|listener| listener.services.iter().any(|it| it.name == WILDCARD))
        };
        let entries = state
            .entries
            .naming(kind, service)
            .chain(state.entries.naming(kind, &any()).filter(has_listener));
        let names: BTreeSet<_> = entries.map(|entry| entry.key().1).collect();
        let placements = state.gateway_placements(ServiceKind::IngressGateway, &names);
        (names, placements)
    }

    /// A wildcard leads only to these, and so never out again through a terminating gateway.
    fn has_members(&mut self, service: &ServiceName) -> bool {
        self.rests_on([Topic::MeshMembers(service.clone())]);
        self.state.catalog.mesh_placements(service).next().is_some()
    }

    /// The gateway's own entry comes first.
    pub(super) fn gateway(&mut self, kind: EntryKind, name: &ServiceName) -> Vec<Arc<ConfigEntry>> {
        let (entries, mut found) = (&self.state.entries, Vec::from_iter(self.entry(kind, name)));
        if let Some(EntryBody::ApiGateway(gateway)) = entries.get(kind, name).map(|it| &it.body) {
            self.rests_on(API_KINDS.map(Topic::Entries));
            let certificates = gateway.listeners.iter().flat_map(|it| &it.tls.certificates);
            let keys: BTreeSet<_> = certificates.filter_map(|it| it.key()).collect();
            let certificates = keys.iter().filter_map(|(kind, name)| entries.get(*kind, name));
            found.extend(certificates.chain(entries.routes_of(name)).cloned());
        }
        found
    }

    pub(super) fn gateway_services(&mut self, name: &ServiceName) -> Vec<GatewayService> {
        let mut rows = Vec::new();
        for gateway_kind in
            [ServiceKind::IngressGateway, ServiceKind::TerminatingGateway, ServiceKind::ApiGateway]
        {
            let Some(entry) = gateway_kind.gateway_entry().and_then(|kind| self.entry(kind, name))
            else {
                continue;
            };
            let own = match &entry.body {
                EntryBody::IngressGateway(gateway) => self.behind_ingress(gateway),
                EntryBody::TerminatingGateway(gateway) => self.behind_terminating(gateway),
                EntryBody::ApiGateway(gateway) => self.behind_api(name, gateway),
                _ => Vec::new(),
            };
            let gateway = Named { name: entry.name.clone() };
            rows.extend(own.into_iter().map(|row| GatewayService {
                gateway: gateway.clone(),
                gateway_kind,
                ..row
            }));
        }
        rows.retain(|row| self.sees(Resource::Service, &row.service.name));
        rows.sort_by_cached_key(|row| (row.service.name.to_lowercase(), row.port));
        rows.dedup();
        rows
    }

    fn behind_ingress(&mut self, gateway: &IngressGateway) -> Vec<GatewayService> {
        let (state, mut rows) = (self.state, Vec::new());
        for listener in &gateway.listeners {
            let row = |name: &str| GatewayService {
                port: listener.port,
                protocol: listener.protocol,
                ..leading_to(name)
            };
            let named = listener.services.iter().filter(|it| it.name != WILDCARD);
            rows.extend(
                named.map(|it| GatewayService { hosts: it.hosts.clone(), ..row(&it.name) }),
            );
            let named: BTreeSet<_> =
                listener.services.iter().map(|it| ServiceName::new(&it.name)).collect();
            if named.contains(&any()) {
                self.rests_on(
                    [EntryKind::ProxyDefaults, EntryKind::ServiceDefaults].map(Topic::Entries),
                );
                self.rests_on([Topic::MeshAddresses]);
                let default = state.entries.default_protocol();
                let others = (state.virtual_ips.all().map(|(name, _)| name))
                    .filter(|name| !named.contains(name))
                    .filter(|name| {
                        state.entries.own_protocol(name).unwrap_or(default) == listener.protocol
                    })
                    .filter(|name| self.has_members(name));
                rows.extend(
                    others.map(|name| GatewayService { from_wildcard: true, ..row(name.as_str()) }),
                );
            }
        }
        rows
    }

    fn behind_terminating(&mut self, gateway: &TerminatingGateway) -> Vec<GatewayService> {
        let mut names: BTreeSet<_> =
            gateway.services.iter().map(|it| ServiceName::new(&it.name)).collect();
        if names.remove(&any()) {
            self.rests_on([Topic::ServiceTags, Topic::Entries(EntryKind::ServiceDefaults)]);
            let listed = self.state.catalog.tags().names().map(ServiceName::new);
            self.rests_on(listed.map(Topic::MeshMembers));
            names.extend(self.state.outside_services());
        }
        let row = |name: &ServiceName| {
            let link = gateway.link(name)?.clone();
            let from_wildcard = link.name == WILDCARD;
            Some(GatewayService {
                ca_file: link.ca_file,
                cert_file: link.cert_file,
                key_file: link.key_file,
                sni: link.sni,
                from_wildcard,
                ..leading_to(if from_wildcard { name.as_str() } else { &link.name })
            })
        };
        names.iter().filter_map(row).collect()
    }

    fn behind_api(
        &mut self,
        name: &ServiceName,
        gateway: &tribune_model::ApiGateway,
    ) -> Vec<GatewayService> {
        self.rests_on(API_KINDS.map(Topic::Entries));
        let mut rows = Vec::new();
        for bound in bind(&self.state.entries, name, gateway) {
            let (port, protocol) = (bound.listener.port, bound.listener.protocol);
            let services = bound.served().iter().flat_map(|route| route.services());
            rows.extend(services.map(|it| GatewayService {
                port,
                protocol,
                ..leading_to(it.as_str())
            }));
        }
        rows
    }
}

fn leading_to(service: &str) -> GatewayService {
    GatewayService { service: Named { name: service.into() }, ..GatewayService::default() }
}
