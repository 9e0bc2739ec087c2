//! All the instances of a service, in one row.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::encoding::is_default;
use crate::{Service, ServiceKind, Status};

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceSummary {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: ServiceKind,
    pub tags: BTreeSet<String>,
    pub instance_count: usize,
    pub instances_passing: usize,
    pub instances_warning: usize,
    pub instances_critical: usize,
    pub external_sources: BTreeSet<String>,
    /// The services whose sidecars these are.
    pub proxy_for: BTreeSet<String>,
    pub upstreams: BTreeSet<String>,
    pub transparent_proxy: bool,
    pub connect_native: bool,
}

impl ServiceSummary {
    pub fn count(&mut self, instance: &Service, status: Status) {
        self.instance_count += 1;
        *match status {
            Status::Passing => &mut self.instances_passing,
            Status::Warning => &mut self.instances_warning,
            Status::Critical => &mut self.instances_critical,
        } += 1;
        self.connect_native |= instance.connect.native;
        include(&mut self.tags, &instance.tags);
        include(
            &mut self.external_sources,
            instance.meta.as_ref().and_then(|it| it.get("external-source")),
        );
        if let Some(proxy) = instance.sidecar() {
            include(&mut self.proxy_for, [&proxy.destination_service_name]);
            include(&mut self.upstreams, proxy.upstreams.iter().map(|it| &it.destination_name));
        }
    }
}

/// Instances mostly agree, so this copies only what is new.
fn include<'a>(set: &mut BTreeSet<String>, names: impl IntoIterator<Item = &'a String>) {
    for name in names {
        if !set.contains(name) {
            set.insert(name.clone());
        }
    }
}
