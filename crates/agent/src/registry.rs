//! Which services and checks this agent should have, and the rules for changing that.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};
use tribune_model::{
    CheckKind, CheckSpec, Error, NODE_MAINTENANCE_CHECK, Result, SERVICE_MAINTENANCE_PREFIX,
    Secret, Service, ServiceSpec, Status, sidecar_id,
};
use tribune_seam::ExistingChecks;

use crate::ProxyPorts;
use crate::proxies::Exposure;

/// What came over the API is kept on disk. What came from the config is read from there again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Config,
    Api,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry<T> {
    pub value: Arc<T>,
    pub source: Source,
    /// The token that registered it, if one did.
    pub token: Option<Secret>,
}

/// A service or check that is gone from here, and may still be in the catalog. The agent's own token
/// may be unable to see it there, or to remove it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Removal {
    pub service_id: String,
    /// Empty for the service itself.
    pub check_id: String,
    pub removed_by: Option<Secret>,
    pub registered_by: Option<Secret>,
}

impl Removal {
    pub fn key(&self) -> (String, String) {
        (self.service_id.clone(), self.check_id.clone())
    }
}

/// Cheap to clone, so an edit works on a copy that is adopted only once it is on disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry {
    pub services: OrdMap<String, Entry<Service>>,
    pub checks: OrdMap<String, Entry<CheckSpec>>,
    /// Service ID and check ID. The node's own checks are under the empty service ID.
    attached: OrdSet<(String, String)>,
    /// By [`Removal::key`], until the catalog has confirmed them.
    pub removals: OrdMap<(String, String), Arc<Removal>>,
    /// The IDs of services that came as another's `sidecar_service`, and go with it.
    pub sidecars: OrdSet<String>,
    /// The IDs of proxies with `expose.checks`.
    pub exposing: OrdSet<String>,
    /// By check ID.
    pub exposed: OrdMap<String, Exposure>,
}

impl Registry {
    pub fn removals_of<'a>(
        &'a self,
        service_id: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Removal>> {
        let from_service = self.removals.range((service_id.to_owned(), String::new())..);
        from_service.map(|(_, removal)| removal).take_while(move |it| it.service_id == service_id)
    }

    pub fn checks_of<'a>(
        &'a self,
        service_id: &'a str,
    ) -> impl Iterator<Item = &'a Entry<CheckSpec>> {
        let from_service = self.attached.range((service_id.to_owned(), String::new())..);
        let ids = from_service.take_while(move |(service, _)| service == service_id);
        ids.filter_map(|(_, id)| self.checks.get(id))
    }
}

/// A registry being changed, and the IDs that differ from the one it started as.
#[derive(Debug, Default)]
pub(crate) struct Edit {
    pub registry: Registry,
    pub services: BTreeSet<String>,
    pub checks: BTreeSet<String>,
    /// The token of whoever asked for the change.
    pub caller: Option<Secret>,
    /// Removals that no longer need to be kept.
    pub settled: Vec<Arc<Removal>>,
}

impl Edit {
    pub fn of(registry: Registry) -> Self {
        Self { registry, ..Self::default() }
    }

    pub fn register_service(
        &mut self,
        spec: ServiceSpec,
        source: Source,
        existing: ExistingChecks,
    ) {
        if existing == ExistingChecks::Replace {
            let mentioned: BTreeSet<_> = spec.checks.iter().map(|check| &check.id).collect();
            // Maintenance is the operator's word, and a deploy must not take it back.
            self.remove_checks_of(&spec.service.id, |check| {
                !mentioned.contains(&check.id) && check.kind != CheckKind::Maintenance
            });
        }
        self.caller.clone_from(&spec.token);
        checks_with_tokens(&spec).for_each(|check| self.put_check(check, source));
        self.put_service(spec.service, spec.token, source);
    }

    pub fn deregister_service(&mut self, id: &str) -> Result<()> {
        self.registry.services.get(id).ok_or_else(|| Error::unknown_service(id))?;
        self.remove_service(id);
        if self.registry.sidecars.contains(&sidecar_id(id)) {
            self.remove_service(&sidecar_id(id));
        }
        Ok(())
    }

