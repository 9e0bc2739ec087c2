//! Where traffic comes in: from the mesh, from the application, or for an exposed path.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};

use envoy_types::pb::envoy::config::core::v3::TrafficDirection;
use envoy_types::pb::envoy::config::listener::v3::listener::ConnectionBalanceConfig;
use envoy_types::pb::envoy::config::listener::v3::listener::connection_balance_config::{
    BalanceType, ExactBalance,
};
use envoy_types::pb::envoy::config::listener::v3::{
    Filter, FilterChain, FilterChainMatch, Listener,
};
use envoy_types::pb::envoy::extensions::filters::network::connection_limit::v3::ConnectionLimit;
use envoy_types::pb::envoy::extensions::filters::network::tcp_proxy::v3::{TcpProxy, tcp_proxy};
use envoy_types::pb::google::protobuf::UInt64Value;
use tribune_mesh::{Outbound, ProxyPlan, Target};
use tribune_model::{ExposedPath, LocalAddress};

use super::clusters::{self, LOCAL_APP};
use super::parts::{duration, exactly, local_address, network, network_filter};
use super::{http, rbac, tls, transparent};

pub const PUBLIC: &str = "public_listener";

/// With the clusters that it sends to.
pub type Routed = (Listener, Vec<String>);

pub fn all(plan: &ProxyPlan, own_addresses: &[IpAddr]) -> Vec<Routed> {
    let public = (plan.inbound.bind.port() != 0).then(|| (public(plan), vec![LOCAL_APP.into()]));
    let upstreams = plan.outbound.iter().filter_map(|outbound| upstream(plan, outbound));
    let paths = plan.exposed.iter().map(|path| exposed(plan, path, own_addresses));
    public.into_iter().chain(upstreams).chain(paths).chain(transparent::listeners(plan)).collect()
}

pub fn is_public(name: &str) -> bool {
    name.split_once(':').is_some_and(|(role, _)| role == PUBLIC)
}

fn public(plan: &ProxyPlan) -> Listener {
    let inbound = &plan.inbound;
    let mut filters: Vec<_> = inbound.max_connections.map(connection_limit).into_iter().collect();
    match inbound.protocol.is_http() {
        true => filters.push(http::inbound(plan)),
        false => {
            filters.extend([rbac::network(plan), tcp(PUBLIC, LOCAL_APP, inbound.idle_timeout)])
        }
    }
    let chain = FilterChain {
        filters,
        transport_socket: Some(tls::inbound(plan)),
        transport_socket_connect_timeout: Some(duration(inbound.handshake_timeout)),
        ..Default::default()
    };
    Listener {
        connection_balance_config: balance(inbound.exact_balance),
        ..listener(PUBLIC, &LocalAddress::Tcp(inbound.bind), TrafficDirection::Inbound, vec![chain])
    }
}

fn upstream(plan: &ProxyPlan, outbound: &Outbound) -> Option<Routed> {
    let (bind, (filter, cluster)) = (outbound.bind.as_ref()?, upstream_filter(plan, outbound));
    let chain = FilterChain { filters: vec![filter], ..Default::default() };
    let listener = Listener {
        connection_balance_config: balance(outbound.exact_balance),
        ..listener(&outbound.target.to_string(), bind, TrafficDirection::Outbound, vec![chain])
    };
    Some((listener, vec![cluster]))
}

/// With the cluster that it sends to.
pub fn upstream_filter(plan: &ProxyPlan, outbound: &Outbound) -> (Filter, String) {
    let Outbound { target, protocol, .. } = outbound;
    let cluster = target.server_name(&plan.realm);
    let stat_prefix = match target {
        Target::Service(name) => {
            format!("upstream.{name}.default.default.{}", plan.realm.datacenter)
        }
        Target::Query(name) => format!("upstream.prepared_query_{name}"),
    };
    let filter = match protocol.is_http() {
        true => http::outbound(plan, outbound, &stat_prefix, &cluster),
        false => tcp(&stat_prefix, &cluster, None),
    };
    (filter, cluster)
}

fn exposed(plan: &ProxyPlan, path: &ExposedPath, own_addresses: &[IpAddr]) -> Routed {
    let cluster = clusters::exposed_name(path);
    let word: String = path.path.chars().filter(char::is_ascii_alphanumeric).collect();
    let stat_prefix = format!("exposed_path_filter_{word}_{}", path.listener_port);
    let chain = FilterChain {
        filter_chain_match: path.parsed_from_check.then(|| from_agent(own_addresses)),
        filters: vec![http::exposed(plan, path, &stat_prefix, &cluster)],
        ..Default::default()
    };
    let address = LocalAddress::Tcp((plan.inbound.bind.ip(), path.listener_port).into());
    let role = format!("exposed_path_{word}");
    (listener(&role, &address, TrafficDirection::Inbound, vec![chain]), vec![cluster])
}

fn from_agent(own_addresses: &[IpAddr]) -> FilterChainMatch {
    let own = own_addresses.iter().filter(|ip| !ip.is_loopback() && !ip.is_unspecified());
    // Envoy rejects a range that is there twice.
    let own: BTreeSet<_> = own.copied().chain([Ipv6Addr::LOCALHOST.into()]).collect();
    let ranges = own.into_iter().map(exactly).chain([network([127, 0, 0, 0].into(), 8)]);
    FilterChainMatch { source_prefix_ranges: ranges.collect(), ..Default::default() }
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

fn balance(is_exact: bool) -> Option<ConnectionBalanceConfig> {
    let balance_type = Some(BalanceType::ExactBalance(ExactBalance {}));
    is_exact.then_some(ConnectionBalanceConfig { balance_type })
}

pub fn tcp(stat_prefix: &str, cluster: &str, idle_timeout: Option<std::time::Duration>) -> Filter {
    let proxy = TcpProxy {
        idle_timeout: idle_timeout.map(duration),
        stat_prefix: stat_prefix.into(),
        cluster_specifier: Some(tcp_proxy::ClusterSpecifier::Cluster(cluster.into())),
        ..Default::default()
    };
    network_filter("tcp_proxy", proxy)
}

fn connection_limit(limit: u32) -> Filter {
    let limit = ConnectionLimit {
        stat_prefix: "inbound_connection_limit".into(),
        max_connections: Some(UInt64Value { value: limit.into() }),
        ..Default::default()
    };
    network_filter("connection_limit", limit)
}
