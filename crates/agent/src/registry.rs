//! Which services and checks this agent should have, and the rules for changing that.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use tribune_model::{
    CheckKind, CheckSpec, Error, NODE_MAINTENANCE_CHECK, Result, SERVICE_MAINTENANCE_PREFIX,
    Service, ServiceSpec, Status,
};
use tribune_seam::ExistingChecks;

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
}

/// Cheap to clone, so an edit works on a copy that is adopted only once it is on disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry {
    pub services: OrdMap<String, Entry<Service>>,
    pub checks: OrdMap<String, Entry<CheckSpec>>,
    /// Service ID and check ID. The node's own checks are under the empty service ID.
    attached: OrdSet<(String, String)>,
}

impl Registry {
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
        self.put_service(spec.service, source);
        spec.checks.into_iter().for_each(|check| self.put_check(check, source));
    }

    pub fn deregister_service(&mut self, id: &str) -> Result<()> {
        self.registry.services.get(id).ok_or_else(|| unknown_service(id))?;
        self.remove_service(id);
        Ok(())
    }

    pub fn register_check(&mut self, check: CheckSpec, source: Source) -> Result<()> {
        if !self.has_service_of(&check) {
            return Err(Error::Rejected(format!(
                "ServiceID {:?} does not exist: register the service first, and give its ID, not \
                 its name",
                check.service_id
            )));
        }
        self.put_check(check, source);
        Ok(())
    }

    pub fn deregister_check(&mut self, id: &str) -> Result<()> {
        if self.remove_check(id) { Ok(()) } else { Err(unknown_check(id)) }
    }

    pub fn set_maintenance(
        &mut self,
        service_id: Option<&str>,
        reason: Option<String>,
    ) -> Result<()> {
        if let Some(id) = service_id {
            self.registry.services.get(id).ok_or_else(|| unknown_service(id))?;
        }
        let check = maintenance_check(service_id, reason.as_deref().unwrap_or_default());
        if reason.is_none() {
            self.remove_check(&check.id);
        } else if !self.registry.checks.contains_key(&check.id) {
            self.put_check(check, Source::Api);
        }
        Ok(())
    }

    /// Makes the config's part of the registry exactly this. It wins over the API's on a clash.
    pub fn configure(&mut self, services: Vec<ServiceSpec>, mut checks: Vec<CheckSpec>) {
        let before = self.registry.clone();
        let mut service_ids = BTreeSet::new();
        for ServiceSpec { service, checks: own, .. } in services {
            service_ids.insert(service.id.clone());
            self.put_service(service, Source::Config);
            checks.extend(own);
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
    }

    pub fn put_service(&mut self, service: Service, source: Source) {
        let id = service.id.clone();
        if put(&mut self.registry.services, &id, service, source) {
            self.services.insert(id);
        }
    }

    /// Does not ask whether the check's service exists.
    pub fn put_check(&mut self, check: CheckSpec, source: Source) {
        let (service_id, id) = (check.service_id.clone(), check.id.clone());
        if self.registry.checks.get(&id).is_some_and(|old| old.value.service_id != service_id) {
            self.remove_check(&id);
        }
        if put(&mut self.registry.checks, &id, check, source) {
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

/// Whether anything changed. An equal value keeps its `Arc`, by which its runner knows it.
fn put<T>(entries: &mut OrdMap<String, Entry<T>>, id: &str, value: T, source: Source) -> bool
where
    T: Clone + PartialEq,
{
    let same = entries.get(id).filter(|old| *old.value == value);
    if same.is_some_and(|old| old.source == source) {
        return false;
    }
    let value = same.map_or_else(|| Arc::new(value), |old| old.value.clone());
    entries.insert(id.into(), Entry { value, source });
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

fn unknown_service(id: &str) -> Error {
    Error::NotFound(format!(
        "Unknown service ID {id:?}. Ensure that the service ID is passed, not the service name."
    ))
}

pub(crate) fn unknown_check(id: &str) -> Error {
    Error::NotFound(format!(
        "Unknown check ID {id:?}. Ensure that the check ID is passed, not the check name."
    ))
}
