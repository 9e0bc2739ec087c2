//! From a service's router, splitter and resolver, and those that they lead to, to its chain.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tribune_model::{
    Detour, EntryBody, EntryKind, Protocol, ServiceName, ServiceResolver, Subset, WILDCARD,
};

use crate::entries::body;
use crate::{
    CONNECT_TIMEOUT, Chain, ChainTarget, Changes, Entries, Place, Resolution, Share, Step,
};

/// Of splitters within splitters, and of redirects in a row.
const MAX_DEPTH: usize = 16;
/// Of one splitter, with those that it leads to.
const MAX_SHARES: usize = 256;
/// Of a whole chain, counting each time that a route, a share or a failover leads to one.
const MAX_TARGETS: usize = 16_384;

/// What a caller's own settings change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    /// `tcp` leaves out the routers and splitters.
    pub protocol: Protocol,
    pub connect_timeout: Option<Duration>,
    /// For a caller that has routes of its own.
    pub skips_router: bool,
}

/// An error names the entries that are in conflict.
pub fn compile(
    entries: &impl Entries,
    service: &ServiceName,
    datacenter: &str,
    overrides: Overrides,
) -> Result<Chain, String> {
    let default_protocol = entries.default_protocol();
    let mut compiler = Compiler {
        entries,
        service,
        datacenter,
        overrides,
        default_protocol,
        protocol: entries.own_protocol(service).unwrap_or(default_protocol),
        splitters: BTreeMap::new(),
        resolutions: BTreeMap::new(),
        open_splitters: Vec::new(),
    };
    compiler.chain()
}

struct Compiler<'a, E> {
    entries: &'a E,
    service: &'a ServiceName,
    datacenter: &'a str,
    overrides: Overrides,
    default_protocol: Protocol,
    /// Of `service`, and so of the whole chain.
    protocol: Protocol,
    splitters: BTreeMap<ServiceName, Arc<[Share]>>,
    resolutions: BTreeMap<Place, Arc<Resolution>>,
    open_splitters: Vec<ServiceName>,
}

impl<'a, E: Entries> Compiler<'a, E> {
    fn chain(&mut self) -> Result<Chain, String> {
        let (service, overrides) = (self.service, self.overrides);
        let router = body!(self.entries, ServiceRouter, service)
            .filter(|_| overrides.protocol != Protocol::Tcp && !overrides.skips_router);
        let from = format!("service-router {:?}", service.as_str());
        if router.is_some() {
            self.require_http(&from, service)?;
        }
        let (mut routes, mut targets) = (Vec::new(), 0);
        for route in router.iter().flat_map(|router| &router.routes) {
            let to = &route.destination;
            let step = self.step(&from, &named_or(&to.service, service), &to.service_subset)?;
            targets += step.shares().iter().map(|it| 1 + it.to.failover.len()).sum::<usize>();
            if targets > MAX_TARGETS {
                return Err(format!(
                    "{from} may lead to {MAX_TARGETS} targets, counted for each route"
                ));
            }
            routes.push((route.clone(), step));
        }
        Ok(Chain {
            service: service.clone(),
            datacenter: self.datacenter.into(),
            protocol: Some(overrides.protocol)
                .filter(|it| *it != Protocol::Unset)
                .unwrap_or(self.protocol),
            routes: router.map(|_| routes),
            rest: self.step(&from, service, "")?,
        })
    }

    /// `from` is the entry that leads here, as in all that follows.
    fn step(&mut self, from: &str, service: &ServiceName, subset: &str) -> Result<Step, String> {
        self.require_same_protocol(from, service)?;
        let splits = subset.is_empty() && self.overrides.protocol != Protocol::Tcp;
        match splits.then(|| self.shares(service)).transpose()?.flatten() {
            Some(shares) => Ok(Step::Split(service.clone(), shares)),
            None => self.resolve(from, service, subset).map(Step::Resolve),
        }
    }

    /// `None` if the service has no splitter.
    fn shares(&mut self, service: &ServiceName) -> Result<Option<Arc<[Share]>>, String> {
        let Some(splitter) = body!(self.entries, ServiceSplitter, service) else { return Ok(None) };
        if let Some(known) = self.splitters.get(service) {
            return Ok(Some(known.clone()));
        }
        let from = format!("service-splitter {:?}", service.as_str());
        self.require_http(&from, service)?;
        enter(&mut self.open_splitters, service.clone(), "service-splitter")?;
        let mut shares = Vec::new();
        for split in &splitter.splits {
            let (to, subset) = (named_or(&split.service, service), &split.service_subset);
            let step = match to == *service {
                true => Step::Resolve(self.resolve(&from, &to, subset)?),
                false => self.step(&from, &to, subset)?,
            };
            let changes = Changes::of([&split.request_headers], [&split.response_headers]);
            shares.extend(step.shares().iter().cloned().map(|inner| Share {
                weight: split.weight.of(inner.weight),
                changes: changes.then(&inner.changes),
                to: inner.to,
            }));
            if shares.len() > MAX_SHARES {
                return Err(format!(
                    "{from} and those that it leads to may have {MAX_SHARES} splits"
                ));
            }
        }
        self.open_splitters.pop();
        Ok(Some(self.splitters.entry(service.clone()).or_insert(shares.into()).clone()))
    }

