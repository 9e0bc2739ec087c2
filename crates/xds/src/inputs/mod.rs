//! All that is known of one proxy, and the resources that follow from it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use tribune_mesh::{Admission, ProxyPlan, Realm, Target};
use tribune_model::{
    CaRoots, ConfigEntry, Destination, EntryBody, ExposedPath, Intentions, Leaf, MeshSettings,
    Proxy, ProxyMode, Query, Service, ServiceName,
};
use tribune_seam::Shared;

use crate::resources::{Members, Resources};

/// Something to watch on a proxy's behalf.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    Defaults(Query),
    Intentions(ServiceName),
    Destinations(ServiceName),
    Roots,
    Leaf(ServiceName),
    Upstream(Target),
}

pub enum Update {
    Registration(Registration),
    /// With the query that they answer, which a new registration may have outdated.
    Defaults(Query, Vec<Arc<ConfigEntry>>),
    Intentions(Intentions),
    Destinations(Vec<Destination>),
    Roots(Arc<CaRoots>),
    Leaf(Arc<Leaf>),
    /// Its instances, or its prepared query's result.
    Upstream(Target, Arc<Shared>),
}

#[derive(PartialEq)]
pub struct Registration {
    service: Arc<Service>,
    proxy: Box<Proxy>,
    exposed_checks: Vec<ExposedPath>,
}

impl Registration {
    /// `None` if the service is no proxy.
    pub fn of(service: Arc<Service>, exposed_checks: Vec<ExposedPath>) -> Option<Self> {
        Some(Self { proxy: service.proxy.clone()?, service, exposed_checks })
    }

    pub fn destination(&self) -> ServiceName {
        ServiceName::new(&self.proxy.destination_service_name)
    }
}

pub struct Inputs {
    settings: MeshSettings,
    datacenter: String,
    own_addresses: Vec<IpAddr>,
    registration: Option<Registration>,
    /// The registration's destination.
    service: Option<ServiceName>,
    /// The registration's upstreams, and the `destinations`.
    targets: BTreeSet<Target>,
    defaults: Option<(Query, Vec<Arc<ConfigEntry>>)>,
    intentions: Option<Intentions>,
    /// Followed only while the proxy is transparent.
    destinations: Option<Vec<Destination>>,
    roots: Option<Arc<CaRoots>>,
    leaf: Option<Arc<Leaf>>,
    upstreams: BTreeMap<Target, Arc<Shared>>,
    is_outdated: bool,
    /// The last plan that could be made, and what came of it.
    current: Option<(ProxyPlan, Resources)>,
    fault: Option<String>,
}

pub struct Replanned {
    /// Why the registration gives no plan, unless that was the reason last time too.
    pub new_fault: Option<String>,
}

impl Inputs {
    pub fn new(settings: MeshSettings, datacenter: String, own_addresses: Vec<IpAddr>) -> Self {
        Self {
            settings,
            datacenter,
            own_addresses,
            registration: None,
            service: None,
            targets: BTreeSet::new(),
            defaults: None,
            intentions: None,
            destinations: None,
            roots: None,
            leaf: None,
            upstreams: BTreeMap::new(),
            is_outdated: false,
            current: None,
            fault: None,
        }
    }

    pub fn service(&self) -> Option<&ServiceName> {
        self.service.as_ref()
    }

    /// The service's name as it was registered.
    pub fn destination(&self) -> Option<&str> {
        self.registration.as_ref().map(|it| it.proxy.destination_service_name.as_str())
    }

    /// `None` until everything is known: a proxy that reconnects must not be given less than it has.
    pub fn resources(&self) -> Option<&Resources> {
        self.current.as_ref().map(|(_, resources)| resources)
    }

    /// What is changed here lasts until the next plan.
    pub fn resources_mut(&mut self) -> Option<&mut Resources> {
        self.current.as_mut().map(|(_, resources)| resources)
    }

    pub fn feeds(&self) -> HashSet<Feed> {
        let Some(registration) = &self.registration else { return HashSet::new() };
        let own = [
            Feed::Defaults(registration.proxy.defaults_query()),
            Feed::Intentions(registration.destination()),
            Feed::Leaf(registration.destination()),
            Feed::Roots,
        ];
        let destinations =
            self.is_transparent().then(|| Feed::Destinations(registration.destination()));
        self.followed().into_iter().map(Feed::Upstream).chain(own).chain(destinations).collect()
    }

    fn is_transparent(&self) -> bool {
        let (Some(Registration { proxy, .. }), Some((_, entries))) =
            (&self.registration, &self.defaults)
        else {
            return false;
        };
        self.as_it_runs(proxy, entries).mode == ProxyMode::Transparent
    }

    fn as_it_runs(&self, proxy: &Proxy, entries: &[Arc<ConfigEntry>]) -> Proxy {
        if self.settings.central_defaults { proxy.with_defaults(entries) } else { proxy.clone() }
    }

    fn followed(&self) -> BTreeSet<Target> {
        let in_use = self.current.iter().flat_map(|(plan, _)| &plan.outbound).map(|it| &it.target);
        self.targets.iter().chain(in_use).cloned().collect()
    }

