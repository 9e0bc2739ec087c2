//! What a service's instances say of how transparent proxies reach it.

use std::net::IpAddr;

use imbl::OrdMap;
use tribune_model::{Service, ServiceName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    DialedDirectly,
    ClusterIp(IpAddr),
}

impl Mark {
    pub fn of(service: &Service) -> impl Iterator<Item = Self> + use<> {
        let is_direct =
            service.proxy.as_ref().is_some_and(|it| it.transparent_proxy.dialed_directly);
        is_direct
            .then_some(Self::DialedDirectly)
            .into_iter()
            .chain(service.cluster_ip().map(Self::ClusterIp))
    }
}

/// How many instances have each, so that one which comes or goes beside others changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Marks(OrdMap<(ServiceName, Mark), usize>);

impl Marks {
    pub fn of(&self, name: &ServiceName) -> impl Iterator<Item = &Mark> {
        let from_name = self.0.range((name.clone(), Mark::DialedDirectly)..);
        from_name.take_while(move |((it, _), _)| it == name).map(|((_, mark), _)| mark)
    }

    pub fn add(&mut self, service: &Service) {
        keys(service).for_each(|key| *self.0.entry(key).or_default() += 1);
    }

    pub fn remove(&mut self, service: &Service) {
        for key in keys(service) {
            if let Some(count @ 2..) = self.0.remove(&key) {
                self.0.insert(key, count - 1);
            }
        }
    }

    pub fn differs_on(&self, other: &Self, service: &Service) -> bool {
        keys(service).any(|key| self.0.contains_key(&key) != other.0.contains_key(&key))
    }
}

fn keys(service: &Service) -> impl Iterator<Item = (ServiceName, Mark)> {
    let with_marks = |name| Mark::of(service).map(move |mark| (ServiceName::new(name), mark));
    service.mesh_name().into_iter().flat_map(with_marks)
}
