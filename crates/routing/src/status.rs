//! What an API gateway or a route is told of how it stands.

use tribune_model::{
    ApiGateway, Condition, ConfigEntry, EntryBody, EntryKind, EntryStatus, Reference, ServiceName,
};

use crate::binding::objection;
use crate::entries::body;
use crate::{Bound, Entries, bind};

/// `None` for a kind that has no status.
pub fn with_status(entries: &impl Entries, entry: &ConfigEntry) -> Option<ConfigEntry> {
    let conditions = match &entry.body {
        EntryBody::ApiGateway(gateway) => of_gateway(entries, entry, gateway),
        EntryBody::HttpRoute(_) | EntryBody::TcpRoute(_) => {
            let parents = entry.parents().iter().map(|parent| of_parent(entries, entry, parent));
            [Condition::new("Accepted", true, "Accepted", "route is valid")]
                .into_iter()
                .chain(parents)
                .collect()
        }
        _ => return None,
    };
    let mut entry = entry.clone();
    match &mut entry.body {
        EntryBody::ApiGateway(it) => it.status = EntryStatus { conditions },
        EntryBody::HttpRoute(it) => it.status = EntryStatus { conditions },
        EntryBody::TcpRoute(it) => it.status = EntryStatus { conditions },
        _ => {}
    }
    Some(entry)
}

fn of_gateway(entries: &impl Entries, entry: &ConfigEntry, gateway: &ApiGateway) -> Vec<Condition> {
    let listeners = bind(entries, &ServiceName::new(&entry.name), gateway);
    let accepted = match listeners.iter().all(|it| it.certificates.is_ok()) {
        true => Condition::new("Accepted", true, "Accepted", "gateway is valid"),
        false => Condition::new(
            "Accepted",
            false,
            "InvalidCertificates",
            "a listener lacks its certificate",
        ),
    };
    let of_each = listeners.iter().flat_map(|bound| {
        let resource =
            Some(Reference::to(EntryKind::ApiGateway, &entry.name, &bound.listener.name));
        of_listener(bound).map(|condition| Condition { resource: resource.clone(), ..condition })
    });
    [accepted].into_iter().chain(of_each).collect()
}

fn of_listener(bound: &Bound) -> [Condition; 2] {
    let resolved = match bound.certificates {
        Ok(_) => Condition::new("ResolvedRefs", true, "ResolvedRefs", "resolved refs"),
        Err(Reference { kind, name, .. }) => {
            let message = format!("it does not listen until {kind} {name:?} is written");
            Condition::new("ResolvedRefs", false, "InvalidCertificateRef", message)
        }
    };
    let conflicted = match bound.served() {
        [oldest] if bound.routes.len() > 1 => {
            let message = format!("a TCP listener has one route, so it serves only {oldest}");
            Condition::new("Conflicted", true, "RouteConflict", message)
        }
        _ => Condition::new("Conflicted", false, "NoConflict", "listener has no route conflicts"),
    };
    [resolved, conflicted]
}

fn of_parent(entries: &impl Entries, route: &ConfigEntry, parent: &Reference) -> Condition {
    let name = ServiceName::new(&parent.name);
    let condition = match body!(entries, ApiGateway, &name) {
        None => {
            let message = format!("there is no api-gateway {:?}", parent.name);
            Condition::new("Bound", false, "GatewayNotFound", message)
        }
        Some(gateway) => {
            let refusal = |listener: &tribune_model::ApiListener| {
                let taken = || {
                    is_taken(entries, &name, gateway, listener, route)
                        .then_some("it has an older route")
                };
                let reason = objection(listener, route, parent).or_else(taken)?;
                Some(format!("listener {:?}: {reason}", listener.name))
            };
            match gateway.listeners.iter().map(refusal).collect::<Option<Vec<_>>>() {
                Some(all) => Condition::new("Bound", false, "FailedToBind", all.join("; ")),
                None => Condition::new("Bound", true, "Bound", "successfully bound route"),
            }
        }
    };
    Condition { resource: Some(parent.clone()), ..condition }
}

fn is_taken(
    entries: &impl Entries,
    name: &ServiceName,
    gateway: &ApiGateway,
    listener: &tribune_model::ApiListener,
    route: &ConfigEntry,
) -> bool {
    let is_another = |bound: &Bound| {
        bound.listener == listener && bound.served().iter().any(|it| it.name != route.name)
    };
    !listener.protocol.is_http() && bind(entries, name, gateway).iter().any(is_another)
}
