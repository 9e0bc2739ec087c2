//! `/v1/agent/service` and `/v1/agent/health`: this agent's own services.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderValue, StatusCode};
use serde::Serialize;
use tokio::time::Instant;
use tribune_model::{
    Access, Check, Error, Resource, Result, Service, ServiceDefinition, ServiceName, Status,
    compile_filter,
};
use tribune_seam::ExistingChecks;

use super::agent::maintenance_reason;
use super::checks::warn_of_shell;
use super::content_hash;
use super::mesh::defaults::{as_it_runs, outdated};
use super::ownership::{admit_service, may_change_service, owner_of};
use crate::exchange::Exchange;
use crate::response::{self, Handled};
use crate::rights::Sieve;
use crate::views::LocalService;

pub async fn list(x: Exchange) -> Handled {
    let filter = compile_filter::<Service>(x.params.text("filter"))?;
    let rights = x.rights().await?;
    let (sieve, services) = (rights.sieve(), x.local().services());
    let by_id: BTreeMap<_, _> = (services.iter())
        .filter(|service| sieve.shows(Resource::Service, &service.name) && filter.matches(service))
        .map(|service| (&service.id, LocalService::new(service, &x.backend().datacenter)))
        .collect();
    Ok(sieve.label(x.json(&by_id)?))
}

/// Blocks while the service still has the `?hash` that the caller knows.
pub async fn get(x: Exchange) -> Handled {
    let deadline = Instant::now() + x.wait()?;
    let mut changes = x.local().service_changes();
    let mut rights = x.rights().await?;
    loop {
        let service = find(&x)?;
        rights.require(Resource::Service, Access::Read, &service.name)?;
        let (service, defaults) = as_it_runs(&x, service).await?;
        let hash = content_hash::of(&service);
        if hash == x.params.text("hash") {
            let has_changed = tokio::select! {
                changed = rights.outwait(&mut changes, deadline) => changed?,
                () = outdated(&x, defaults) => true,
            };
            if has_changed {
                continue;
            }
        }
        let mut shown = LocalService::new(&service, &x.backend().datacenter);
        shown.content_hash = Some(&hash);
        let mut response = x.json(&shown)?;
        let header = HeaderValue::try_from(hash).map(|hash| (response::CONTENT_HASH, hash));
        response.headers_mut().extend(header);
        return Ok(response);
    }
}

fn find(x: &Exchange) -> Result<Arc<Service>> {
    let id = x.name("service ID")?;
    x.local().service(id).ok_or_else(|| {
        Error::NotFound(format!("unknown service ID: {id}; pass its ID, not its name"))
    })
}

pub async fn register(mut x: Exchange) -> Handled {
    let replace = x.params.switch("replace-existing-checks")?;
    let existing = if replace { ExistingChecks::Replace } else { ExistingChecks::Keep };
    let definition: ServiceDefinition = x.strict_json().await?;
    definition.all_checks().for_each(|check| warn_of_shell(&x, check));
    let mut spec = definition.resolve()?;
    spec.require_runnable(&x.backend().datacenter)?;
    admit_service(&mut x, &mut spec).await?;
    if let Some(sidecar) = &mut spec.sidecar {
        admit_service(&mut x, sidecar).await?;
    }
    x.local().register_service(spec, existing).await?;
    Ok(response::done())
}

pub async fn deregister(x: Exchange) -> Handled {
    let id = x.name("service ID")?;
    may_change_service(&x, id).await?;
    x.local().deregister_service(id, &x.caller.token).await?;
    Ok(response::done())
}

pub async fn maintenance(x: Exchange) -> Handled {
    let (id, reason) = (x.name("service ID")?, maintenance_reason(&x)?);
    may_change_service(&x, id).await?;
    x.local().set_maintenance(Some(id), reason, &x.caller.token).await?;
    Ok(response::done())
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Health<'a> {
    aggregated_status: Verdict,
    service: LocalService<'a>,
    checks: Vec<Check>,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
enum Verdict {
    Checked(Status),
    Maintenance,
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Checked(status) => status.as_str(),
            Verdict::Maintenance => "maintenance",
        }
    }
}

pub async fn health_by_id(x: Exchange) -> Handled {
    let id = x.name("service ID")?;
    let rights = x.rights().await?;
    let service = x.local().service(id);
    let service = service.ok_or_else(|| Error::NotFound(format!("ServiceId {id} not found")))?;
    rights.require(Resource::Service, Access::Read, &service.name)?;
    let sieve = rights.sieve();
    let health = health_of(&x, &service, &sieve);
    Ok(sieve.label(report(&x, health.aggregated_status, &health)?))
}

pub async fn health_by_name(x: Exchange) -> Handled {
    let name = x.name("service name")?;
    let rights = x.rights().await?;
    rights.require(Resource::Service, Access::Read, name)?;
    let sieve = rights.sieve();
    let (key, services) = (ServiceName::new(name), x.local().services());
    let named = services.iter().filter(|service| service.key() == key);
    let all: Vec<_> = named.map(|service| health_of(&x, service, &sieve)).collect();
    match all.iter().map(|health| health.aggregated_status).max() {
        Some(worst) => Ok(sieve.label(report(&x, worst, &all)?)),
        None if wants_text(&x) => Err(Error::NotFound(format!("ServiceName {name} Not Found"))),
        None => Ok(response::with_status(x.json(&all)?, StatusCode::NOT_FOUND)),
    }
}

/// The node's checks count for every caller, though not every caller may see them.
fn health_of<'a>(x: &'a Exchange, service: &'a Service, sieve: &Sieve) -> Health<'a> {
    let mut checks = x.local().checks_of(&service.id);
    let aggregated_status = if checks.iter().any(Check::is_maintenance) {
        Verdict::Maintenance
    } else {
        Verdict::Checked(Status::worst(checks.iter().map(|check| check.status)))
    };
    checks.retain(|check| {
        let (resource, name) = owner_of(check);
        sieve.shows(resource, name)
    });
    Health {
        aggregated_status,
        service: LocalService::new(service, &x.backend().datacenter),
        checks,
    }
}

/// The status code carries the health, for load balancers that read nothing else.
fn report(x: &Exchange, verdict: Verdict, details: &impl Serialize) -> Handled {
    let status = match verdict {
        Verdict::Checked(Status::Passing) => StatusCode::OK,
        Verdict::Checked(Status::Warning) => StatusCode::TOO_MANY_REQUESTS,
        Verdict::Checked(Status::Critical) | Verdict::Maintenance => {
            StatusCode::SERVICE_UNAVAILABLE
        }
    };
    let word = <&str>::from(verdict);
    let mut response = match wants_text(x) {
        true => response::text(status, word),
        false => response::with_status(x.json(details)?, status),
    };
    response.headers_mut().insert(response::REASON, HeaderValue::from_static(word));
    Ok(response)
}

fn wants_text(x: &Exchange) -> bool {
    match x.params.given("format") {
        Some(format) => format == "text",
        None => x.header("accept").starts_with("text/plain"),
    }
}