    fn resolve(
        &mut self,
        from: &str,
        service: &ServiceName,
        subset: &str,
    ) -> Result<Arc<Resolution>, String> {
        let asked = Place {
            service: service.clone(),
            subset: subset.into(),
            datacenter: self.datacenter.into(),
            peer: String::new(),
        };
        if let Some(known) = self.resolutions.get(&asked) {
            return Ok(known.clone());
        }
        let (target, resolver) = self.target(from, asked.clone())?;
        let from = format!("service-resolver {:?}", target.place.service.as_str());
        let plan = resolver
            .and_then(|it| it.failover.get(&target.place.subset).or(it.failover.get(WILDCARD)));
        let mut failover = Vec::new();
        for detour in plan.iter().flat_map(|plan| plan.detours()) {
            let (other, _) = self.target(&from, self.after(&target.place, &detour))?;
            if other != target && !failover.contains(&other) {
                failover.push(other);
            }
        }
        let resolution = Resolution {
            target,
            failover,
            request_timeout: resolver.and_then(|it| it.request_timeout.non_zero()),
            balancer: resolver.map(|it| it.load_balancer.clone()).unwrap_or_default(),
            is_default: resolver.is_none(),
        };
        Ok(self.resolutions.entry(asked).or_insert(Arc::new(resolution)).clone())
    }

    /// Where redirects and the default subset lead, and the resolver of the service there.
    fn target(
        &self,
        from: &str,
        mut place: Place,
    ) -> Result<(ChainTarget, Option<&'a ServiceResolver>), String> {
        let (mut from, mut passed) = (from.to_owned(), Vec::new());
        let resolver = loop {
            // A peer's entries are its own.
            if !place.peer.is_empty() {
                break None;
            }
            self.require_same_protocol(&from, &place.service)?;
            let resolver = self.entries.resolver(&place.service);
            let redirected =
                resolver.and_then(|it| Some(self.after(&place, it.redirect.as_ref()?)));
            let Some(next) = redirected.filter(|next| *next != place) else { break resolver };
            from = format!("service-resolver {:?}", place.service.as_str());
            enter(&mut passed, std::mem::replace(&mut place, next), "service-resolver")?;
        };
        if place.subset.is_empty() {
            place.subset = resolver.map(|it| it.default_subset.clone()).unwrap_or_default();
        }
        let subset = match resolver.and_then(|it| it.subsets.get(&place.subset)) {
            Some(subset) => subset.clone(),
            None if place.subset.is_empty() || !place.peer.is_empty() => Subset::default(),
            None => {
                let (service, subset) = (place.service.as_str(), &place.subset);
                return Err(format!(
                    "service {service:?} does not have a subset named {subset:.80?}, which {from} \
                     leads to: it must be among the Subsets of service-resolver {service:?}"
                ));
            }
        };
        let own = resolver.and_then(|it| it.connect_timeout.non_zero());
        let connect_timeout = self.overrides.connect_timeout.or(own).unwrap_or(CONNECT_TIMEOUT);
        Ok((ChainTarget { place, subset, connect_timeout }, resolver))
    }

    /// Another service's subsets are its own, so a subset is kept only within a service.
    fn after(&self, place: &Place, detour: &Detour) -> Place {
        let service = named_or(&detour.service, &place.service);
        let stays = service == place.service && detour.peer.is_empty();
        let kept = if stays { place.subset.as_str() } else { "" };
        let or = |given: &str, kept: &str| if given.is_empty() { kept } else { given }.to_owned();
        Place {
            service,
            subset: or(&detour.service_subset, kept),
            datacenter: or(&detour.datacenter.to_lowercase(), &place.datacenter),
            peer: detour.peer.clone(),
        }
    }

    fn require_http(&self, entry: &str, service: &ServiceName) -> Result<(), String> {
        match self.protocol.is_http() {
            true => Ok(()),
            false => Err(format!(
                "the discovery chain of {0:?} uses the protocol {1}, which does not permit \
                 advanced routing or splitting behavior, as {entry} has: service-defaults {0:?} \
                 must have the Protocol http, http2 or grpc",
                service.as_str(),
                self.protocol,
            )),
        }
    }

    fn require_same_protocol(&self, from: &str, service: &ServiceName) -> Result<(), String> {
        match self.entries.own_protocol(service).unwrap_or(self.default_protocol) {
            protocol if protocol == self.protocol => Ok(()),
            other => Err(format!(
                "the discovery chain of {:?} uses inconsistent protocols: it has {}, and {from} \
                 leads to {:?}, which has {other}; their service-defaults must agree",
                self.service.as_str(),
                self.protocol,
                service.as_str(),
            )),
        }
    }
}

fn named_or(name: &str, own: &ServiceName) -> ServiceName {
    if name.is_empty() { own.clone() } else { ServiceName::new(name) }
}

/// Adds to the way that has been taken, unless that makes a loop or too long a way.
fn enter<T: PartialEq + ToString>(way: &mut Vec<T>, next: T, kind: &str) -> Result<(), String> {
    let is_loop = way.contains(&next);
    way.push(next);
    let names = || Vec::from_iter(way.iter().map(T::to_string)).join(" -> ");
    match is_loop {
        true => {
            Err(format!("these {kind} entries make a circular reference: {}; change one", names()))
        }
        false if way.len() > MAX_DEPTH => {
            Err(format!("{MAX_DEPTH} {kind} entries may follow each other: {}", names()))
        }
        false => Ok(()),
    }
}
