//! The parts of the Gateway API, and of consul-k8s's kinds beside it, that the controller reads.
//! Every default is here too, since a definition without a schema fills in none.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;
use tribune_gostyle::GoDuration;
use tribune_model::Ignored;

use super::kinds::Kind;
use crate::mirror::Key;

/// An unknown field is a fault, since it may ask for something that would not be done.
macro_rules! specs {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)+
    })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)+
        }
    )+};
}

specs! {
    /// To a parent, a backend, a certificate, a filter or a class's settings.
    pub struct Reference {
        pub group: Option<String>,
        pub kind: Option<String>,
        pub name: String,
        pub namespace: Option<String>,
        pub section_name: Option<String>,
        pub port: Option<u16>,
        pub weight: Option<u32>,
        pub filters: Vec<Value>,
    }

    pub struct Gateway {
        #[serde(rename = "gatewayClassName")]
        pub _class: Ignored,
        pub listeners: Vec<Value>,
        pub infrastructure: Infrastructure,
        /// No ListenerSet is ever attached, which is always within what this allows.
        #[serde(rename = "allowedListeners")]
        pub _allowed_listeners: Ignored,
    }

    pub struct Infrastructure {
        pub labels: BTreeMap<String, String>,
        pub annotations: BTreeMap<String, String>,
    }

    pub struct Listener {
        pub name: String,
        pub hostname: String,
        pub port: u16,
        pub protocol: String,
        pub tls: Option<ListenerTls>,
        pub allowed_routes: AllowedRoutes,
    }

    pub struct ListenerTls {
        pub mode: Option<String>,
        pub certificate_refs: Vec<Reference>,
        pub options: BTreeMap<String, String>,
    }

    pub struct AllowedRoutes {
        pub namespaces: AllowedNamespaces,
        pub kinds: Vec<Reference>,
    }

    pub struct AllowedNamespaces {
        pub from: Option<String>,
        pub selector: LabelSelector,
    }

    pub struct Route {
        pub parent_refs: Vec<Value>,
        pub hostnames: Vec<String>,
        pub rules: Option<Vec<Value>>,
    }

    pub struct Rule {
        #[serde(rename = "name")]
        pub _name: Ignored,
        #[serde(rename = "matches")]
        pub _matches: Ignored,
        pub filters: Vec<Value>,
        pub backend_refs: Vec<Reference>,
        pub timeouts: RuleTimeouts,
        pub retry: Option<Retry>,
    }

    pub struct RuleTimeouts {
        pub request: Option<GoDuration>,
        pub backend_request: Option<GoDuration>,
    }

    pub struct Retry {
        pub attempts: u32,
        pub codes: Vec<u32>,
    }

    pub struct Match {
        pub path: ValueMatch,
        pub method: String,
        pub headers: Vec<ValueMatch>,
        pub query_params: Vec<ValueMatch>,
    }

    pub struct ValueMatch {
        #[serde(rename = "type")]
        pub test: Option<String>,
        pub name: String,
        pub value: Option<String>,
    }

    pub struct HeaderFilter {
        pub set: Vec<Header>,
        pub add: Vec<Header>,
        pub remove: Vec<String>,
    }

    pub struct Header {
        pub name: String,
        pub value: String,
    }

    pub struct Rewrite {
        pub path: PathRewrite,
    }

    pub struct PathRewrite {
        #[serde(rename = "type")]
        pub _type: Ignored,
        pub replace_prefix_match: Option<String>,
        pub replace_full_path: Option<String>,
    }

    pub struct Grant {
        pub from: Vec<Reference>,
        pub to: Vec<Reference>,
    }

    /// A GatewayClassConfig's, or the chart's for a class that names none.
    pub struct ClassConfig {
        pub service_type: Option<String>,
        pub node_selector: BTreeMap<String, String>,
        pub tolerations: Vec<Toleration>,
        pub deployment: Scale,
        pub copy_annotations: Copied,
        pub map_privileged_container_ports: u16,
        pub metrics: Metrics,
        /// The pods meet the restricted standard, and so need neither.
        #[serde(rename = "podSecurityPolicy")]
        pub _pod_security_policy: Ignored,
        #[serde(rename = "openshiftSCCName")]
        pub _openshift_scc_name: Ignored,
    }

    pub struct Scale {
        pub default_instances: Option<u32>,
        pub min_instances: Option<u32>,
        pub max_instances: Option<u32>,
        pub resources: ResourceRequirements,
    }

    pub struct Copied {
        pub service: Vec<String>,
    }

    pub struct Metrics {
        pub enabled: Option<bool>,
        pub port: Option<u16>,
        pub path: Option<String>,
    }

    pub struct MeshService {
        pub name: String,
    }

    pub struct RetryFilter {
        pub num_retries: u32,
        pub retry_on: Vec<String>,
        pub retry_on_status_codes: Vec<u32>,
        pub retry_on_connect_failure: bool,
    }

    pub struct TimeoutFilter {
        pub request_timeout: GoDuration,
        pub idle_timeout: GoDuration,
    }
}

impl Reference {
    /// What it leaves out is that of `usual`.
    pub fn is_to(&self, kind: Kind, usual: Kind) -> bool {
        let usual = usual.describe();
        kind.is(
            self.group.as_deref().unwrap_or(usual.group),
            self.kind.as_deref().unwrap_or(usual.name),
        )
    }

    pub fn key(&self, from: &Key) -> Key {
        Key {
            namespace: self.namespace.as_ref().unwrap_or(&from.namespace).clone(),
            name: self.name.clone(),
        }
    }
}
