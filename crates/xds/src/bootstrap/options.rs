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
    bootstrap_json_tpl: String,
}

impl Options {
    pub fn read(config: &Opaque) -> Result<Self, String> {
        let own = config.iter().filter_map(|(key, value)| Some((unprefixed(key)?, value.clone())));
        let options: Self = from_document(own.collect(), Unknown::Ignore)
            .map_err(|error| format!("Config.{PREFIX}{error}"))?;
        if !options.bootstrap_json_tpl.is_empty() {
            return Err("this version of tribune does not have Go templates: replace \
                        envoy_bootstrap_json_tpl with the envoy_extra_* keys"
                .into());
        }
        Ok(options)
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
    let is_unknown = |key: &&String| unprefixed(key).is_some_and(|it| !KNOWN.contains(&&*it));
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
