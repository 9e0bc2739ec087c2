//! Which services a transparent proxy may reach, and at which addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use tribune_model::{
    Action, Destination, EntryKind, Proxy, Resource, ServiceName, Upstream, WILDCARD,
};
use tribune_routing::Entries as _;

use crate::Topic;
use crate::read::Reader;
use crate::tables::Mark;

impl Reader<'_> {
    pub(super) fn destinations(&mut self, source: &ServiceName) -> Vec<Destination> {
        let upstream = |name: &ServiceName| Upstream {
            destination_name: name.to_string(),
            ..Upstream::default()
        };
        let proxy = Proxy {
            destination_service_name: source.to_string(),
            upstreams: self.callable_by(source).iter().map(upstream).collect(),
            ..Proxy::default()
        };
        let upstreams = proxy.with_defaults(&self.defaults(&proxy.services())).upstreams;
        upstreams.into_iter().map(|upstream| self.destination(upstream)).collect()
    }

    /// Layer 7 permissions may allow a request, so only a plain denial rules a service out, and
    /// only if its chain leads to no other that may be called.
    fn callable_by(&mut self, source: &ServiceName) -> Vec<ServiceName> {
        let intentions = Topic::Entries(EntryKind::ServiceIntentions);
        self.rests_on([intentions, Topic::DefaultIntention, Topic::MeshAddresses]);
        self.rests_on(EntryKind::CHAIN.map(Topic::Entries));
        let (state, any) = (self.state, ServiceName::new(WILDCARD));
        // The source's own come last, and so win.
        let rows =
            [&any, source].into_iter().flat_map(|it| state.entries.intentions_from(it.clone()));
        let verdicts: BTreeMap<_, _> = rows
            .map(|it| (ServiceName::new(&it.destination_name), it.action != Action::Deny))
            .collect();
        let by_default = verdicts.get(&any).unwrap_or(&state.allows_others);
        let is_allowed = |name: &ServiceName| *verdicts.get(name).unwrap_or(by_default);
        (state.virtual_ips.all().map(|(name, _)| name))
            .filter(|name| state.entries.reachable(vec![(*name).clone()]).iter().any(is_allowed))
            .filter(|name| self.sees(Resource::Service, name.as_str()))
            .cloned()
            .collect()
    }

    fn destination(&mut self, upstream: Upstream) -> Destination {
        let (state, name) = (self.state, ServiceName::new(&upstream.destination_name));
        let mut addresses = Vec::from_iter(state.virtual_ips.get(&name).map(IpAddr::from));
        let central = Proxy { destination_service_name: name.to_string(), ..Proxy::default() };
        let central = central.with_defaults(&self.defaults(&central.services()));
        let all_are_direct = central.transparent_proxy.dialed_directly;
        let mut any_is_direct = all_are_direct;
        for mark in state.catalog.marks().of(&name) {
            match mark {
                Mark::DialedDirectly => any_is_direct = true,
                // An operator's word counts for more than that of whoever registered an instance.
                Mark::ClusterIp(ip) if state.virtual_ips.is_manual(ip) => {}
                Mark::ClusterIp(ip) => addresses.push(*ip),
            }
        }
        addresses.extend(state.virtual_ips.manual(&name));
        let mut instances = BTreeSet::new();
        if any_is_direct {
            self.rests_on([Topic::MeshMembers(name.clone())]);
            for at in state.catalog.mesh_placements(&name) {
                let is_direct =
                    all_are_direct || Mark::of(&at.service).any(|it| it == Mark::DialedDirectly);
                if is_direct && at.service.port != 0 && self.sees(Resource::Node, &at.node.name) {
                    instances.extend(at.service.address.parse::<IpAddr>());
                }
            }
        }
        let outside = state.entries.defaults(&name).and_then(|it| it.outside()).cloned();
        Destination { upstream, addresses, instances: instances.into_iter().collect(), outside }
    }
}
