//! The file that Envoy starts from: who it is, where its agent is, and how it reports.

mod options;
mod pages;
mod stats;

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::listener::v3::Listener;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::Tracing;
use serde_json::{Value, json};
use tribune_model::{LocalAddress, Proxy, ProxyOptions, Secret, Service, UpstreamOptions};

use self::options::Options;
pub use self::pages::{PageTls, Pages};
use crate::resources::overrides;

const AGENT_CLUSTER: &str = "local_agent";
const TLS_TYPES: &str = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3";

pub struct Bootstrap {
    /// The proxy, with its central defaults.
    pub service: Service,
    pub datacenter: String,
    /// Set if the proxy has no agent.
    pub node_name: Option<String>,
    pub token: Option<Secret>,
    pub agent: AgentAddress,
    /// What verifies the agent, as PEM. Without it Envoy speaks plaintext.
    pub agent_ca: Option<String>,
    pub admin: std::net::SocketAddr,
    pub admin_log_path: Option<String>,
    pub pages: Pages,
    pub omit_deprecated_tags: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentAddress {
    /// Envoy looks a name up again whenever it reconnects.
    Host(String, u16),
    /// As Envoy will see it, so it may be relative to Envoy's directory.
    Unix(String),
}

pub struct Rendered {
    pub document: Value,
    pub warnings: Vec<String>,
}

impl Bootstrap {
    /// `variable` looks up the environment, which the addresses of sinks may name.
    pub fn render(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Rendered, String> {
        let id = &self.service.id;
        let proxy = (self.service.as_proxy())
            .ok_or_else(|| format!("{id:?} is not a proxy: name it with -sidecar-for"))?;
        proxy.require_runnable(&self.datacenter).map_err(|invalid| invalid.message)?;
        let (options, name) = (Options::read(&proxy.config)?, self.service.identity());
        check_overrides(&proxy)?;

        let (mut clusters, mut listeners) = self.pages.render(&options, self.admin)?;
        clusters.insert(0, self.agent_cluster());
        clusters.extend(options.extra_clusters()?);
        listeners.extend(options.extra_listeners()?);
        let tags = || stats::config(name, &self.datacenter, &options, self.omit_deprecated_tags);
        let mut document = json!({
            "node": {"cluster": name, "id": id, "metadata": self.metadata()},
            "admin": self.admin(),
            // Envoy's own limit of 100 would reject a route's regex of a few dozen characters.
            "layered_runtime": {"layers": [{"name": "base", "static_layer": {"re2.max_program_size.error_level": 1 << 20}}]},
            "static_resources": {"clusters": clusters, "listeners": listeners},
            "dynamic_resources": self.dynamic_resources(),
            "stats_sinks": stats::sinks(&options, variable)?,
            "stats_config": options.stats_config()?.unwrap_or_else(tags),
        });
        if let Some(interval) = options.stats_flush_interval {
            document["stats_flush_interval"] = format!("{}s", interval.0.as_secs_f64()).into();
        }
        if let Some(tracing) = options.tracing()? {
            document["tracing"] = tracing;
        }
        Ok(Rendered { document, warnings: options::warnings(&proxy.config) })
    }

    fn metadata(&self) -> Value {
        let mut metadata = json!({"namespace": "default", "partition": "default"});
        if let Some(node) = &self.node_name {
            metadata["node_name"] = node.as_str().into();
        }
        metadata
    }

    fn admin(&self) -> Value {
        let file = "type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog";
        let log = |path| json!({"name": "file", "typed_config": {"@type": file, "path": path}});
        json!({
            "address": address(&LocalAddress::Tcp(self.admin)),
            "access_log": Vec::from_iter(self.admin_log_path.as_ref().map(log)),
        })
    }

    fn agent_cluster(&self) -> Value {
        let mut cluster = match &self.agent {
            AgentAddress::Unix(path) => cluster(AGENT_CLUSTER, json!({"pipe": {"path": path}})),
            AgentAddress::Host(host, port) => {
                let mut cluster = cluster(AGENT_CLUSTER, socket(host, *port));
                if host.parse::<std::net::IpAddr>().is_err() {
                    cluster["type"] = "STRICT_DNS".into();
                    cluster["dns_lookup_family"] = "V4_PREFERRED".into();
                }
                cluster
            }
        };
        let options = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
        // An agent that has vanished would otherwise leave the proxy on old intentions for hours.
        let http2 = json!({"connection_keepalive": {"interval": "30s", "timeout": "20s"}});
        cluster["typed_extension_protocol_options"] = json!({options: {
            "@type": format!("type.googleapis.com/{options}"),
            "explicit_http_config": {"http2_protocol_options": http2},
        }});
        if let Some(ca) = &self.agent_ca {
            let common = json!({
                "validation_context": {"trusted_ca": {"inline_string": ca}},
                "tls_params": {"tls_maximum_protocol_version": "TLSv1_3"},
                "alpn_protocols": ["h2"],
            });
            cluster["transport_socket"] =
                tls("UpstreamTlsContext", json!({"common_tls_context": common}));
        }
        cluster
    }

    fn dynamic_resources(&self) -> Value {
        // With no time limit, Envoy is not ready until it has been configured.
        let source =
            json!({"ads": {}, "resource_api_version": "V3", "initial_fetch_timeout": "0s"});
        let token = self.token.as_ref().map(|it| json!({"key": "x-consul-token", "value": it.0}));
        let backoff = json!({"base_interval": "0.5s", "max_interval": "5s"});
        json!({
            "lds_config": source,
            "cds_config": source,
            "ads_config": {
                "api_type": "DELTA_GRPC",
                "transport_api_version": "V3",
                "grpc_services": [{
                    "initial_metadata": Vec::from_iter(token),
                    "envoy_grpc": {
                        "cluster_name": AGENT_CLUSTER,
                        "retry_policy": {"retry_back_off": backoff},
                    },
                }],
            },
        })
    }
}

/// The agent would only log a mistake in one, and leave Envoy waiting.
fn check_overrides(proxy: &Proxy) -> Result<(), String> {
    let own = ProxyOptions::read(&proxy.config)?;
    overrides::read::<Listener>("envoy_public_listener_json", &own.envoy_public_listener_json)?;
    overrides::read::<Cluster>("envoy_local_cluster_json", &own.envoy_local_cluster_json)?;
    overrides::read::<Tracing>("envoy_listener_tracing_json", &own.envoy_listener_tracing_json)?;
    proxy.upstreams.iter().try_for_each(|upstream| {
        let options = UpstreamOptions::read(&upstream.config)?;
        overrides::read::<Listener>("envoy_listener_json", &options.envoy_listener_json)?;
        overrides::read::<Cluster>("envoy_cluster_json", &options.envoy_cluster_json).map(drop)
    })
}

fn socket(host: &str, port: u16) -> Value {
    json!({"socket_address": {"address": host, "port_value": port}})
}

fn address(address: &LocalAddress) -> Value {
    match address {
        LocalAddress::Tcp(address) => socket(&address.ip().to_string(), address.port()),
        LocalAddress::Unix { path, .. } => json!({"pipe": {"path": path}}),
    }
}

fn cluster(name: &str, address: Value) -> Value {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address}}]}]);
    json!({
        "name": name,
        "type": "STATIC",
        "connect_timeout": "5s",
        "load_assignment": {"cluster_name": name, "endpoints": endpoints},
    })
}