    pub fn register_check(&mut self, check: CheckSpec, source: Source) -> Result<()> {
        if !self.has_service_of(&check) {
            return Err(Error::no_service_for_check(&check.service_id));
        }
        self.put_check(check, source);
        Ok(())
    }

    pub fn deregister_check(&mut self, id: &str) -> Result<()> {
        if self.remove_check(id) { Ok(()) } else { Err(Error::unknown_check(id)) }
    }

    pub fn set_maintenance(
        &mut self,
        service_id: Option<&str>,
        reason: Option<String>,
    ) -> Result<()> {
        if let Some(id) = service_id {
            self.registry.services.get(id).ok_or_else(|| Error::unknown_service(id))?;
        }
        let check = maintenance_check(service_id, reason.as_deref().unwrap_or_default());
        if reason.is_none() {
            self.remove_check(&check.id);
        } else if !self.registry.checks.contains_key(&check.id) {
            self.put_check(CheckSpec { token: self.caller.clone(), ..check }, Source::Api);
        }
        Ok(())
    }

    /// Makes the config's part of the registry exactly this. It wins over the API's on a clash.
    pub fn configure(
        &mut self,
        services: Vec<ServiceSpec>,
        mut checks: Vec<CheckSpec>,
        ports: &ProxyPorts,
    ) -> Result<()> {
        let before = self.registry.clone();
        let mut service_ids = BTreeSet::new();
        for spec in self.with_sidecars(services, ports)? {
            service_ids.insert(spec.service.id.clone());
            checks.extend(checks_with_tokens(&spec));
            self.put_service(spec.service, spec.token, Source::Config);
        }
        let check_ids: BTreeSet<_> = checks.iter().map(|check| check.id.clone()).collect();
        checks.into_iter().for_each(|check| self.put_check(check, Source::Config));
        for id in no_longer_configured(&before.services, &service_ids) {
            self.remove_service(id);
        }
        for id in no_longer_configured(&before.checks, &check_ids) {
            self.remove_check(id);
        }
        for Entry { value: check, .. } in self.registry.checks.clone().values() {
            if !self.has_service_of(check) {
                let (id, service) = (&check.id, &check.service_id);
                tracing::warn!(check = id, service, "dropping a check: no service has that ID");
                self.remove_check(id);
            }
        }
        Ok(())
    }

    /// Notes what has gone since `before`. Where no token is involved, a comparison with the catalog
    /// finds the same, and nothing need be kept.
    pub fn record_removals(&mut self, before: &Registry, acls: bool) {
        let Registry { services, checks, removals, .. } = &mut self.registry;
        let services = (self.services.iter().filter(|id| !services.contains_key(*id)))
            .filter_map(|id| Some((id.as_str(), "", &before.services.get(id)?.token)));
        let checks = (self.checks.iter().filter(|id| !checks.contains_key(*id)))
            .filter_map(|id| before.checks.get(id))
            .map(|old| (old.value.service_id.as_str(), old.value.id.as_str(), &old.token));
        for (service_id, check_id, token) in services.chain(checks) {
            if acls || token.is_some() || self.caller.is_some() {
                let removal = Removal {
                    service_id: service_id.into(),
                    check_id: check_id.into(),
                    removed_by: self.caller.clone(),
                    registered_by: token.clone(),
                };
                removals.insert(removal.key(), Arc::new(removal));
            }
        }
    }

    /// Leaves a later removal of the same thing alone.
    pub fn settle(&mut self, removal: Arc<Removal>) {
        let (removals, key) = (&mut self.registry.removals, removal.key());
        if removals.get(&key).is_some_and(|kept| Arc::ptr_eq(kept, &removal)) {
            self.settled.extend(removals.remove(&key));
        }
    }

