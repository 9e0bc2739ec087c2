//! `proxy-defaults`, `service-defaults` and `mesh`: what proxies do unless they say otherwise.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unbuilt;
use crate::encoding::{is_default, word_enum};
use crate::{
    AccessLogs, Balance, DefaultTenant, Expose, MeshGateway, MeshHttp, MeshTls, NoExtensions,
    NoExternalSni, NoLocality, NoRateLimits, NotRemote, Opaque, OutsideAddresses,
    PassiveHealthCheck, Protocol, ProxyMode, ProxyOptions, TransparentProxy, UpstreamLimits,
    WILDCARD,
};

word_enum!(#[derive(Default)] MutualTls, "MutualTLSMode" {
    #[default]
    Unset = "",
    Strict = "strict",
    Permissive = "permissive",
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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
    #[serde(skip_serializing_if = "is_default")]
    pub access_logs: AccessLogs,
    #[serde(skip_serializing)]
    pub envoy_extensions: NoExtensions,
    #[serde(skip_serializing)]
    pub failover_policy: NoLocality,
    #[serde(skip_serializing)]
    pub prioritize_by_locality: NoLocality,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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
    pub external_sni: NoExternalSni,
    #[serde(skip_serializing_if = "is_default")]
    pub destination: OutsideAddresses,
    #[serde(skip_serializing)]
    pub rate_limits: NoRateLimits,
    #[serde(skip_serializing)]
    pub envoy_extensions: NoExtensions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpstreamDefaults {
    #[serde(skip_serializing_if = "is_default")]
    pub overrides: Vec<UpstreamConfig>,
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Option<UpstreamConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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
    #[serde(rename = "EnvoyListenerJSON", skip_serializing_if = "is_default")]
    pub envoy_listener_json: String,
    #[serde(rename = "EnvoyClusterJSON", skip_serializing_if = "is_default")]
    pub envoy_cluster_json: String,
    #[serde(skip_serializing)]
    pub peer: NotRemote,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
}

/// The `mesh` entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct TransparentMesh {
    pub mesh_destinations_only: bool,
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
    pub(super) fn validate(&self) -> Result<(), String> {
        ProxyOptions::read(&self.config)?;
        self.access_logs.validate()?;
        ProxyOptions::require_built(&self.config)?;
        self.mutual_tls_mode.require_built()?;
        self.expose.validate_central()
    }
}

impl ServiceDefaults {
    /// Where it is, if that is not for the catalog to say.
    pub fn outside(&self) -> Option<&OutsideAddresses> {
        Some(&self.destination).filter(|it| !is_default(*it))
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        self.mutual_tls_mode.require_built()?;
        let outside = self.outside().map_or(Ok(()), OutsideAddresses::validate);
        outside.map_err(|fault| format!("Destination: {fault}"))?;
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
        overrides.iter().chain(defaults).try_for_each(|it| it.options().validate())?;
        self.expose.validate_central()
    }
}
