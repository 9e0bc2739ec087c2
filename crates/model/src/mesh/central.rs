//! Central defaults under a proxy's own settings. The more particular source wins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::options::folded_key;
use crate::encoding::is_default;
use crate::{
    ConfigEntry, DestinationType, EntryBody, Expose, MeshGateway, MeshQuery, Opaque, Protocol,
    Proxy, ProxyDefaults, ProxyMode, ProxyOptions, Query, ServiceDefaults, ServiceName,
    TransparentProxy, Upstream, UpstreamConfig, UpstreamOptions,
};

impl Proxy {
    /// Asks for the entries that [`Self::with_defaults`] takes.
    pub fn defaults_query(&self) -> Query {
        Query::Mesh(MeshQuery::Defaults(self.services()))
    }

    /// Its own service, and its upstreams'.
    pub fn services(&self) -> BTreeSet<ServiceName> {
        let services = self.upstreams.iter().filter(|upstream| !upstream.is_query());
        let names = services.map(|it| &it.destination_name).chain([&self.destination_service_name]);
        names.filter(|name| !name.is_empty()).map(|name| ServiceName::new(name)).collect()
    }

    /// The proxy as it runs.
    pub fn with_defaults(&self, entries: &[Arc<ConfigEntry>]) -> Self {
        let central = Central::of(entries);
        let own = central.service(&self.destination_service_name);
        let mut proxy = self.clone();
        if let Some(own) = own {
            fill(&mut proxy.config, fields(own.options()));
            proxy.fill_from(own.mode, own.transparent_proxy, own.mesh_gateway, &own.expose);
        }
        if let Some(global) = central.global {
            fill(&mut proxy.config, global.config.clone());
            or(&mut proxy.access_logs, &global.access_logs);
            proxy.fill_from(
                global.mode,
                global.transparent_proxy,
                global.mesh_gateway,
                &global.expose,
            );
        }
        for upstream in &mut proxy.upstreams {
            central.complete(upstream, own);
        }
        proxy
    }

    fn fill_from(
        &mut self,
        mode: ProxyMode,
        transparent: TransparentProxy,
        gateway: MeshGateway,
        expose: &Expose,
    ) {
        or(&mut self.mode, &mode);
        or(&mut self.transparent_proxy.outbound_listener_port, &transparent.outbound_listener_port);
        self.transparent_proxy.dialed_directly |= transparent.dialed_directly;
        or(&mut self.mesh_gateway, &gateway);
        or(&mut self.expose.paths, &expose.paths);
    }
}

struct Central<'a> {
    global: Option<&'a ProxyDefaults>,
    protocol: Protocol,
    services: BTreeMap<ServiceName, &'a ServiceDefaults>,
}

impl<'a> Central<'a> {
    fn of(entries: &'a [Arc<ConfigEntry>]) -> Self {
        let mut central =
            Self { global: None, protocol: Protocol::Unset, services: Default::default() };
        for entry in entries {
            match &entry.body {
                EntryBody::ProxyDefaults(global) => {
                    central.global = Some(global);
                    central.protocol =
                        ProxyOptions::read(&global.config).unwrap_or_default().protocol;
                }
                EntryBody::ServiceDefaults(own) => {
                    central.services.insert(ServiceName::new(&entry.name), own);
                }
                _ => {}
            }
        }
        central
    }

    fn service(&self, name: &str) -> Option<&'a ServiceDefaults> {
        self.services.get(&ServiceName::new(name)).copied()
    }

    fn complete(&self, upstream: &mut Upstream, own: Option<&ServiceDefaults>) {
        or(&mut upstream.destination_type, &DestinationType::Service);
        if upstream.is_query() {
            return;
        }
        let name = ServiceName::new(&upstream.destination_name);
        if let Some(given) = own.map(|own| &own.upstream_config) {
            let named = given.overrides.iter().find(|it| ServiceName::new(&it.name) == name);
            for config in named.into_iter().chain(&given.defaults) {
                fill(&mut upstream.config, fields(config.options()));
                or(&mut upstream.mesh_gateway, &config.mesh_gateway);
            }
        }
        let mut protocol = self.services.get(&name).map(|it| it.protocol).unwrap_or_default();
        or(&mut protocol, &self.protocol);
        fill(&mut upstream.config, fields(UpstreamOptions { protocol, ..Default::default() }));
    }
}

impl ServiceDefaults {
    fn options(&self) -> ProxyOptions {
        let given = |milliseconds: u32| (milliseconds > 0).then_some(milliseconds);
        ProxyOptions {
            protocol: self.protocol,
            local_connect_timeout_ms: given(self.local_connect_timeout_ms),
            local_request_timeout_ms: given(self.local_request_timeout_ms),
            max_inbound_connections: self.max_inbound_connections,
            max_request_headers_kb: self.max_request_headers_kb,
            balance_inbound_connections: self.balance_inbound_connections,
            ..ProxyOptions::default()
        }
    }
}

impl UpstreamConfig {
    pub(super) fn options(&self) -> UpstreamOptions {
        UpstreamOptions {
            protocol: self.protocol,
            connect_timeout_ms: self.connect_timeout_ms,
            limits: self.limits,
            passive_health_check: self.passive_health_check,
            balance_outbound_connections: self.balance_outbound_connections,
            envoy_listener_json: self.envoy_listener_json.clone(),
            envoy_cluster_json: self.envoy_cluster_json.clone(),
        }
    }
}

fn or<T: Clone + Default + PartialEq>(value: &mut T, default: &T) {
    if is_default(value) {
        value.clone_from(default);
    }
}

fn fields(options: impl Serialize) -> Opaque {
    match serde_json::to_value(options) {
        Ok(Value::Object(fields)) => fields,
        _ => Opaque::new(),
    }
}

fn fill(config: &mut Opaque, defaults: Opaque) {
    let own: BTreeSet<_> = config.keys().map(|key| folded_key(key)).collect();
    config.extend(defaults.into_iter().filter(|(key, _)| !own.contains(&folded_key(key))));
}