    /// Instances and certificates take effect at once, and the rest at the next [`Self::replan`].
    pub fn apply(&mut self, update: Update) {
        self.is_outdated |= match update {
            Update::Registration(registration) => self.register(registration),
            Update::Defaults(query, entries) => changes(&mut self.defaults, (query, entries)),
            Update::Intentions(mut intentions) => {
                intentions.allows_others &= !self.settings.denies_by_default;
                changes(&mut self.intentions, intentions)
            }
            Update::Destinations(found) => changes(&mut self.destinations, found),
            Update::Roots(roots) => changes(&mut self.roots, roots),
            Update::Leaf(leaf) => {
                if let Some((plan, resources)) = &mut self.current {
                    resources.set_leaf(&plan.service, &leaf);
                }
                self.leaf.replace(leaf).is_none()
            }
            Update::Upstream(target, answer) => self.set_upstream(target, answer),
        };
    }

    fn register(&mut self, registration: Registration) -> bool {
        if self.registration.as_ref() == Some(&registration) {
            return false;
        }
        self.service = Some(registration.destination());
        self.registration = Some(registration);
        true
    }

    /// Returns whether it was the last thing that a plan waited for.
    fn set_upstream(&mut self, target: Target, answer: Arc<Shared>) -> bool {
        let Some(earlier) = self.upstreams.insert(target.clone(), answer.clone()) else {
            return self.knows_upstreams();
        };
        if let Some((plan, resources)) = &mut self.current
            && let Some(outbound) = plan.outbound.iter().find(|it| it.target == target)
        {
            let members = |answer| Members::of(answer, &target, &plan.realm);
            resources.set_members(plan, outbound, Some(&members(&earlier)), &members(&answer));
        }
        false
    }

    fn knows_upstreams(&self) -> bool {
        self.targets.iter().all(|target| self.upstreams.contains_key(target))
    }

    /// `None` if nothing that shapes the plan, or the feeds, has changed.
    pub fn replan(&mut self) -> Option<Replanned> {
        if !std::mem::take(&mut self.is_outdated) {
            return None;
        }
        self.choose_targets();
        let (plan, mut new_fault) = (self.plan(), None);
        if let Some(outcome) = &plan {
            let fault = outcome.as_ref().err().cloned();
            new_fault = fault.clone().filter(|_| fault != self.fault);
            self.fault = fault;
        }
        if let Some(plan) = plan.and_then(Result::ok).or_else(|| self.last_plan()) {
            self.current = self.build(&plan).map(|resources| (plan, resources));
        }
        let followed = self.followed();
        self.upstreams.retain(|target, _| followed.contains(target));
        Some(Replanned { new_fault })
    }

    fn choose_targets(&mut self) {
        if !self.is_transparent() {
            self.destinations = None;
        }
        let listed = self.registration.iter().flat_map(|it| &it.proxy.upstreams);
        let dialed = self.destinations.iter().flatten().map(|it| &it.upstream);
        self.targets = listed.chain(dialed).map(Target::of).collect();
    }

    /// `None` while something is yet to be learnt.
    fn plan(&self) -> Option<Result<ProxyPlan, String>> {
        let Registration { service, proxy, exposed_checks } = self.registration.as_ref()?;
        let (_, entries) = self.defaults.as_ref().filter(|it| it.0 == proxy.defaults_query())?;
        let (intentions, roots) = (self.intentions.as_ref()?, self.roots.as_ref()?);
        if !self.knows_upstreams() {
            return None;
        }
        let proxy = Box::new(self.as_it_runs(proxy, entries));
        let destinations = match proxy.mode {
            ProxyMode::Transparent => self.destinations.as_deref()?,
            ProxyMode::Direct | ProxyMode::Unset => &[],
        };
        let mesh = entries.iter().find_map(|entry| match &entry.body {
            EntryBody::Mesh(mesh) => Some(mesh.clone()),
            _ => None,
        });
        let realm =
            Realm { trust_domain: roots.trust_domain.clone(), datacenter: self.datacenter.clone() };
        let service = Service { proxy: Some(proxy), ..Service::clone(service) };
        let plan =
            ProxyPlan::new(realm, &service, intentions, mesh.unwrap_or_default(), destinations);
        Some(plan.map(|mut plan| {
            let from_check =
                |path: &ExposedPath| ExposedPath { parsed_from_check: true, ..path.clone() };
            plan.exposed.extend(exposed_checks.iter().map(from_check));
            plan
        }))
    }

    /// Intentions and roots must reach a proxy whatever is wrong with its registration.
    fn last_plan(&self) -> Option<ProxyPlan> {
        let mut plan = self.current.as_ref()?.0.clone();
        plan.inbound.admission = Admission::of(self.intentions.as_ref()?);
        Some(plan)
    }

    fn build(&self, plan: &ProxyPlan) -> Option<Resources> {
        let mut resources = Resources::of(plan, self.roots.as_ref()?, &self.own_addresses);
        resources.set_leaf(&plan.service, self.leaf.as_ref()?);
        for outbound in &plan.outbound {
            let target = &outbound.target;
            let members = Members::of(self.upstreams.get(target)?, target, &plan.realm);
            resources.set_members(plan, outbound, None, &members);
        }
        Some(resources)
    }
}

fn changes<T: PartialEq>(known: &mut Option<T>, value: T) -> bool {
    let is_new = known.as_ref() != Some(&value);
    *known = Some(value);
    is_new
}

#[cfg(test)]
mod tests;