fn tls(kind: &str, mut context: Value) -> Value {
    context["@type"] = format!("{TLS_TYPES}.{kind}").into();
    json!({"name": "tls", "typed_config": context})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(config: Value) -> Result<Rendered, String> {
        let service =
            json!({"ID": "p", "Proxy": {"DestinationServiceName": "web", "Config": config}});
        let bootstrap = Bootstrap {
            service: serde_json::from_value(service).unwrap(),
            datacenter: "dc1".into(),
            node_name: None,
            token: None,
            agent: AgentAddress::Unix("relative.sock".into()),
            agent_ca: None,
            admin: ([0, 0, 0, 0], 19000).into(),
            admin_log_path: None,
            pages: Pages::default(),
            omit_deprecated_tags: true,
        };
        bootstrap.render(|name| (name == "HOST_IP").then(|| "10.0.0.9".into()))
    }

    #[test]
    fn a_sink_may_be_named_by_a_variable() {
        let config = json!({"envoy_dogstatsd_url": "udp://${HOST_IP}:8125"});
        let sink = &render(config).unwrap().document["stats_sinks"][0];
        assert_eq!(sink["typed_config"]["address"], socket("10.0.0.9", 8125));
    }

    #[test]
    fn extra_resources_are_a_list_without_its_brackets() {
        let config = json!({"envoy_extra_static_clusters_json": r#"{"name": "a"}, {"name": "b"}"#});
        let clusters = &render(config).unwrap().document["static_resources"]["clusters"];
        assert_eq!([&clusters[2]["name"], &clusters[3]["name"]], ["a", "b"]);
    }

    #[test]
    fn a_mistake_is_named_by_its_key() {
        for (key, value, phrase) in [
            ("envoy_statsd_url", "tcp://10.0.0.1:1", "udp://"),
            ("envoy_statsd_url", "$ABSENT", "ABSENT is not set"),
            ("envoy_prometheus_bind_addr", "9102", "address:port"),
            ("envoy_tracing_json", "{", "not JSON"),
            ("envoy_bootstrap_json_tpl", "{}", "does not have"),
            ("envoy_local_cluster_json", r#"{"conect_timeout": "1s"}"#, "conect_timeout"),
        ] {
            let error = render(json!({key: value})).err().unwrap();
            assert!(error.contains(key) && error.contains(phrase), "{error}");
        }
        let warnings = render(json!({"envoy_statsd_uri": "", "own": 1})).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.contains("envoy_statsd_uri")));
    }
}
