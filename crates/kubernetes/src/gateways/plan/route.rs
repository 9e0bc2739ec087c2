//! An HTTPRoute or a TCPRoute: which listeners take it, and its entry.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tribune_model::{ConfigEntry, EntryBody, EntryKind, HttpRoute, Reference, TcpRoute};
use tribune_routing::shared_hosts;

use super::super::CONTROLLER;
use super::super::api;
use super::super::kinds::Kind;
use super::super::objects::{Object, read};
use super::super::status::{Fault, alarm, because, condition, fault, items};
use super::gateway::Gateway;
use super::rule::Translator;
use super::{Context, Outcome, entry_name};
use crate::mirror::Key;

pub fn plan(
    kind: Kind,
    key: &Key,
    object: &Object,
    gateways: &mut BTreeMap<Key, Gateway>,
    context: &Context,
) -> Outcome {
    let mut translator = Translator::new(kind, key, context);
    let translated =
        object.read::<api::Route>().and_then(|spec| Ok((translate(&spec, &mut translator)?, spec)));
    let translated = translated.map_err(because("UnsupportedValue"));
    let (mut statuses, mut parents) = (Vec::new(), Vec::new());
    for given in items(&object.spec["parentRefs"]) {
        let parent =
            read::<api::Reference>(given).ok().filter(|it| it.is_to(Kind::Gateway, Kind::Gateway));
        let Some((gateway, parent)) =
            parent.and_then(|it| Some((gateways.get_mut(&it.key(key))?, it)))
        else {
            continue;
        };
        let attached = translated.as_ref().map_err(Fault::clone);
        let attached = attached
            .and_then(|(_, spec)| attach(kind, key, &spec.hostnames, &parent, gateway, context));
        let status = status(given, attached.as_ref().err(), &translator);
        statuses.push(status);
        parents.extend(attached.into_iter().flatten());
    }
    let mut outcome = Outcome::of(kind, key, object, json!({"parents": statuses}));
    if let (Ok((mut entry, _)), false) = (translated, parents.is_empty()) {
        match &mut entry.body {
            EntryBody::HttpRoute(route) => route.parents = parents,
            EntryBody::TcpRoute(route) => route.parents = parents,
            _ => {}
        }
        outcome.entries.push(entry);
    }
    outcome
}

/// Its entry, without parents.
fn translate(spec: &api::Route, translator: &mut Translator) -> Result<ConfigEntry, String> {
    let rules = spec.rules.clone().unwrap_or(vec![json!({})]);
    let body = match (translator.kind, &rules[..]) {
        (Kind::HttpRoute, _) => {
            let rules = rules
                .iter()
                .enumerate()
                .filter_map(|(position, rule)| translator.rule(position, rule));
            EntryBody::HttpRoute(HttpRoute {
                hostnames: spec.hostnames.clone(),
                rules: rules.collect(),
                ..HttpRoute::default()
            })
        }
        (_, [only]) => EntryBody::TcpRoute(TcpRoute {
            services: translator.backends(&read(only)?)?,
            ..TcpRoute::default()
        }),
        _ => return Err("a TCPRoute has one rule".into()),
    };
    let mut entry = ConfigEntry::new(entry_name(translator.key), body);
    entry.normalize().map(|()| entry).map_err(|error| error.to_string())
}

/// Each listener that takes it.
fn attach(
    kind: Kind,
    key: &Key,
    hostnames: &[String],
    parent: &api::Reference,
    gateway: &mut Gateway,
    context: &Context,
) -> Result<Vec<Reference>, Fault> {
    if !gateway.is_accepted() {
        return fault("NoMatchingParent", "the Gateway is not accepted: its status says why");
    }
    let mut left = Vec::from_iter(gateway.listeners.iter_mut());
    let mut keep = |fits: &dyn Fn(&super::listener::Listener) -> bool, reason, message: &str| {
        left.retain(|listener| fits(listener));
        if left.is_empty() { fault(reason, message) } else { Ok(()) }
    };
    let is_named = |it: &api::Listener| {
        parent.section_name.as_ref().is_none_or(|name| *name == it.name)
            && parent.port.is_none_or(|port| port == it.port)
    };
    keep(
        &|it| is_named(&it.spec),
        "NoMatchingParent",
        "no listener has that sectionName and port",
    )?;
    let message = "no listener takes this kind of route from this namespace: see its protocol and allowedRoutes";
    keep(&|it| it.admits(kind, key, gateway.key, context), "NotAllowedByListeners", message)?;
    keep(
        &|it| kind == Kind::HttpRoute || it.attached == 0,
        "NotAllowedByListeners",
        "a TCP listener has one route, and an older one has it",
    )?;
    let shares_host =
        |it: &tribune_model::ApiListener| !shared_hosts(&it.host(), hostnames).is_empty();
    keep(
        &|it| it.accepted.as_ref().is_ok_and(shares_host),
        "NoMatchingListenerHostname",
        "no listener has one of its hostnames",
    )?;
    let attached = left.into_iter().map(|listener| {
        listener.attached += 1;
        Reference::to(EntryKind::ApiGateway, &gateway.key.name, &listener.spec.name)
    });
    Ok(attached.collect())
}

fn status(parent: &Value, refusal: Option<&Fault>, translator: &Translator) -> Value {
    let dropped = (!translator.dropped.is_empty())
        .then(|| because("UnsupportedValue")(translator.dropped.join("; ")));
    let (wholly, partly) = if translator.has_good_rule { (None, dropped) } else { (dropped, None) };
    let conditions = [
        condition("Accepted", refusal.or(wholly.as_ref())),
        condition("ResolvedRefs", translator.unresolved.as_ref()),
    ];
    let partly = partly.filter(|_| refusal.is_none()).map(|it| alarm("PartiallyInvalid", &it));
    json!({"parentRef": parent, "controllerName": CONTROLLER, "conditions": Vec::from_iter(conditions.into_iter().chain(partly))})
}
