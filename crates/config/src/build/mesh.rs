//! The service mesh: its authority, its first config entries, and the ports for its proxies.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tribune_model::{BUILT_IN_CA, CaConfig, ConfigEntry, MeshSettings};
use tribune_routing::EntrySet;

use super::Builder;
use crate::{Bearing, MeshConfig, Role};

const SERVER_KEYS: &[&str] =
    &["connect.ca_provider", "connect.ca_config", "config_entries.bootstrap"];

impl Builder<'_> {
    pub(super) fn mesh(&mut self, role: Role) -> MeshConfig {
        let settings = self.settings;
        let enabled = settings.bool("connect.enabled") != Some(false);
        let policy = settings.text("default_intention_policy").map(str::to_lowercase);
        let acls_deny = settings.is_on("acl.enabled")
            && settings.string("acl.default_policy").eq_ignore_ascii_case("deny");
        if !role.is_server() {
            self.unused(SERVER_KEYS, "only servers read that");
            if policy.as_deref() == Some("allow") {
                self.unused(
                    &["default_intention_policy"],
                    "a client can deny more than its servers, but not allow more",
                );
            }
        } else if !enabled {
            self.unused(&SERVER_KEYS[..2], "`connect.enabled` is false");
        }
        let allows_others = policy.as_ref().map_or(!acls_deny, |policy| policy == "allow");
        MeshConfig {
            enabled,
            ca: (role.is_server() && enabled).then(|| self.ca()),
            allows_others,
            entries: self
                .entries(&self.settings.text("datacenter").unwrap_or("dc1").to_lowercase()),
            settings: MeshSettings {
                central_defaults: settings.bool("enable_central_service_config") != Some(false),
                denies_by_default: policy.is_some() && !allows_others,
            },
            sidecar_ports: self.port_range("sidecar", 21_000..=21_255),
            exposed_ports: self.port_range("expose", 21_500..=21_755),
        }
    }

    fn ca(&mut self) -> CaConfig {
        let mut config = CaConfig::built_in(self.settings.opaque("connect.ca_config"));
        match self.settings.text("connect.ca_provider") {
            Some(other) if !other.eq_ignore_ascii_case(BUILT_IN_CA) => self.findings.cannot_start(
                self.settings.at("connect.ca_provider"),
                format!("the CA provider {other:?} is one that this build lacks"),
                "remove it for the built-in CA, which takes your own `private_key` and `root_cert`",
            ),
            _ => {
                if let Some(unused) = config.unused() {
                    let at = self.settings.at("connect.ca_config");
                    self.findings.bearing(Bearing::Harmless).warn(
                        at,
                        unused,
                        "remove that to silence this",
                    );
                }
                if let Err(fault) = config.settings() {
                    let (at, message) =
                        (self.settings.at("connect.ca_config"), "`connect.ca_config` is invalid");
                    self.findings.error(at, message, fault);
                    config = CaConfig::default();
                }
            }
        }
        config
    }

    fn entries(&mut self, datacenter: &str) -> Vec<ConfigEntry> {
        let (mut entries, mut keys) = (Vec::new(), BTreeSet::new());
        for (block, at) in self.settings.blocks("config_entries.bootstrap") {
            match ConfigEntry::from_document(block.clone()) {
                Ok(entry) if keys.insert(entry.key()) => entries.push((entry, at)),
                Ok(entry) => {
                    let message =
                        format!("the {} entry {:?} is given twice", entry.kind(), entry.name);
                    self.findings.error(at, message, "merge the two");
                }
                Err(error) if tribune_model::is_unbuilt(&error) => {
                    self.findings.cannot_start(at, "this config entry cannot be honoured", error);
                }
                Err(error) => self.findings.error(at, "this config entry is invalid", error),
            }
        }
        // A new cluster has no other entries, and would start without those that it refused.
        let all = EntrySet::from_iter(entries.iter().map(|(entry, _)| Arc::new(entry.clone())));
        for (entry, at) in &entries {
            if let Err(fault) = tribune_routing::check(&all, entry) {
                self.findings.error(*at, "this config entry conflicts with the others", fault);
            }
            for warning in entry.warnings(datacenter) {
                self.findings.warn(*at, "this config entry may not do what it says", warning);
            }
        }
        entries.into_iter().map(|(entry, _)| entry).collect()
    }

    /// Empty if either end is turned off.
    fn port_range(&mut self, kind: &str, default: RangeInclusive<u16>) -> RangeInclusive<u16> {
        let [min, max] = ["min", "max"].map(|end| format!("ports.{kind}_{end}_port"));
        let ends = self.port(&min, *default.start()).zip(self.port(&max, *default.end()));
        let (first, last) = ends.unwrap_or((1, 0));
        if ends.is_some() && first > last {
            let at = self.settings.at(&min).or(self.settings.at(&max));
            self.findings.error(
                at,
                format!("`{min}` is {first}, above `{max}` at {last}"),
                "set both",
            );
        }
        first..=last
    }
}
