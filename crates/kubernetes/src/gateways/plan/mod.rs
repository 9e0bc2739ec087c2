//! From the cluster's objects to the entries, workloads and statuses that they should have.

mod gateway;
mod listener;
mod route;
mod rule;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tribune_model::{ConfigEntry, ServiceName};

use self::gateway::Gateway;
use super::CONTROLLER;
use super::api::{ClassConfig, Grant, Reference};
use super::kinds::Kind;
use super::objects::{Object, Objects, read};
use super::status::{Fault, because, condition, fault};
use crate::directory::Directory;
use crate::inject::Settings;
use crate::mirror::Key;

pub struct Context<'a> {
    pub objects: &'a Objects,
    pub directory: &'a Directory,
    /// Routes bind by name, so they must not be given one of these as a parent.
    pub foreign_gateways: BTreeSet<ServiceName>,
    pub settings: &'a Settings,
    /// The authority of the servers' certificates, as PEM.
    pub servers_ca: Option<&'a str>,
}

/// All that follows from one object.
pub struct Outcome {
    pub kind: Kind,
    pub key: Key,
    pub generation: i64,
    pub entries: Vec<ConfigEntry>,
    /// They are in its namespace, and it owns them.
    pub workloads: Vec<(Kind, Value)>,
    pub status: Value,
}

/// Within each kind, the oldest comes first.
pub fn plan(context: &Context) -> Vec<Outcome> {
    let (mut outcomes, mut classes) = (Vec::new(), BTreeMap::new());
    for (key, class) in context.objects.all(Kind::GatewayClass) {
        if class.spec["controllerName"] == CONTROLLER {
            let config = classes.entry(key.name.as_str()).or_insert(class_config(class, context));
            let status = json!({"conditions": [condition("Accepted", config.as_ref().err())]});
            outcomes.push(Outcome::of(Kind::GatewayClass, key, class, status));
        }
    }
    let (mut gateways, mut names) = (BTreeMap::new(), BTreeMap::new());
    // Pods serve whatever has their name, so it stays with them even if their Gateway is refused.
    for (key, _) in context.objects.all(Kind::Deployment) {
        names.entry(&key.name).or_insert(key);
    }
    for (key, object) in context.objects.all(Kind::Gateway) {
        if let Some(config) =
            object.spec["gatewayClassName"].as_str().and_then(|it| classes.get(it))
        {
            let rival = names.get(&key.name).copied().filter(|it| *it != key);
            let gateway = Gateway::new(key, object, config, rival, context);
            names.extend(gateway.is_accepted().then_some((&key.name, key)));
            gateways.insert(key.clone(), gateway);
        }
    }
    let mut routes = Vec::new();
    for kind in [Kind::HttpRoute, Kind::TcpRoute] {
        let all = context.objects.all(kind).into_iter();
        routes.extend(
            all.map(|(key, object)| route::plan(kind, key, object, &mut gateways, context)),
        );
    }
    outcomes
        .into_iter()
        .chain(gateways.into_values().map(|it| it.finish(context)))
        .chain(routes)
        .collect()
}

impl Outcome {
    fn of(kind: Kind, key: &Key, object: &Object, status: Value) -> Self {
        Self {
            kind,
            key: key.clone(),
            generation: object.generation,
            entries: Vec::new(),
            workloads: Vec::new(),
            status,
        }
    }

    /// When its entries or workloads could not be written.
    pub fn fail(&mut self, message: String) {
        let spoil = |holder: &mut Value, kind: &str| {
            let conditions =
                holder.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
            for it in conditions.filter(|it| it["type"] == kind) {
                *it = condition(kind, Some(&Fault { reason: "Pending", message: message.clone() }));
            }
        };
        spoil(&mut self.status, "Programmed");
        let parents = self.status.get_mut("parents").and_then(Value::as_array_mut);
        parents.into_iter().flatten().for_each(|parent| spoil(parent, "Accepted"));
    }
}

fn class_config(class: &Object, context: &Context) -> Result<ClassConfig, Fault> {
    let invalid = because("InvalidParameters");
    let Some(given) = read::<Option<Reference>>(&class.spec["parametersRef"]).map_err(&invalid)?
    else {
        return Ok(context.settings.gateway_class.clone());
    };
    let kind = Kind::GatewayClassConfig;
    match context.objects.named(kind, &given.name).filter(|_| given.is_to(kind, kind)) {
        Some(config) => config.read().map_err(invalid),
        None => {
            fault("InvalidParameters", format!("there is no GatewayClassConfig {:?}", given.name))
        }
    }
}

impl Context<'_> {
    /// The object that another refers to, if it may.
    fn follow(
        &self,
        from: (Kind, &Key),
        (kind, key): (Kind, &Key),
        missing: &'static str,
    ) -> Result<&Object, Fault> {
        let names = |it: &Reference, kind: Kind| it.is_to(kind, Kind::Service);
        let permits = |grant: Grant| {
            grant
                .from
                .iter()
                .any(|it| names(it, from.0) && it.namespace.as_ref() == Some(&from.1.namespace))
                && grant
                    .to
                    .iter()
                    .any(|it| names(it, kind) && (it.name.is_empty() || it.name == key.name))
        };
        let mut grants =
            self.objects.beside(Kind::ReferenceGrant, key).filter_map(|it| it.read().ok());
        if key.namespace != from.1.namespace && !grants.any(permits) {
            let (from_kind, from_namespace, kind) = (from.0.name(), &from.1.namespace, kind.name());
            return fault(
                "RefNotPermitted",
                format!(
                    "the {kind} {key} needs a ReferenceGrant in its namespace, from the kind {from_kind} in {from_namespace}"
                ),
            );
        }
        let of_type = if kind == Kind::Secret { " of type kubernetes.io/tls" } else { "" };
        let absent = || because(missing)(format!("there is no {} {key}{of_type}", kind.name()));
        self.objects.get(kind, key).ok_or_else(absent)
    }
}

/// Of an entry for an object of a namespace. A namespace has no dot, so no two get the same.
fn entry_name(key: &Key) -> String {
    format!("{}.{}", key.name, key.namespace)
}
