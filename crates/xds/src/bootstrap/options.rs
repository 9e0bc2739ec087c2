//! The keys of a proxy's `Config` that go into its bootstrap.

use serde::Deserialize;
use serde_json::Value;
use tribune_gostyle::GoDuration;
use tribune_gostyle::json::{Unknown, from_document};
use tribune_model::Opaque;

const PREFIX: &str = "envoy_";

macro_rules! options {
    ($($field:ident: $type:ty,)+) => {
        /// Each is named without its prefix. Empty text is unset.
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub struct Options {
            $(pub $field: $type,)+
        }

        const KNOWN: &[&str] = &[$(stringify!($field)),+];
    };
}

options! {
    statsd_url: String,
    dogstatsd_url: String,
    stats_tags: Vec<String>,
    stats_flush_interval: Option<GoDuration>,
    prometheus_bind_addr: String,
    stats_bind_addr: String,
    ready_bind_addr: String,
    extra_static_clusters_json: String,
    extra_static_listeners_json: String,
    extra_stats_sinks_json: String,
    stats_config_json: String,
    tracing_json: String,
}

/// The keys that go into what Envoy is sent later.
const DYNAMIC: [&str; 7] = [
    "public_listener_json",
    "local_cluster_json",
    "listener_tracing_json",
    "gateway_no_default_bind",
    "gateway_bind_addresses",
    "gateway_bind_tagged_addresses",
    "dns_discovery_type",
];

impl Options {
    pub fn read(config: &Opaque) -> Result<Self, String> {
        let own = config.iter().filter_map(|(key, value)| Some((unprefixed(key)?, value.clone())));
        from_document(own.collect(), Unknown::Ignore)
            .map_err(|error| format!("Config.{PREFIX}{error}"))
    }

    pub fn extra_clusters(&self) -> Result<Vec<Value>, String> {
        list("extra_static_clusters_json", &self.extra_static_clusters_json)
    }

    pub fn extra_listeners(&self) -> Result<Vec<Value>, String> {
        list("extra_static_listeners_json", &self.extra_static_listeners_json)
    }

    pub fn extra_sinks(&self) -> Result<Vec<Value>, String> {
        list("extra_stats_sinks_json", &self.extra_stats_sinks_json)
    }

    pub fn stats_config(&self) -> Result<Option<Value>, String> {
        Ok(list("stats_config_json", &self.stats_config_json)?.pop())
    }

    pub fn tracing(&self) -> Result<Option<Value>, String> {
        Ok(list("tracing_json", &self.tracing_json)?.pop())
    }
}

pub fn warnings(config: &Opaque) -> Vec<String> {
    let is_known = |key: String| KNOWN.contains(&&*key) || DYNAMIC.contains(&&*key);
    let is_unknown = |key: &&String| unprefixed(key).is_some_and(|it| !is_known(it));
    config.keys().filter(is_unknown).map(|key| format!("Config.{key} has no effect")).collect()
}

fn unprefixed(key: &str) -> Option<String> {
    key.to_ascii_lowercase().strip_prefix(PREFIX).map(String::from)
}

/// Values with commas between them.
fn list(key: &str, text: &str) -> Result<Vec<Value>, String> {
    serde_json::from_str(&format!("[{}]", text.trim().trim_end_matches(',')))
        .map_err(|error| format!("Config.{PREFIX}{key} is not JSON: {error}"))
}
