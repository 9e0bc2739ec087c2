//! Which instances a Service should have, and what its owner should be told.

mod annotations;
mod places;
mod ports;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tribune_model::Meta;

use self::annotations::Annotations;
use self::places::Place;
use super::ToCatalog;
use super::catalog::{Instance, Readiness};
use super::objects::{Objects, Service};
use crate::mirror::Key;
use crate::notices::Notice;

#[derive(Default)]
pub struct Plan {
    /// By ID.
    pub instances: BTreeMap<String, Instance>,
    pub notices: Vec<Notice>,
}

/// `earlier_name` is kept if the annotation that gives the name has become invalid.
pub fn plan(key: &Key, objects: &Objects, options: &ToCatalog, earlier_name: Option<&str>) -> Plan {
    let mut plan = Plan::default();
    let Some(service) = objects.service(key) else { return plan };
    let mut annotations = Annotations::new(&service.annotations, &mut plan.notices);
    let is_wanted = annotations.sync();
    if let Some(cause) = why_skipped(key, service, is_wanted, options) {
        let notice = if is_wanted == Some(true) { Notice::warning } else { Notice::normal };
        plan.notices.push(notice("NotSynced", format!("Not in the catalog: {cause}")));
        return plan;
    }
    let suffix =
        if options.namespace_suffix { format!("-{}", key.namespace) } else { String::new() };
    let name = annotations.name(format!("{}{}{suffix}", options.prefix, key.name), earlier_name);
    let shared = Instance {
        tags: [vec![options.tag.clone()], annotations.tags()].concat(),
        weight: annotations.weight(),
        meta: own_meta(key, service).chain(annotations.meta()).collect(),
        name,
        ..Instance::default()
    };
    for place in places::of(key, service, objects, options, &mut plan.notices) {
        let instance = instance(key, &shared, place);
        // A pod is in two slices for a moment when they are rebalanced.
        let known = plan.instances.get(&instance.id).and_then(|it| it.readiness.as_ref());
        if !known.is_some_and(|readiness| readiness.is_ready) {
            plan.instances.insert(instance.id.clone(), instance);
        }
    }
    plan.notices.sort();
    plan.notices.dedup();
    plan
}

fn why_skipped(
    key: &Key,
    service: &Service,
    is_wanted: Option<bool>,
    options: &ToCatalog,
) -> Option<&'static str> {
    let is_allowed =
        ["*", &key.namespace].iter().any(|it| options.allowed_namespaces.contains(*it));
    let is_denied = ["*", &key.namespace].iter().any(|it| options.denied_namespaces.contains(*it));
    let has_no_address = service.external_ips.is_empty();
    let causes = [
        (is_wanted == Some(false), "its annotation service-sync is false"),
        (is_denied, "its namespace is in syncCatalog.k8sDenyNamespaces"),
        (!is_allowed, "its namespace is not in syncCatalog.k8sAllowNamespaces"),
        (
            is_wanted.is_none() && !options.by_default,
            "syncCatalog.default is false; annotate it with consul.hashicorp.com/service-sync: \"true\"",
        ),
        (
            service.kind == "ClusterIP" && !options.cluster_ips,
            "syncCatalog.syncClusterIPServices is false",
        ),
        (
            service.kind == "ExternalName" && has_no_address,
            "an ExternalName Service has no instances",
        ),
    ];
    causes.into_iter().find(|(holds, _)| *holds).map(|(_, cause)| cause)
}

fn own_meta(key: &Key, service: &Service) -> impl Iterator<Item = (String, String)> {
    let source = [("external-source", "kubernetes"), ("external-k8s-ns", &key.namespace)];
    let ports = service.ports.iter().map(|it| {
        (format!("port-{}", it.name.as_deref().unwrap_or_default()), it.port.to_string())
    });
    source.map(|(key, value)| (key.to_owned(), value.to_owned())).into_iter().chain(ports)
}

fn instance(key: &Key, shared: &Instance, place: Place) -> Instance {
    let name = &shared.name;
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{name}-{}", place.identity).as_bytes());
    let id = format!("{name}-{}", hex::encode(&hash.as_ref()[..6]));
    let mut meta: Meta = shared.meta.clone();
    if let Some(endpoint) = place.endpoint {
        let target = endpoint.target_ref.as_ref();
        let facts = [
            ("ref-kind", target.and_then(|it| it.kind.as_ref())),
            ("ref-name", target.and_then(|it| it.name.as_ref())),
            ("node-name", endpoint.node_name.as_ref()),
            ("topology-zone", endpoint.zone.as_ref()),
        ];
        meta.extend(
            facts
                .into_iter()
                .filter_map(|(key, value)| Some((format!("external-k8s-{key}"), value?.clone()))),
        );
    }
    Instance {
        readiness: place
            .is_ready
            .map(|is_ready| Readiness { check_id: format!("{}/{id}", key.namespace), is_ready }),
        id,
        address: place.address.into(),
        port: place.port,
        ports: place.ports,
        meta,
        ..shared.clone()
    }
}
