//! The kinds of object that the controller follows, and the definitions of those that need one.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::resources::{GROUP, KEEP_UNKNOWN, VERSION};

pub const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    GatewayClass,
    Gateway,
    HttpRoute,
    TcpRoute,
    ReferenceGrant,
    GatewayClassConfig,
    MeshService,
    RouteRetryFilter,
    RouteTimeoutFilter,
    /// Left by consul-k8s. It asks for JWT checks, so its Gateway must not open without them.
    GatewayPolicy,
    Namespace,
    Service,
    Secret,
    ServiceAccount,
    Deployment,
}

pub struct Description {
    pub group: &'static str,
    /// For a custom kind, the one that it is defined with if nobody else has.
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const STANDARD: [Self; 5] =
        [Self::GatewayClass, Self::Gateway, Self::HttpRoute, Self::TcpRoute, Self::ReferenceGrant];
    pub const OWN: [Self; 4] = [
        Self::GatewayClassConfig,
        Self::MeshService,
        Self::RouteRetryFilter,
        Self::RouteTimeoutFilter,
    ];
    pub const BUILT_IN: [Self; 5] =
        [Self::Namespace, Self::Service, Self::Secret, Self::ServiceAccount, Self::Deployment];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::STANDARD
            .into_iter()
            .chain(Self::OWN)
            .chain([Self::GatewayPolicy])
            .chain(Self::BUILT_IN)
    }

    pub fn describe(self) -> Description {
        let (group, version, name, plural) = match self {
            Self::GatewayClass => (GATEWAY_GROUP, "v1", "GatewayClass", "gatewayclasses"),
            Self::Gateway => (GATEWAY_GROUP, "v1", "Gateway", "gateways"),
            Self::HttpRoute => (GATEWAY_GROUP, "v1", "HTTPRoute", "httproutes"),
            Self::TcpRoute => (GATEWAY_GROUP, "v1alpha2", "TCPRoute", "tcproutes"),
            Self::ReferenceGrant => (GATEWAY_GROUP, "v1beta1", "ReferenceGrant", "referencegrants"),
            Self::GatewayClassConfig => {
                (GROUP, VERSION, "GatewayClassConfig", "gatewayclassconfigs")
            }
            Self::MeshService => (GROUP, VERSION, "MeshService", "meshservices"),
            Self::RouteRetryFilter => (GROUP, VERSION, "RouteRetryFilter", "routeretryfilters"),
            Self::RouteTimeoutFilter => {
                (GROUP, VERSION, "RouteTimeoutFilter", "routetimeoutfilters")
            }
            Self::GatewayPolicy => (GROUP, VERSION, "GatewayPolicy", "gatewaypolicies"),
            Self::Namespace => ("", "v1", "Namespace", "namespaces"),
            Self::Service => ("", "v1", "Service", "services"),
            Self::Secret => ("", "v1", "Secret", "secrets"),
            Self::ServiceAccount => ("", "v1", "ServiceAccount", "serviceaccounts"),
            Self::Deployment => ("apps", "v1", "Deployment", "deployments"),
        };
        Description { group, version, name, plural }
    }

    pub fn name(self) -> &'static str {
        self.describe().name
    }

    pub fn is(self, group: &str, name: &str) -> bool {
        self.describe().group == group && self.name() == name
    }

    pub fn definition_name(self) -> String {
        format!("{}.{}", self.describe().plural, self.describe().group)
    }

    /// An empty namespace is all, or none.
    pub fn api(self, client: &Client, version: &str, namespace: &str) -> Api<DynamicObject> {
        let Description { group, name, plural, .. } = self.describe();
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, name), plural);
        match namespace {
            "" => Api::all_with(client.clone(), &resource),
            _ => Api::namespaced_with(client.clone(), namespace, &resource),
        }
    }

    /// It checks nothing, so the controller does. The project's own can be applied over it.
    pub fn definition(self) -> Value {
        let Description { group, version, name, plural } = self.describe();
        let older = matches!(self, Self::GatewayClass | Self::Gateway | Self::HttpRoute)
            .then_some("v1beta1");
        let newer = (self == Self::ReferenceGrant).then_some("v1");
        let served = |name: &str| {
            let schema = json!({"openAPIV3Schema": {"type": "object", KEEP_UNKNOWN: true}});
            json!({"name": name, "served": true, "storage": name == version, "subresources": {"status": {}}, "schema": schema})
        };
        let is_of_cluster = matches!(self, Self::GatewayClass | Self::GatewayClassConfig);
        let mut definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.definition_name()},
            "spec": {
                "group": group,
                "scope": if is_of_cluster { "Cluster" } else { "Namespaced" },
                "names": {"kind": name, "plural": plural, "singular": name.to_lowercase()},
                "versions": Vec::from_iter([version].into_iter().chain(older).chain(newer).map(served)),
            },
        });
        if group == GATEWAY_GROUP {
            definition["metadata"]["annotations"] =
                json!({"api-approved.kubernetes.io": "unapproved, a stand-in without a schema"});
        }
        definition
    }
}
