//! What the chart tells the injector.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{LocalObjectReference, ResourceRequirements};
use serde::Deserialize;
use tribune_model::Meta;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Of the injector's Service.
    pub service: String,
    /// Of both webhook configurations.
    pub webhook: String,
    pub certificate_secret: String,
    pub lease: String,
    pub datacenter: String,
    pub domain: String,
    pub allowed_namespaces: BTreeSet<String>,
    pub denied_namespaces: BTreeSet<String>,
    /// By the names of the annotations that override them.
    pub defaults: BTreeMap<String, String>,
    pub node_meta: Meta,
    pub image: String,
    pub image_pull_policy: Option<String>,
    pub image_pull_secrets: Vec<LocalObjectReference>,
    pub init_resources: ResourceRequirements,
    /// With which pods reach the servers, and log.
    pub pod_flags: Vec<String>,
    /// Set if ACLs are on.
    pub auth_method: Option<String>,
    pub uses_cni: bool,
    /// The release's.
    pub namespace: String,
    /// Whether to define the Gateway API's kinds where they are missing.
    pub defines_gateway_api: bool,
    /// For a GatewayClass that names no GatewayClassConfig.
    pub(crate) gateway_class: crate::gateways::ClassConfig,
    /// The role of each of the chart's terminating gateways, by its name.
    pub terminating_roles: BTreeMap<String, String>,
}

impl Settings {
    /// As [`Self::objection_to`]. The chart's own are always welcome.
    pub fn objection_to_gateways(&self, namespace: &str) -> Option<String> {
        self.objection_to(namespace).filter(|_| namespace != self.namespace)
    }

    /// Why no pod of this namespace is put into the mesh.
    pub fn objection_to(&self, namespace: &str) -> Option<String> {
        let reason = if matches!(namespace, "kube-system" | "kube-public") {
            "is Kubernetes' own"
        } else if self.denied_namespaces.contains(namespace) {
            "is in connectInject.k8sDenyNamespaces"
        } else if [namespace, "*"].iter().any(|it| self.allowed_namespaces.contains(*it)) {
            return None;
        } else {
            "is not in connectInject.k8sAllowNamespaces"
        };
        Some(format!("the namespace {namespace} {reason}"))
    }
}
