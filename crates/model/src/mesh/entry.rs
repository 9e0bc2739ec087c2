//! Config entries: the mesh's central settings, each known by its kind and name.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tribune_gostyle::json::{Unknown, from_document};

use super::options::is_same_key;
use super::unbuilt;
use crate::encoding::{is_default, word_enum};
use crate::meta::validate_meta_size;
use crate::{
    Balance, DefaultTenant, Error, Expose, Ignored, Index, MeshGateway, MeshHttp, MeshTls, Meta,
    NoAccessLogs, NoDestination, NoExtensions, NoFailover, NoOverride, NoRateLimits, NotRemote,
    Opaque, PassiveHealthCheck, Protocol, ProxyMode, ProxyOptions, Result, ServiceIntentions,
    ServiceName, TransparentProxy, UpstreamLimits, WILDCARD,
};

/// The name of the only `proxy-defaults` entry.
pub const GLOBAL: &str = "global";
/// The name of the only `mesh` entry.
pub const MESH: &str = "mesh";

word_enum!(EntryKind, "config entry kind" {
    ProxyDefaults = "proxy-defaults",
    ServiceDefaults = "service-defaults",
    ServiceIntentions = "service-intentions",
    Mesh = "mesh",
});

/// Consul's other kinds, of which there is never an entry.
pub const UNBUILT_ENTRY_KINDS: [&str; 15] = [
    "service-resolver",
    "service-router",
    "service-splitter",
    "ingress-gateway",
    "terminating-gateway",
    "api-gateway",
    "bound-api-gateway",
    "http-route",
    "tcp-route",
    "inline-certificate",
    "file-system-certificate",
    "jwt-provider",
    "exported-services",
    "sameness-group",
    "control-plane-request-limit",
];

/// As stored. [`Self::from_document`] and [`Self::document`] are its form in the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigEntry {
    pub name: String,
    pub meta: Meta,
    pub body: EntryBody,
    pub create_index: Index,
    pub modify_index: Index,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EntryBody {
    ProxyDefaults(ProxyDefaults),
    ServiceDefaults(ServiceDefaults),
    ServiceIntentions(ServiceIntentions),
    Mesh(MeshDefaults),
}

