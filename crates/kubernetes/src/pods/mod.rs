//! What a pod asks of the mesh, read from its annotations.

mod annotations;
mod brief;
mod listing;
mod upstreams;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, Pod};

pub(crate) use self::annotations::{Annotations, list, number, text};
pub use self::brief::*;
pub(crate) use self::listing::Listing;
use crate::PREFIX;

/// The label of every pod that has been given sidecars or is a gateway, and its value.
pub(crate) const MANAGED_BY: (&str, &str) =
    ("connect-inject-managed-by", "consul-k8s-endpoints-controller");
/// The annotations of a pod that is a gateway, and has no application.
pub(crate) const GATEWAY_KIND: &str = "gateway-kind";
pub(crate) const GATEWAY_NAME: &str = "gateway-consul-service-name";
pub(crate) const INJECT_STATUS: &str = "connect-inject-status";
pub(crate) const TRANSPARENT_STATUS: &str = "transparent-proxy-status";
pub(crate) const REDIRECTION: &str = "redirect-traffic-config";
pub(crate) const ORIGINAL_POD: &str = "original-pod";
pub(crate) const INIT_CONTAINER: &str = "consul-connect-inject-init";

pub(crate) fn prefixed(key: &str) -> String {
    format!("{PREFIX}{key}")
}

/// The annotations or labels that have the prefix, without it.
pub(crate) fn unprefixed(all: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    all.iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.into(), value.clone())))
        .collect()
}

pub(crate) fn containers(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec
        .iter()
        .flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()))
}

/// A number, or the name of one of the containers' ports.
pub(crate) fn port_among<'a>(
    containers: impl IntoIterator<Item = &'a Container>,
    text: &str,
) -> Result<u16, String> {
    let ports = containers.into_iter().flat_map(|container| container.ports.iter().flatten());
    let named: BTreeMap<_, _> =
        ports.filter_map(|it| Some((it.name.as_deref()?, it.container_port))).collect();
    let number = named.get(text).copied().or_else(|| text.parse().ok());
    number.and_then(|it| it.try_into().ok()).filter(|it| *it > 0).ok_or_else(|| {
        let names = Vec::from_iter(named.into_keys());
        format!("{text:.40?} is not a port: give a number from 1 to 65535, or one of the pod's names {names:?}")
    })
}
