//! The keys of a proxy's and an upstream's `Config` that shape its listeners. Other keys are for
//! the Envoy bootstrap, or for proxies of other makes.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use tribune_gostyle::GoDuration;
use tribune_gostyle::json::{Unknown, from_document};

use super::unbuilt;
use crate::encoding::{is_default, word_enum};
use crate::{Protocol, ServiceAddress};

/// Settings that are stored as they were given.
pub type Opaque = serde_json::Map<String, Value>;

/// Well within what the log and the wire can carry.
const MAX_DEPTH: usize = 16;
/// Envoy rejects a listener that asks for more.
const MAX_REQUEST_HEADERS_KB: u32 = 8192;

word_enum!(#[derive(Default)] Balance, "way to balance connections" {
    #[default]
    Unset = "",
    Exact = "exact_balance",
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProxyOptions {
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "is_default")]
    pub bind_address: String,
    #[serde(skip_serializing_if = "is_default")]
    pub bind_port: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub local_connect_timeout_ms: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub local_request_timeout_ms: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub local_idle_timeout_ms: Option<u32>,
    /// The built-in proxy's.
    #[serde(skip_serializing_if = "is_default")]
    pub handshake_timeout_ms: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_inbound_connections: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub max_request_headers_kb: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub balance_inbound_connections: Balance,
    #[serde(skip_serializing_if = "is_default")]
    pub envoy_public_listener_json: String,
    #[serde(skip_serializing_if = "is_default")]
    pub envoy_local_cluster_json: String,
    #[serde(skip_serializing_if = "is_default")]
    pub envoy_listener_tracing_json: String,
}

word_enum!(#[derive(Default)] DnsDiscovery, "envoy_dns_discovery_type" {
    /// Each new connection goes to the first address that the name has.
    #[default]
    Logical = "LOGICAL_DNS" | "",
    /// Every address is an instance.
    Strict = "STRICT_DNS",
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct GatewayOptions {
    pub connect_timeout_ms: u32,
    pub envoy_gateway_no_default_bind: bool,
    pub envoy_gateway_bind_tagged_addresses: bool,
    pub envoy_gateway_bind_addresses: BTreeMap<String, ServiceAddress>,
    pub envoy_dns_discovery_type: DnsDiscovery,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UpstreamOptions {
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "is_default")]
    pub connect_timeout_ms: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Option<UpstreamLimits>,
    #[serde(skip_serializing_if = "is_default")]
    pub passive_health_check: Option<PassiveHealthCheck>,
    #[serde(skip_serializing_if = "is_default")]
    pub balance_outbound_connections: Balance,
    #[serde(skip_serializing_if = "is_default")]
    pub envoy_listener_json: String,
    #[serde(skip_serializing_if = "is_default")]
    pub envoy_cluster_json: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpstreamLimits {
    pub max_connections: Option<u32>,
    pub max_pending_requests: Option<u32>,
    pub max_concurrent_requests: Option<u32>,
}

/// When Envoy stops sending to an instance that keeps failing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct PassiveHealthCheck {
    #[serde(skip_serializing_if = "is_default")]
    pub interval: Nanoseconds,
    pub max_failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub enforcing_consecutive5xx: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_ejection_percent: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub base_ejection_time: Option<Nanoseconds>,
}

/// A duration that is read in either of Go's forms, and written as a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Nanoseconds(pub Duration);

crate::encoding::schema!(Nanoseconds, {});

impl Nanoseconds {
    pub fn non_zero(self) -> Option<Duration> {
        GoDuration(self.0).non_zero()
    }
}

impl Serialize for Nanoseconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.0.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl<'de> Deserialize<'de> for Nanoseconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        GoDuration::deserialize(deserializer).map(|duration| Self(duration.0))
    }
}

impl ProxyOptions {
    pub fn read(config: &Opaque) -> Result<Self, String> {
        let options: Self = read(config)?;
        crate::local_ip("Config.bind_address", &options.bind_address)?;
        check_header_limit("Config.max_request_headers_kb", options.max_request_headers_kb)?;
        json_object("envoy_public_listener_json", &options.envoy_public_listener_json)?;
        json_object("envoy_local_cluster_json", &options.envoy_local_cluster_json)?;
        json_object("envoy_listener_tracing_json", &options.envoy_listener_tracing_json)?;
        Ok(options)
    }

    pub(super) fn require_built(config: &Opaque) -> Result<(), String> {
        let is_template = |key: &str| is_same_key(key, "envoy_bootstrap_json_tpl");
        match config.iter().find(|(key, value)| is_template(key) && *value != "") {
            Some((key, _)) => Err(unbuilt(
                "Go templates",
                &format!("remove {key}, and use the envoy_extra_* keys"),
            )),
            None => Ok(()),
        }
    }
}

impl GatewayOptions {
    pub fn read(config: &Opaque) -> Result<Self, String> {
        let options: Self = read(config)?;
        for bind in options.envoy_gateway_bind_addresses.values() {
            crate::local_ip("Config.envoy_gateway_bind_addresses", &bind.address)?;
        }
        Ok(options)
    }
}

impl UpstreamOptions {
    pub fn read(config: &Opaque) -> Result<Self, String> {
        let options: Self = read(config)?;
        options.validate().map(|()| options)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        json_object("envoy_listener_json", &self.envoy_listener_json)?;
        json_object("envoy_cluster_json", &self.envoy_cluster_json)?;
        self.passive_health_check.iter().try_for_each(PassiveHealthCheck::validate)
    }
}

impl PassiveHealthCheck {
    pub(super) fn validate(&self) -> Result<(), String> {
        match self.enforcing_consecutive5xx.max(self.max_ejection_percent) {
            Some(101..) => Err("a passive health check's percentages must be at most 100".into()),
            _ => Ok(()),
        }
    }
}

pub(super) fn check_header_limit(field: &str, kibibytes: Option<u32>) -> Result<(), String> {
    match kibibytes.is_some_and(|it| it > MAX_REQUEST_HEADERS_KB) {
        true => Err(format!("{field} may be at most {MAX_REQUEST_HEADERS_KB}")),
        false => Ok(()),
    }
}

/// Keys match in any case, and with or without underscores.
pub(super) fn folded_key(key: &str) -> String {
    key.replace('_', "").to_ascii_lowercase()
}

pub(super) fn is_same_key(one: &str, other: &str) -> bool {
    folded_key(one) == folded_key(other)
}

pub(super) fn require_shallow(config: &Opaque) -> Result<(), String> {
    match config.values().any(|value| is_deeper(value, MAX_DEPTH)) {
        true => Err(format!("Config may nest {MAX_DEPTH} deep")),
        false => Ok(()),
    }
}

fn read<T: DeserializeOwned>(config: &Opaque) -> Result<T, String> {
    require_shallow(config)?;
    from_document(config.clone().into(), Unknown::Ignore).map_err(|error| format!("Config.{error}"))
}

fn is_deeper(value: &Value, depth: usize) -> bool {
    match value {
        _ if depth == 0 => true,
        Value::Array(items) => items.iter().any(|item| is_deeper(item, depth - 1)),
        Value::Object(fields) => fields.values().any(|field| is_deeper(field, depth - 1)),
        _ => false,
    }
}

/// Of a setting that holds JSON as text. Blank is `None`.
pub fn json_object(field: &str, text: &str) -> Result<Option<Opaque>, String> {
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty());
    let parsed = text.map(serde_json::from_str).transpose();
    parsed.map_err(|error| format!("{field} is not a JSON object: {error}"))
}
