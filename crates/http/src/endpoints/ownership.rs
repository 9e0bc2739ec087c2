//! Who may see and change this agent's services and checks.
//!
//! A check is its service's, or else the node's. Replacing something takes the right to write it.
//! What does not exist is refused here, and not left to the agent, since it might exist by then.

use tribune_model::Access::{Read, Write};
use tribune_model::{
    Check, CheckKind, CheckSpec, Error, NODE_MAINTENANCE_CHECK, Resource, Result,
    SERVICE_MAINTENANCE_PREFIX, Secret, Service, ServiceSpec,
};
use tribune_seam::Token;

use crate::exchange::Exchange;
use crate::rights::Rights;

pub fn owner_of(check: &Check) -> (Resource, &str) {
    match check.service_id.as_str() {
        "" => (Resource::Node, &check.node),
        _ => (Resource::Service, &check.service_name),
    }
}

pub async fn may_change_service(x: &Exchange, id: &str) -> Result<()> {
    let Some(principal) = x.rights().await?.principal else { return Ok(()) };
    let service = x.local().service(id).ok_or_else(|| Error::unknown_service(id))?;
    names_of(&service).try_for_each(|name| principal.require(Resource::Service, Write, name))
}

/// A proxy is its destination's as much as its own.
fn names_of(service: &Service) -> impl Iterator<Item = &str> {
    [service.name.as_str()].into_iter().chain(service.mesh_name())
}

pub async fn may_change_check(x: &Exchange, id: &str) -> Result<()> {
    let Some(principal) = x.rights().await?.principal else { return Ok(()) };
    let check = x.local().check(id).ok_or_else(|| Error::unknown_check(id))?;
    let (resource, name) = owner_of(&check);
    principal.require(resource, Write, name)
}

/// Checks the registration, and gives it the token with which it will be kept in the catalog.
pub async fn admit_service(x: &mut Exchange, spec: &mut ServiceSpec) -> Result<()> {
    x.audit_subject("service", &spec.service.id);
    let registrars = registrars(x, &mut spec.token).await?;
    for rights in registrars.iter().filter(|rights| rights.principal.is_some()) {
        let replaced = x.local().service(&spec.service.id);
        for name in [&spec.service].into_iter().chain(replaced.as_deref()).flat_map(names_of) {
            rights.require(Resource::Service, Write, name)?;
        }
        for check in &spec.checks {
            may_take_id(x, rights, &check.id)?;
            may_mirror(x, rights, check)?;
        }
    }
    Ok(())
}

/// As [`admit_service`], for a check on its own.
pub async fn admit_check(x: &mut Exchange, spec: &mut CheckSpec) -> Result<()> {
    x.audit_subject("check", &spec.id);
    let registrars = registrars(x, &mut spec.token).await?;
    for rights in registrars.iter().filter(|rights| rights.principal.is_some()) {
        match spec.service_id.as_str() {
            "" => rights.require(Resource::Node, Write, &x.backend().node_name)?,
            id => {
                let service =
                    x.local().service(id).ok_or_else(|| Error::no_service_for_check(id))?;
                rights.require(Resource::Service, Write, &service.name)?;
            }
        }
        may_take_id(x, rights, &spec.id)?;
        may_mirror(x, rights, spec)?;
    }
    Ok(())
}

/// The caller, and the body's token if that is another, which would otherwise fail only later and
/// out of sight. A body without a token gets the caller's.
async fn registrars(x: &mut Exchange, in_body: &mut Option<Secret>) -> Result<Vec<Rights>> {
    let named = Token(in_body.clone().map(|secret| secret.0));
    x.adopt_token(named.0.clone()).await;
    let mut registrars = vec![x.rights().await?];
    if named.0.is_none() {
        *in_body = x.caller.token.0.clone().map(Secret);
    } else if named != x.caller.token {
        registrars.push(x.rights_of(named).await?);
    }
    Ok(registrars)
}

/// An alias shows its target's health. One of another node is read with the check's token instead.
fn may_mirror(x: &Exchange, rights: &Rights, check: &CheckSpec) -> Result<()> {
    let CheckKind::Alias { service_id: Some(id), .. } = &check.kind else { return Ok(()) };
    x.local().service(id).map_or(Ok(()), |it| rights.require(Resource::Service, Read, &it.name))
}

fn may_take_id(x: &Exchange, rights: &Rights, id: &str) -> Result<()> {
    if let Some(replaced) = x.local().check(id) {
        let (resource, name) = owner_of(&replaced);
        rights.require(resource, Write, name)?;
    }
    // Holding a maintenance check's ID would keep its owner from starting maintenance.
    if id == NODE_MAINTENANCE_CHECK {
        return rights.require(Resource::Node, Write, &x.backend().node_name);
    }
    let maintained =
        id.strip_prefix(SERVICE_MAINTENANCE_PREFIX).and_then(|id| x.local().service(id));
    maintained.map_or(Ok(()), |service| rights.require(Resource::Service, Write, &service.name))
}