    pub fn put_service(&mut self, service: Service, token: Option<Secret>, source: Source) {
        let id = service.id.clone();
        self.registry.exposing.remove(&id);
        if service.proxy.as_ref().is_some_and(|proxy| proxy.expose.checks) {
            self.registry.exposing.insert(id.clone());
        }
        if put(&mut self.registry.services, &id, service, token, source) {
            self.services.insert(id);
        }
    }

    /// Does not ask whether the check's service exists.
    pub fn put_check(&mut self, check: CheckSpec, source: Source) {
        let (service_id, id) = (check.service_id.clone(), check.id.clone());
        if self.registry.checks.get(&id).is_some_and(|old| old.value.service_id != service_id) {
            self.remove_check(&id);
        }
        let token = check.token.clone();
        if put(&mut self.registry.checks, &id, check, token, source) {
            self.registry.attached.insert((service_id, id.clone()));
            self.checks.insert(id);
        }
    }

    fn has_service_of(&self, check: &CheckSpec) -> bool {
        check.service_id.is_empty() || self.registry.services.contains_key(&check.service_id)
    }

    fn remove_service(&mut self, id: &str) {
        self.remove_checks_of(id, |_| true);
        self.registry.services.remove(id);
        self.registry.sidecars.remove(id);
        self.registry.exposing.remove(id);
        self.services.insert(id.into());
    }

    fn remove_checks_of(&mut self, service_id: &str, doomed: impl Fn(&CheckSpec) -> bool) {
        let before = self.registry.clone();
        for check in before.checks_of(service_id).filter(|check| doomed(&check.value)) {
            self.remove_check(&check.value.id);
        }
    }

    fn remove_check(&mut self, id: &str) -> bool {
        let Some(old) = self.registry.checks.remove(id) else { return false };
        self.registry.attached.remove(&(old.value.service_id.clone(), id.to_owned()));
        self.checks.insert(id.into());
        true
    }
}

fn checks_with_tokens(spec: &ServiceSpec) -> impl Iterator<Item = CheckSpec> {
    let token = |check: &CheckSpec| check.token.clone().or_else(|| spec.token.clone());
    spec.checks.iter().map(move |check| CheckSpec { token: token(check), ..check.clone() })
}

/// Whether anything changed. An equal value keeps its `Arc`, by which its runner knows it.
fn put<T>(
    entries: &mut OrdMap<String, Entry<T>>,
    id: &str,
    value: T,
    token: Option<Secret>,
    source: Source,
) -> bool
where
    T: Clone + PartialEq,
{
    let same = entries.get(id).filter(|old| *old.value == value);
    if same.is_some_and(|old| old.source == source && old.token == token) {
        return false;
    }
    let value = same.map_or_else(|| Arc::new(value), |old| old.value.clone());
    entries.insert(id.into(), Entry { value, source, token });
    true
}

fn no_longer_configured<'a, T: Clone>(
    entries: &'a OrdMap<String, Entry<T>>,
    configured: &'a BTreeSet<String>,
) -> impl Iterator<Item = &'a String> {
    let from_config = entries.iter().filter(|(_, entry)| entry.source == Source::Config);
    from_config.map(|(id, _)| id).filter(|id| !configured.contains(*id))
}

fn maintenance_check(service_id: Option<&str>, reason: &str) -> CheckSpec {
    let (id, name, subject) = match service_id {
        Some(id) => {
            (format!("{SERVICE_MAINTENANCE_PREFIX}{id}"), "Service Maintenance Mode", "service")
        }
        None => (NODE_MAINTENANCE_CHECK.into(), "Node Maintenance Mode", "node"),
    };
    // Consul's words, since dashboards and scripts show or match them.
    let unexplained = format!(
        "Maintenance mode is enabled for this {subject}, but no reason was provided. This is a \
         default message."
    );
    CheckSpec {
        id,
        name: name.into(),
        notes: if reason.is_empty() { unexplained } else { reason.into() },
        service_id: service_id.unwrap_or_default().into(),
        initial_status: Status::Critical,
        kind: CheckKind::Maintenance,
        deregister_after: None,
        output_max_size: None,
        token: None,
    }
}
