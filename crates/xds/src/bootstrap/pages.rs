//! Listeners that each show one harmless part of the admin interface.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde_json::{Value, json};
use tribune_model::{LocalAddress, parse_bind_address};

use super::options::Options;
use super::{address, cluster, tls};

const ADMIN_CLUSTER: &str = "self_admin";
const BACKEND_CLUSTER: &str = "prometheus_backend";

/// What flags add to the proxy's own settings.
#[derive(Default)]
pub struct Pages {
    pub ready: Option<SocketAddr>,
    /// As `ready`, at the address that a gateway is registered with.
    pub gateway_ready: Option<SocketAddr>,
    pub scrape_path: Option<String>,
    /// A local port that Prometheus is given instead of Envoy's own metrics.
    pub scrape_backend: Option<u16>,
    pub scrape_tls: Option<PageTls>,
}

pub struct PageTls {
    /// PEM.
    pub ca: String,
    pub certificate_file: String,
    pub key_file: String,
}

impl Pages {
    /// Clusters, and listeners.
    pub(super) fn render(
        &self,
        options: &Options,
        admin: SocketAddr,
    ) -> Result<(Vec<Value>, Vec<Value>), String> {
        let mut clusters =
            vec![local_cluster(ADMIN_CLUSTER, (reachable(admin.ip()), admin.port()))];
        let mut listeners = Vec::new();
        if let Some(bind) = bind("prometheus_bind_addr", &options.prometheus_bind_addr)? {
            let backend = self.scrape_backend.map(|port| (Ipv4Addr::LOCALHOST, port));
            clusters.extend(backend.map(|backend| local_cluster(BACKEND_CLUSTER, backend)));
            listeners.push(self.prometheus(bind));
        } else if self.scrape_backend.is_some() || self.scrape_tls.is_some() {
            return Err(
                "the -prometheus flags need envoy_prometheus_bind_addr in the proxy's Config"
                    .into(),
            );
        }
        if let Some(bind) = bind("stats_bind_addr", &options.stats_bind_addr)? {
            let route = json!({"cluster": ADMIN_CLUSTER});
            listeners.push(listener("envoy_metrics", bind, json!({"prefix": "/stats"}), route));
        }
        let ready = self.ready.or(bind("ready_bind_addr", &options.ready_bind_addr)?);
        for (name, bind) in [
            ("envoy_ready", ready),
            ("gateway_ready", self.gateway_ready.filter(|it| Some(*it) != ready)),
        ] {
            let route = json!({"cluster": ADMIN_CLUSTER});
            listeners
                .extend(bind.map(|bind| listener(name, bind, json!({"path": "/ready"}), route)));
        }
        Ok((clusters, listeners))
    }

    fn prometheus(&self, bind: SocketAddr) -> Value {
        let path = json!({"path": self.scrape_path.as_deref().unwrap_or("/metrics")});
        let cluster = if self.scrape_backend.is_some() { BACKEND_CLUSTER } else { ADMIN_CLUSTER };
        let route = json!({"cluster": cluster, "prefix_rewrite": "/stats/prometheus"});
        let mut listener = listener("envoy_prometheus_metrics", bind, path, route);
        if let Some(PageTls { ca, certificate_file, key_file }) = &self.scrape_tls {
            let common = json!({
                "tls_certificates": [{
                    "certificate_chain": {"filename": certificate_file},
                    "private_key": {"filename": key_file},
                }],
                "validation_context": {"trusted_ca": {"inline_string": ca}},
            });
            listener["filter_chains"][0]["transport_socket"] =
                tls("DownstreamTlsContext", json!({"common_tls_context": common}));
        }
        listener
    }
}

fn bind(key: &str, text: &str) -> Result<Option<SocketAddr>, String> {
    let bind = (!text.is_empty()).then(|| parse_bind_address(text)).transpose();
    bind.map_err(|fault| format!("Config.envoy_{key}: {fault}"))
}

fn reachable(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    }
}

fn local_cluster(name: &str, to: impl Into<SocketAddr>) -> Value {
    cluster(name, address(&LocalAddress::Tcp(to.into())))
}

fn listener(name: &str, bind: SocketAddr, mut wanted: Value, route: Value) -> Value {
    // Whatever changes Envoy is a POST.
    wanted["headers"] =
        json!([{"name": ":method", "string_match": {"exact": "POST"}, "invert_match": true}]);
    let types = "type.googleapis.com/envoy.extensions.filters";
    let host =
        json!({"name": name, "domains": ["*"], "routes": [{"match": wanted, "route": route}]});
    let manager = json!({
        "@type": format!("{types}.network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": name,
        "normalize_path": true,
        "route_config": {"name": name, "virtual_hosts": [host]},
        "http_filters": [{
            "name": "envoy.filters.http.router",
            "typed_config": {"@type": format!("{types}.http.router.v3.Router")},
        }],
    });
    json!({
        "name": format!("{name}_listener"),
        "address": address(&LocalAddress::Tcp(bind)),
        "filter_chains": [{
            "filters": [{"name": "envoy.filters.network.http_connection_manager", "typed_config": manager}],
        }],
    })
}
