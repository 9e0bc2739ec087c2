//! From a registration, and the answers that it leads to, to a plan.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use tribune_mesh::{
    Admission, GatewayPlan, INGRESS_WILDCARD, ProxyPlan, Realm, Setting, is_certifiable,
};
use tribune_model::{
    Access, AccessLogs, EntryBody, EntryKind, ExposedPath, GatewayService, IngressGateway,
    Intentions, MeshQuery, MeshSettings, Principal, ProxyMode, Resource, Service, ServiceName,
    Subject, TerminatingGateway, WILDCARD,
};
use tribune_routing::{Entries, EntrySet};

use super::known::{Asker, all};

/// What an agent's configuration says of every proxy that it serves.
#[derive(Clone)]
pub struct Surroundings {
    pub settings: MeshSettings,
    pub datacenter: String,
    /// Of its DNS, without the last dot.
    pub domains: Vec<String>,
    /// Where its health checks come from, besides loopback.
    pub own_addresses: Vec<IpAddr>,
}

#[derive(PartialEq)]
pub struct Registration {
    pub service: Arc<Service>,
    exposed_checks: Vec<ExposedPath>,
}

#[derive(Clone)]
pub enum Plan {
    Sidecar(Box<ProxyPlan>),
    /// With the subjects of the certificates that it shows.
    Gateway(Box<GatewayPlan>, Vec<Subject>),
}

/// Why there is no plan.
pub enum Halt {
    /// Something is yet to be learnt.
    Waiting,
    /// It says what to change.
    Fault(String),
}

pub struct Planner<'a> {
    pub asker: Asker<'a>,
    pub surroundings: &'a Surroundings,
    /// `None` if ACLs are off.
    pub principal: Option<&'a Principal>,
}

impl Registration {
    /// `None` if the service is neither a sidecar nor a gateway.
    pub fn of(service: Arc<Service>, exposed_checks: Vec<ExposedPath>) -> Option<Self> {
        service.as_proxy().is_some().then_some(Self { service, exposed_checks })
    }
}

impl Plan {
    pub fn without(mut self, unusable: Option<&AccessLogs>) -> Self {
        let setting = match &mut self {
            Self::Sidecar(plan) => &mut plan.setting,
            Self::Gateway(plan, _) => &mut plan.setting,
        };
        if unusable == Some(&setting.access_logs) {
            setting.access_logs = AccessLogs::default();
            setting
                .caveats
                .insert("it runs without its AccessLogs, which Envoy has rejected".into());
        }
        self
    }

    pub fn setting(&self) -> &Setting {
        match self {
            Self::Sidecar(plan) => &plan.setting,
            Self::Gateway(plan, _) => &plan.setting,
        }
    }

    pub fn subjects(&self) -> Vec<Subject> {
        match self {
            Self::Sidecar(plan) => vec![Subject::Service(plan.setting.service.clone())],
            Self::Gateway(_, subjects) => subjects.clone(),
        }
    }
}

impl From<String> for Halt {
    fn from(fault: String) -> Self {
        Self::Fault(fault)
    }
}

pub fn known<T>(answer: Option<T>) -> Result<T, Halt> {
    answer.ok_or(Halt::Waiting)
}

