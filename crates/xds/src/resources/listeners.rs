//! What listeners of every role are made of.

use envoy_types::pb::envoy::config::core::v3::TrafficDirection;
use envoy_types::pb::envoy::config::listener::v3::{
    Filter, FilterChain, FilterChainMatch, Listener, ListenerFilter, listener_filter,
};
use envoy_types::pb::envoy::extensions::filters::listener::tls_inspector::v3::TlsInspector;
use envoy_types::pb::envoy::extensions::filters::network::tcp_proxy::v3::{TcpProxy, tcp_proxy};
use envoy_types::pb::envoy::r#type::v3::{HashPolicy, hash_policy};
use envoy_types::util::pack_any;
use prost::Name;
use tribune_mesh::Rule;
use tribune_model::LocalAddress;

use super::Draft;
use super::parts::{local_address, network_filter, number};

/// An instance is listed for a moment after it has gone. Nothing is sent before a connection is
/// made, so trying again repeats nothing.
const CONNECT_ATTEMPTS: u32 = 3;

impl Draft<'_> {
    pub(super) fn tcp_proxy(&self, stat_prefix: &str, cluster: String) -> TcpProxy {
        TcpProxy {
            stat_prefix: stat_prefix.into(),
            cluster_specifier: Some(tcp_proxy::ClusterSpecifier::Cluster(cluster)),
            access_log: self.logs.of_traffic(),
            ..Default::default()
        }
    }

    pub(super) fn tcp_filter(&self, stat_prefix: &str, cluster: String) -> Filter {
        network_filter("tcp_proxy", self.tcp_proxy(stat_prefix, cluster))
    }

    /// `None` if the rules lead nowhere.
    pub(super) fn tcp_filter_by(&mut self, stat_prefix: &str, rules: &[Rule]) -> Option<Filter> {
        let rule = rules.last()?;
        let cluster = self.use_pools(&rule.shares.first()?.pools);
        let policy_specifier = Some(hash_policy::PolicySpecifier::SourceIp(Default::default()));
        let by_source = rule.hash_policies().iter().any(|it| it.source_ip);
        let hash_policy = Vec::from_iter(by_source.then_some(HashPolicy { policy_specifier }));
        let max_connect_attempts = Some(number(CONNECT_ATTEMPTS));
        Some(network_filter(
            "tcp_proxy",
            TcpProxy { hash_policy, max_connect_attempts, ..self.tcp_proxy(stat_prefix, cluster) },
        ))
    }
}

pub fn listener(
    role: &str,
    address: &LocalAddress,
    direction: TrafficDirection,
    filter_chains: Vec<FilterChain>,
) -> Listener {
    Listener {
        name: format!("{role}:{address}"),
        address: Some(local_address(address)),
        traffic_direction: direction.into(),
        filter_chains,
        ..Default::default()
    }
}

/// With no filter, it closes each connection.
pub fn chain(
    wanted: Option<FilterChainMatch>,
    filters: impl IntoIterator<Item = Filter>,
) -> FilterChain {
    FilterChain {
        filter_chain_match: wanted,
        filters: filters.into_iter().collect(),
        ..Default::default()
    }
}

/// `None` for no names, which takes every caller.
pub fn asking_for(server_names: Vec<String>) -> Option<FilterChainMatch> {
    (!server_names.is_empty()).then(|| FilterChainMatch { server_names, ..Default::default() })
}

pub fn listener_filter(name: &str, config: impl Name) -> ListenerFilter {
    ListenerFilter {
        name: format!("envoy.filters.listener.{name}"),
        config_type: Some(listener_filter::ConfigType::TypedConfig(pack_any(config))),
        ..Default::default()
    }
}

/// It finds the name that a caller asks for.
pub fn tls_inspector() -> ListenerFilter {
    listener_filter("tls_inspector", TlsInspector::default())
}
