//! Which routes and certificates each of an API gateway's listeners has.

use tribune_model::{
    ApiGateway, ApiListener, ConfigEntry, EntryBody, Reference, ServiceName, WILDCARD,
};

use crate::Entries;

pub struct Bound<'a> {
    pub listener: &'a ApiListener,
    /// Or the first that does not exist, without which it does not listen.
    pub certificates: Result<Vec<&'a ConfigEntry>, &'a Reference>,
    /// The oldest first. A TCP listener serves only that one.
    pub routes: Vec<&'a ConfigEntry>,
}

pub fn bind<'a>(
    entries: &'a impl Entries,
    name: &ServiceName,
    gateway: &'a ApiGateway,
) -> Vec<Bound<'a>> {
    let mut routes = entries.routes_of(name);
    routes.sort_by_key(|route| (route.create_index, &route.name));
    let certificate = |reference: &'a Reference| {
        let found = reference.key().and_then(|(kind, name)| entries.get(kind, &name));
        found.map(AsRef::as_ref).ok_or(reference)
    };
    let bound = move |listener: &'a ApiListener| {
        let is_attached = |route: &&ConfigEntry| {
            let mut parents =
                route.parents().iter().filter(|it| ServiceName::new(&it.name) == *name);
            parents.any(|parent| objection(listener, route, parent).is_none())
        };
        Bound {
            listener,
            certificates: listener.tls.certificates.iter().map(certificate).collect(),
            routes: routes.iter().copied().map(AsRef::as_ref).filter(is_attached).collect(),
        }
    };
    gateway.listeners.iter().map(bound).collect()
}

impl<'a> Bound<'a> {
    pub fn served(&self) -> &[&'a ConfigEntry] {
        let most = if self.listener.protocol.is_http() { usize::MAX } else { 1 };
        &self.routes[..self.routes.len().min(most)]
    }
}

/// Why a listener does not take a route that names its gateway as `parent`.
pub(crate) fn objection(
    listener: &ApiListener,
    route: &ConfigEntry,
    parent: &Reference,
) -> Option<&'static str> {
    if !parent.section_name.is_empty() && parent.section_name != listener.name {
        return Some("it is not the SectionName");
    }
    match &route.body {
        EntryBody::HttpRoute(route) if listener.protocol.is_http() => {
            let shares_none = shared_hosts(&listener.host(), &route.hostnames).is_empty();
            shares_none.then_some("its Hostname is not among the route's")
        }
        EntryBody::TcpRoute(_) if !listener.protocol.is_http() => None,
        _ => Some("its Protocol is not the route's"),
    }
}

/// The hosts that both a listener and a route take. A route with none takes any.
pub fn shared_hosts(listener: &str, route: &[String]) -> Vec<String> {
    let narrower = |host: String| match (takes_host(listener, &host), takes_host(&host, listener)) {
        (true, _) => Some(host),
        (false, true) => Some(listener.to_owned()),
        (false, false) => None,
    };
    let any = route.is_empty().then(|| WILDCARD.to_owned());
    route.iter().map(|host| host.to_ascii_lowercase()).chain(any).filter_map(narrower).collect()
}

/// `host` may be a pattern too.
pub fn takes_host(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix(WILDCARD).map_or(pattern == host, |suffix| host.ends_with(suffix))
}
