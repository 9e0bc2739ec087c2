//! The HTTP API's behaviour and limits.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Builder;
use crate::{HttpConfig, Limits};

const DEFAULT_VALUE_BYTES: usize = 512 << 10;

impl Builder<'_> {
    pub(super) fn http(&mut self) -> HttpConfig {
        let settings = self.settings;
        HttpConfig {
            audit_log: self.audit_log(),
            ui: self.ui(),
            block_endpoints: self.block_endpoints(),
            response_headers: self.response_headers(),
            allow_write_from: self.networks("http_config.allow_write_http_from"),
            use_cache: settings.bool("http_config.use_cache").unwrap_or(true),
            default_query_time: settings
                .duration("default_query_time")
                .unwrap_or(Duration::from_secs(300)),
            max_query_time: settings.duration("max_query_time").unwrap_or(Duration::from_secs(600)),
            discovery_max_stale: settings.duration("discovery_max_stale").unwrap_or_default(),
            translate_wan_addrs: settings.is_on("translate_wan_addrs"),
            disable_unprintable_char_filter: settings.is_on("disable_http_unprintable_char_filter"),
            disable_kv_key_validation: settings.is_on("disable_kv_key_validation"),
            enable_debug: settings.bool("enable_debug").unwrap_or(self.dev),
        }
    }

    pub(super) fn limits(&self) -> Limits {
        let positive = |path| self.settings.int::<usize>(path).filter(|number| *number > 0);
        let connections = "limits.http_max_conns_per_client";
        let kv_max_value_size = positive("limits.kv_max_value_size").unwrap_or(DEFAULT_VALUE_BYTES);
        Limits {
            http_max_conns_per_client: self
                .settings
                .get(connections)
                .map_or(Some(200), |_| positive(connections)),
            max_header_bytes: positive("http_config.max_header_bytes").unwrap_or(1 << 20),
            kv_max_value_size,
            txn_max_req_len: positive("limits.txn_max_req_len")
                .unwrap_or(DEFAULT_VALUE_BYTES)
                .max(kv_max_value_size),
        }
    }

    fn block_endpoints(&mut self) -> Vec<String> {
        // A prefix that can never match would leave open what it was meant to close.
        for item in self.settings.items("http_config.block_endpoints") {
            let prefix = item.text();
            if !(prefix.starts_with("/v1/") || "/v1".starts_with(prefix)) {
                let message = format!("{prefix:?} in `http_config.block_endpoints` blocks nothing");
                self.findings.warn(
                    &item.at,
                    message,
                    "write the start of an API path, like \"/v1/kv\"",
                );
            }
        }
        self.settings.texts("http_config.block_endpoints")
    }

    fn response_headers(&mut self) -> BTreeMap<String, String> {
        for (name, setting) in self.settings.entries("http_config.response_headers") {
            let in_token =
                |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
            if name.is_empty() || !name.bytes().all(in_token) {
                let message = format!("{name:?} is not an HTTP header name");
                self.findings.error(
                    &setting.at,
                    message,
                    "use letters, digits and dashes, with no colon",
                );
            } else if setting.text().bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
                let message = format!("the header {name} has a line break or control character");
                self.findings.error(&setting.at, message, "write its value on one line");
            }
        }
        self.settings.text_map("http_config.response_headers")
    }
}
