//! The DNS server's settings.

use tribune_model::{DnsSettings, RecursorStrategy, Soa};

use super::Builder;
use super::addresses::{host_and_port, is_host_name};

const DNS_PORT: u16 = 53;

impl Builder<'_> {
    pub(super) fn dns(&mut self, datacenter: &str) -> DnsSettings {
        let (settings, default) = (self.settings, DnsSettings::default());
        let domain = self.domain("domain").unwrap_or(default.domain);
        let service_ttl = settings.entries("dns_config.service_ttl");
        let positive = |path| settings.duration(path).filter(|duration| !duration.is_zero());
        DnsSettings {
            alt_domain: self.alt_domain(&domain, datacenter),
            domain,
            recursors: self.recursors(),
            recursor_strategy: match settings.text("dns_config.recursor_strategy") {
                Some("random") => RecursorStrategy::Random,
                _ => RecursorStrategy::Sequential,
            },
            recursor_timeout: positive("dns_config.recursor_timeout")
                .unwrap_or(default.recursor_timeout),
            // Answers always come from replies that are kept current, so this is all that `use_cache` adds.
            allow_stale: settings.is_on("dns_config.use_cache")
                || settings.bool("dns_config.allow_stale").unwrap_or(default.allow_stale),
            max_stale: settings.duration("dns_config.max_stale").unwrap_or(default.max_stale),
            node_ttl: settings.duration("dns_config.node_ttl").unwrap_or(default.node_ttl),
            service_ttl: service_ttl
                .filter_map(|(name, ttl)| Some((name.to_lowercase(), ttl.duration()?)))
                .collect(),
            only_passing: settings.is_on("dns_config.only_passing"),
            enable_truncate: settings.is_on("dns_config.enable_truncate"),
            udp_answer_limit: settings
                .int("dns_config.udp_answer_limit")
                .unwrap_or(default.udp_answer_limit),
            a_record_limit: settings
                .int("dns_config.a_record_limit")
                .unwrap_or(default.a_record_limit),
            disable_compression: settings.is_on("dns_config.disable_compression"),
            enable_additional_node_meta_txt: settings
                .bool("dns_config.enable_additional_node_meta_txt")
                .unwrap_or(default.enable_additional_node_meta_txt),
            soa: Soa {
                refresh: settings.int("dns_config.soa.refresh").unwrap_or(default.soa.refresh),
                retry: settings.int("dns_config.soa.retry").unwrap_or(default.soa.retry),
                expire: settings.int("dns_config.soa.expire").unwrap_or(default.soa.expire),
                min_ttl: settings.int("dns_config.soa.min_ttl").unwrap_or(default.soa.min_ttl),
            },
        }
    }

    fn domain(&mut self, path: &str) -> Option<String> {
        let domain = self.settings.text(path)?.trim().trim_matches('.').to_lowercase();
        if !is_host_name(&domain) {
            let message = format!("`{path}` is not a DNS name");
            self.findings.error(
                self.settings.at(path),
                message,
                "write it like \"consul\" or \"consul.example.com\"",
            );
        }
        Some(domain)
    }

    fn alt_domain(&mut self, domain: &str, datacenter: &str) -> Option<String> {
        let alt = self.domain("alt_domain")?;
        let first = alt.split('.').next().unwrap_or_default();
        let reserved = ["service", "connect", "node", "query", "addr", datacenter];
        if reserved.contains(&first) && alt.ends_with(&format!(".{domain}")) {
            let message = format!("`alt_domain` would hide the lookups under {alt}");
            self.findings.error(
                self.settings.at("alt_domain"),
                message,
                format!("start it with a label other than {first}"),
            );
        }
        Some(alt)
    }

    fn recursors(&mut self) -> Vec<String> {
        let mut recursors = Vec::new();
        for item in self.settings.items("recursors") {
            for word in self.expand("recursors", item) {
                match host_and_port(&word, DNS_PORT) {
                    Some(recursor) if recursors.contains(&recursor) => {}
                    Some(recursor) => recursors.push(recursor),
                    None => self.findings.error(
                        &item.at,
                        format!("{word:?} in `recursors` is not the address of a DNS server"),
                        "write it like \"10.0.0.2\", \"10.0.0.2:5353\" or \"[fd00::2]:53\"",
                    ),
                }
            }
        }
        recursors
    }
}