word_enum!(#[derive(Default)] MutualTls, "MutualTLSMode" {
    #[default]
    Unset = "",
    Strict = "strict",
    Permissive = "permissive",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct ProxyDefaults {
    #[serde(skip_serializing_if = "is_default")]
    pub config: Opaque,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: ProxyMode,
    pub transparent_proxy: TransparentProxy,
    #[serde(rename = "MutualTLSMode", skip_serializing_if = "is_default")]
    pub mutual_tls_mode: MutualTls,
    pub mesh_gateway: MeshGateway,
    pub expose: Expose,
    #[serde(skip_serializing)]
    pub access_logs: NoAccessLogs,
    #[serde(skip_serializing)]
    pub envoy_extensions: NoExtensions,
    #[serde(skip_serializing)]
    pub failover_policy: NoFailover,
    #[serde(skip_serializing)]
    pub prioritize_by_locality: NoFailover,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceDefaults {
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: ProxyMode,
    #[serde(skip_serializing_if = "is_default")]
    pub transparent_proxy: TransparentProxy,
    #[serde(rename = "MutualTLSMode", skip_serializing_if = "is_default")]
    pub mutual_tls_mode: MutualTls,
    pub mesh_gateway: MeshGateway,
    pub expose: Expose,
    #[serde(skip_serializing_if = "is_default")]
    pub upstream_config: UpstreamDefaults,
    #[serde(skip_serializing_if = "is_default")]
    pub max_inbound_connections: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub local_connect_timeout_ms: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub local_request_timeout_ms: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub balance_inbound_connections: Balance,
    #[serde(rename = "MaxRequestHeadersKB", skip_serializing_if = "is_default")]
    pub max_request_headers_kb: Option<u32>,
    #[serde(rename = "ExternalSNI", skip_serializing)]
    pub external_sni: NoDestination,
    #[serde(skip_serializing)]
    pub destination: NoDestination,
    #[serde(skip_serializing)]
    pub rate_limits: NoRateLimits,
    #[serde(skip_serializing)]
    pub envoy_extensions: NoExtensions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpstreamDefaults {
    #[serde(skip_serializing_if = "is_default")]
    pub overrides: Vec<UpstreamConfig>,
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Option<UpstreamConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpstreamConfig {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "is_default")]
    pub connect_timeout_ms: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Option<UpstreamLimits>,
    #[serde(skip_serializing_if = "is_default")]
    pub passive_health_check: Option<PassiveHealthCheck>,
    pub mesh_gateway: MeshGateway,
    #[serde(skip_serializing_if = "is_default")]
    pub balance_outbound_connections: Balance,
    #[serde(rename = "EnvoyListenerJSON", skip_serializing)]
    pub envoy_listener_json: NoOverride,
    #[serde(rename = "EnvoyClusterJSON", skip_serializing)]
    pub envoy_cluster_json: NoOverride,
    #[serde(skip_serializing)]
    pub peer: NotRemote,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
}

/// The `mesh` entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct MeshDefaults {
    pub transparent_proxy: TransparentMesh,
    #[serde(rename = "AllowEnablingPermissiveMutualTLS", skip_serializing_if = "is_default")]
    pub allow_enabling_permissive_mutual_tls: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub validate_clusters: bool,
    #[serde(rename = "TLS", skip_serializing_if = "is_default")]
    pub tls: MeshTls,
    #[serde(rename = "HTTP", skip_serializing_if = "is_default")]
    pub http: MeshHttp,
    #[serde(skip_serializing)]
    pub peering: NotRemote,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct TransparentMesh {
    pub mesh_destinations_only: bool,
}

/// What every kind has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Heading {
    kind: String,
    name: String,
    meta: Meta,
    namespace: DefaultTenant,
    partition: DefaultTenant,
    create_index: Ignored,
    modify_index: Index,
    hash: Ignored,
}

const HEADING: [&str; 8] =
    ["Kind", "Name", "Meta", "Namespace", "Partition", "CreateIndex", "ModifyIndex", "Hash"];

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Document<'a> {
    kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(flatten)]
    body: Body<'a>,
    #[serde(skip_serializing_if = "Meta::is_empty")]
    meta: &'a Meta,
    create_index: Index,
    modify_index: Index,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    ProxyDefaults(&'a ProxyDefaults),
    ServiceDefaults(&'a ServiceDefaults),
    ServiceIntentions(&'a ServiceIntentions),
    Mesh(&'a MeshDefaults),
}

impl EntryKind {
    /// `None` for one of Consul's that tribune lacks.
    pub fn find(name: &str) -> Result<Option<Self>> {
        if UNBUILT_ENTRY_KINDS.contains(&name) {
            return Ok(None);
        }
        name.parse().map(Some).map_err(|_| {
            Error::Invalid(format!(
                "invalid config entry kind: {name:.80}; use proxy-defaults, service-defaults, \
                 service-intentions or mesh"
            ))
        })
    }
}

impl ConfigEntry {
    pub fn new(name: impl Into<String>, body: EntryBody) -> Self {
        Self { name: name.into(), meta: Meta::new(), body, create_index: 0, modify_index: 0 }
    }

    /// Reads and checks an entry as it is written in JSON or HCL, with names in either style.
    pub fn from_document(document: Opaque) -> Result<Self> {
        let is_heading = |(key, _): &(String, Value)| HEADING.iter().any(|it| is_same_key(it, key));
        let (heading, body): (Opaque, Opaque) = document.into_iter().partition(is_heading);
        let Heading { kind, name, meta, modify_index, .. } = decode(heading)?;
        if kind.is_empty() {
            return Err(Error::Invalid("Payload does not contain a kind/Kind key".into()));
        }
        let lacking = || Error::Unsupported(unbuilt(&format!("{kind} entries"), "remove this one"));
        let (body, only_name) = match EntryKind::find(&kind)?.ok_or_else(lacking)? {
            EntryKind::ProxyDefaults => (EntryBody::ProxyDefaults(decode(body)?), GLOBAL),
            EntryKind::ServiceDefaults => (EntryBody::ServiceDefaults(decode(body)?), ""),
            EntryKind::ServiceIntentions => (EntryBody::ServiceIntentions(decode(body)?), ""),
            EntryKind::Mesh => (EntryBody::Mesh(decode(body)?), MESH),
        };
        let name = if name.is_empty() { only_name.into() } else { name };
        let mut entry = Self { name, meta, body, create_index: 0, modify_index };
        entry.normalize()?;
        Ok(entry)
    }

    pub fn document(&self) -> impl Serialize {
        let Self { name, meta, create_index, modify_index, .. } = self;
        let body = match &self.body {
            EntryBody::ProxyDefaults(body) => Body::ProxyDefaults(body),
            EntryBody::ServiceDefaults(body) => Body::ServiceDefaults(body),
            EntryBody::ServiceIntentions(body) => Body::ServiceIntentions(body),
            EntryBody::Mesh(body) => Body::Mesh(body),
        };
        let (kind, create_index, modify_index) = (self.kind(), *create_index, *modify_index);
        let name = (kind != EntryKind::Mesh).then_some(name.as_str());
        Document { kind, name, body, meta, create_index, modify_index }
    }

    pub fn kind(&self) -> EntryKind {
        match self.body {
            EntryBody::ProxyDefaults(_) => EntryKind::ProxyDefaults,
            EntryBody::ServiceDefaults(_) => EntryKind::ServiceDefaults,
            EntryBody::ServiceIntentions(_) => EntryKind::ServiceIntentions,
            EntryBody::Mesh(_) => EntryKind::Mesh,
        }
    }

    pub fn key(&self) -> (EntryKind, ServiceName) {
        (self.kind(), ServiceName::new(&self.name))
    }

    /// Fills in what follows from the rest, and checks it all.
    pub fn normalize(&mut self) -> Result<()> {
        let (kind, name) = (self.kind(), self.name.as_str());
        validate_meta_size(&self.meta)?;
        let verdict = match &mut self.body {
            EntryBody::ProxyDefaults(_) if name != GLOBAL => Err("name it \"global\"".into()),
            EntryBody::Mesh(_) if name != MESH => Err("leave its Name out".into()),
            _ if name.is_empty() => Err("Name is required".into()),
            EntryBody::ServiceDefaults(_) if name == WILDCARD => {
                Err("name one service; proxy-defaults applies to all".into())
            }
            EntryBody::ProxyDefaults(body) => body.validate(),
            EntryBody::ServiceDefaults(body) => body.validate(),
            EntryBody::ServiceIntentions(body) => body.normalize(name),
            EntryBody::Mesh(body) => body.tls.validate(),
        };
        verdict.map_err(|fault| Error::Rejected(format!("Invalid {kind} {name:.200?}: {fault}")))
    }
}

fn decode<T: serde::de::DeserializeOwned>(fields: Opaque) -> Result<T> {
    from_document(fields.into(), Unknown::Refuse)
        .map_err(|error| Error::Invalid(format!("Request decoding failed: {error}")))
}

impl MutualTls {
    fn require_built(self) -> Result<(), String> {
        match self {
            Self::Permissive => Err(unbuilt("permissive mTLS", "remove MutualTLSMode")),
            Self::Unset | Self::Strict => Ok(()),
        }
    }
}

impl ProxyDefaults {
    fn validate(&self) -> Result<(), String> {
        ProxyOptions::read(&self.config)?;
        ProxyOptions::require_built(&self.config)?;
        self.mutual_tls_mode.require_built()?;
        self.expose.validate_central()
    }
}

impl ServiceDefaults {
    fn validate(&self) -> Result<(), String> {
        self.mutual_tls_mode.require_built()?;
        super::options::check_header_limit("MaxRequestHeadersKB", self.max_request_headers_kb)?;
        let UpstreamDefaults { overrides, defaults } = &self.upstream_config;
        if defaults.as_ref().is_some_and(|defaults| !defaults.name.is_empty()) {
            return Err("UpstreamConfig.Defaults takes no Name: move it to Overrides".into());
        }
        let mut names = BTreeSet::new();
        let is_faulty = |name: &&String| {
            matches!(name.as_str(), "" | WILDCARD) || !names.insert(name.to_lowercase())
        };
        if let Some(name) = overrides.iter().map(|it| &it.name).find(is_faulty) {
            return Err(format!(
                "each of UpstreamConfig.Overrides must name a service of its own, unlike {name:?}"
            ));
        }
        (overrides.iter().chain(defaults).filter_map(|it| it.passive_health_check.as_ref()))
            .try_for_each(PassiveHealthCheck::validate)?;
        self.expose.validate_central()
    }
}
