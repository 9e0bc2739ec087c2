//! Settings that the config produces and an edge consumes, without either knowing the other.

use std::collections::BTreeMap;
use std::time::Duration;

/// `dns_config`, and the DNS keys beside it. The defaults are Consul's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DnsSettings {
    /// In lower case and without the final dot, as is `alt_domain`.
    pub domain: String,
    pub alt_domain: Option<String>,
    /// Each is `host:port`, with the port filled in and an IPv6 host in brackets.
    pub recursors: Vec<String>,
    pub recursor_strategy: RecursorStrategy,
    pub recursor_timeout: Duration,
    pub allow_stale: bool,
    pub max_stale: Duration,
    pub node_ttl: Duration,
    /// By service name. A key that ends in `*` is a prefix, and the longest match wins.
    pub service_ttl: BTreeMap<String, Duration>,
    pub only_passing: bool,
    pub enable_truncate: bool,
    pub udp_answer_limit: usize,
    /// 0 for no limit.
    pub a_record_limit: usize,
    pub disable_compression: bool,
    pub enable_additional_node_meta_txt: bool,
    pub soa: Soa,
}

impl Default for DnsSettings {
    fn default() -> Self {
        Self {
            domain: "consul".into(),
            alt_domain: None,
            recursors: Vec::new(),
            recursor_strategy: RecursorStrategy::Sequential,
            recursor_timeout: Duration::from_secs(2),
            allow_stale: true,
            max_stale: Duration::from_secs(87_600 * 3600),
            node_ttl: Duration::ZERO,
            service_ttl: BTreeMap::new(),
            only_passing: false,
            enable_truncate: false,
            udp_answer_limit: 3,
            a_record_limit: 0,
            disable_compression: false,
            enable_additional_node_meta_txt: true,
            soa: Soa { refresh: 3600, retry: 600, expire: 86_400, min_ttl: 0 },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecursorStrategy {
    Sequential,
    Random,
}

/// In seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Soa {
    pub refresh: u32,
    pub retry: u32,
    pub expire: u32,
    pub min_ttl: u32,
}
