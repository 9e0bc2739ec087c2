//! `/v1/agent/service` and `/v1/agent/health`: this agent's own services.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderValue, StatusCode};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout_at};
use tribune_model::{
    Check, Error, Result, Service, ServiceDefinition, ServiceName, Status, compile_filter,
};
use tribune_seam::ExistingChecks;

use super::agent::maintenance_reason;
use crate::exchange::Exchange;
use crate::response::{self, Handled};
use crate::views::LocalService;

const HASH_BYTES: usize = 8;

pub async fn list(x: Exchange) -> Handled {
    let filter = compile_filter::<Service>(x.params.text("filter"))?;
    let services = x.local().services();
    let by_id: BTreeMap<_, _> = (services.iter().filter(|service| filter.matches(service)))
        .map(|service| (&service.id, LocalService::new(service, &x.backend().datacenter)))
        .collect();
    x.json(&by_id)
}

/// Blocks while the service still has the `?hash` that the caller knows.
pub async fn get(x: Exchange) -> Handled {
    let deadline = Instant::now() + x.wait()?;
    let mut changes = x.local().service_changes();
    loop {
        let service = find(&x)?;
        let hash = content_hash(&service);
        if hash == x.params.text("hash")
            && let Ok(Ok(())) = timeout_at(deadline, changes.changed()).await
        {
            continue;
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

fn content_hash(service: &Service) -> String {
    let json = serde_json::to_vec(service).unwrap_or_default();
    hex::encode(&Sha256::digest(json)[..HASH_BYTES])
}

pub async fn register(mut x: Exchange) -> Handled {
    let replace = x.params.switch("replace-existing-checks")?;
    let existing = if replace { ExistingChecks::Replace } else { ExistingChecks::Keep };
    let spec = x.strict_json::<ServiceDefinition>().await?.resolve()?;
    x.local().register_service(spec, existing).await?;
    Ok(response::done())
}

pub async fn deregister(x: Exchange) -> Handled {
    x.local().deregister_service(x.name("service ID")?, &x.caller.token).await?;
    Ok(response::done())
}

pub async fn maintenance(x: Exchange) -> Handled {
    x.local()
        .set_maintenance(Some(x.name("service ID")?), maintenance_reason(&x)?, &x.caller.token)
        .await?;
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
    let service = x.local().service(id);
    let service = service.ok_or_else(|| Error::NotFound(format!("ServiceId {id} not found")))?;
    let health = health_of(&x, &service);
    report(&x, health.aggregated_status, &health)
}

pub async fn health_by_name(x: Exchange) -> Handled {
    let name = x.name("service name")?;
    let (key, services) = (ServiceName::new(name), x.local().services());
    let named = services.iter().filter(|service| service.key() == key);
    let all: Vec<_> = named.map(|service| health_of(&x, service)).collect();
    match all.iter().map(|health| health.aggregated_status).max() {
        Some(worst) => report(&x, worst, &all),
        None if wants_text(&x) => Err(Error::NotFound(format!("ServiceName {name} Not Found"))),
        None => Ok(response::with_status(x.json(&all)?, StatusCode::NOT_FOUND)),
    }
}

fn health_of<'a>(x: &'a Exchange, service: &'a Service) -> Health<'a> {
    let checks = x.local().checks_of(&service.id);
    let aggregated_status = if checks.iter().any(Check::is_maintenance) {
        Verdict::Maintenance
    } else {
        Verdict::Checked(Status::worst(checks.iter().map(|check| check.status)))
    };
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