impl Planner<'_> {
    pub fn plan(&mut self, registration: &Registration) -> Result<Plan, Halt> {
        let (service, roots) = (&registration.service, self.asker.roots());
        let mut proxy = service.as_proxy().unwrap_or_default().into_owned();
        let defaults = known(self.asker.entries(MeshQuery::Defaults(proxy.services())))?;
        if self.surroundings.settings.central_defaults {
            proxy = proxy.with_defaults(defaults);
        }
        let datacenter = self.surroundings.datacenter.clone();
        let realm = Realm { trust_domain: known(roots)?.trust_domain.clone(), datacenter };
        let (mesh, mode) = (EntrySet::from_iter(defaults.iter().cloned()).mesh(), proxy.mode);
        let service = Service { proxy: Some(Box::new(proxy)), ..Service::clone(service) };
        if let Some(kind) = service.kind.gateway_entry() {
            return self.gateway(GatewayPlan::new(realm, &service, mesh)?, kind);
        }

        let name = ServiceName::new(service.identity());
        let intentions = self.intentions(&name);
        let destinations = match mode {
            ProxyMode::Transparent => known(self.asker.destinations(&name))?.as_slice(),
            ProxyMode::Direct | ProxyMode::Unset => &[],
        };
        let mut plan = ProxyPlan::new(realm, &service, &known(intentions)?, mesh, destinations)?;
        let from_check =
            |path: &ExposedPath| ExposedPath { parsed_from_check: true, ..path.clone() };
        plan.exposed.extend(registration.exposed_checks.iter().map(from_check));
        plan.route(&self.chains(plan.services())?)?;
        Ok(Plan::Sidecar(Box::new(plan)))
    }

    /// Intentions must reach a proxy whatever keeps it from a new plan.
    pub fn with_new_intentions(&mut self, mut plan: Plan) -> Result<Plan, Halt> {
        let admissions = match &mut plan {
            Plan::Sidecar(plan) => vec![(&plan.setting.service, &mut plan.inbound.admission)],
            Plan::Gateway(plan, _) => {
                plan.exits.iter_mut().flatten().map(|it| (&it.service, &mut it.admission)).collect()
            }
        };
        let renew = |(service, admission): (&ServiceName, &mut Admission)| {
            self.intentions(service).map(|found| *admission = Admission::of(&found))
        };
        known(all(admissions.into_iter().map(renew))).map(|_| plan)
    }

    fn intentions(&mut self, service: &ServiceName) -> Option<Intentions> {
        let mut intentions = self.asker.intentions(service)?.clone();
        intentions.allows_others &= !self.surroundings.settings.denies_by_default;
        Some(intentions)
    }

    fn chains(&mut self, services: BTreeSet<ServiceName>) -> Result<EntrySet, Halt> {
        if services.is_empty() {
            return Ok(EntrySet::default());
        }
        Ok(known(self.asker.entries(MeshQuery::Chains(services)))?.iter().cloned().collect())
    }

    fn gateway(&mut self, mut plan: GatewayPlan, kind: EntryKind) -> Result<Plan, Halt> {
        let name = plan.setting.service.clone();
        let own = known(self.asker.entries(MeshQuery::Gateway(kind, name.clone())))?;
        let mut services: BTreeSet<_> = own.iter().flat_map(|entry| entry.services()).collect();
        let mut behind = Vec::new();
        if services.remove(&ServiceName::new(WILDCARD)) {
            let rows = known(self.asker.behind(&name))?.iter();
            behind.extend(
                rows.filter(|it| it.from_wildcard && it.gateway_kind.gateway_entry() == Some(kind))
                    .cloned(),
            );
            services.extend(
                behind.iter().map(|row: &GatewayService| ServiceName::new(&row.service.name)),
            );
        }
        let (entries, own) =
            (self.chains(services.clone())?, EntrySet::from_iter(own.iter().cloned()));
        let subjects = match own.get(kind, &name).map(|entry| &entry.body) {
            Some(EntryBody::IngressGateway(gateway)) => {
                plan.add_ingress(gateway, &behind, &entries)?;
                vec![self.ingress_subject(name, gateway)]
            }
            Some(EntryBody::ApiGateway(gateway)) => {
                plan.add_api(gateway, &own, &entries)?;
                vec![Subject::Service(name)]
            }
            Some(EntryBody::TerminatingGateway(gateway)) => {
                self.add_exits(&mut plan, gateway, services, &entries)?
            }
            _ => {
                plan.setting.caveats.insert(format!(
                    "it carries nothing until the {kind} entry \"{name}\" is written"
                ));
                Vec::new()
            }
        };
        Ok(Plan::Gateway(Box::new(plan), subjects))
    }

    fn ingress_subject(&self, service: ServiceName, gateway: &IngressGateway) -> Subject {
        if !gateway.listeners.iter().any(|listener| gateway.tls_of(listener).enabled) {
            return Subject::Service(service);
        }
        let Surroundings { datacenter, domains, .. } = self.surroundings;
        let in_dns = domains.iter().flat_map(|it| [it.clone(), format!("{datacenter}.{it}")]);
        let hosts =
            in_dns.map(|it| format!("{INGRESS_WILDCARD}{it}")).chain(gateway.hosts()).collect();
        Subject::Ingress { service, hosts }
    }

    fn add_exits(
        &mut self,
        plan: &mut GatewayPlan,
        gateway: &TerminatingGateway,
        services: BTreeSet<ServiceName>,
        entries: &impl Entries,
    ) -> Result<Vec<Subject>, Halt> {
        let (services, unfit): (Vec<_>, Vec<_>) =
            services.into_iter().partition(|it| is_certifiable(it.as_str()));
        plan.setting.caveats.extend(unfit.iter().map(|name| {
            format!(
                "it leaves out {:.80?}, which no certificate can name: rename that",
                name.as_str()
            )
        }));
        let needs = [(Resource::Service, Access::Write), (Resource::Intention, Access::Read)];
        let (allowed, denied): (Vec<_>, Vec<_>) = services.into_iter().partition(|name| {
            self.principal.is_none_or(|it| {
                needs.iter().all(|need| it.authorizer.allows(need.0, need.1, name.as_str()))
            })
        });
        plan.setting.caveats.extend(denied.iter().map(|name| {
            format!("it leaves out {name}, whose certificate it must show: give its token service:write on \"{name}\"")
        }));
        let intentions = known(all(allowed.iter().map(|service| self.intentions(service))))?;
        for (service, intentions) in allowed.iter().zip(intentions) {
            gateway
                .link(service)
                .into_iter()
                .for_each(|link| plan.add_exit(service, link, &intentions, entries));
        }
        plan.drop_ambiguous_exits();
        Ok(allowed.into_iter().map(Subject::Service).collect())
    }
}
