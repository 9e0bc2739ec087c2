//! Where traffic goes: to the application, or to a pool of instances.

use std::collections::HashMap;
use std::time::Duration;

use envoy_types::pb::envoy::config::cluster::v3::circuit_breakers::Thresholds;
use envoy_types::pb::envoy::config::cluster::v3::cluster::{
    ClusterDiscoveryType, CommonLbConfig, CustomClusterType, DiscoveryType, DnsLookupFamily,
    EdsClusterConfig, LbConfig, LbPolicy, LeastRequestLbConfig, RingHashLbConfig,
};
use envoy_types::pb::envoy::config::cluster::v3::{CircuitBreakers, Cluster, OutlierDetection};
use envoy_types::pb::envoy::config::endpoint::v3::ClusterLoadAssignment;
use envoy_types::pb::envoy::extensions::clusters::aggregate::v3 as aggregate;
use envoy_types::pb::envoy::extensions::upstreams::http::v3::HttpProtocolOptions;
use envoy_types::pb::envoy::extensions::upstreams::http::v3::http_protocol_options::explicit_http_config::ProtocolConfig;
use envoy_types::pb::envoy::extensions::upstreams::http::v3::http_protocol_options::{
    ExplicitHttpConfig, UpstreamProtocolOptions,
};
use envoy_types::pb::envoy::r#type::v3::Percent;
use envoy_types::pb::google::protobuf::{Any, UInt64Value};
use envoy_types::util::pack_any;
use prost::Name;
use tribune_mesh::{Dialing, Pool, Setting};
use tribune_model::{
    BalancingPolicy, DnsDiscovery, LoadBalancer, LocalAddress, PassiveHealthCheck, Protocol,
    UpstreamLimits,
};

use super::endpoints::{Shape, assignment};
use super::parts::{duration, host_and_port, local_address, number, same_stream};
use super::tls;

/// A cluster that cannot be made until its members are known.
pub struct Upstream {
    pub name: String,
    pub pool: Pool,
    pub(super) custom: Option<Box<Cluster>>,
    pub(super) dns_discovery: DnsDiscovery,
}

impl Upstream {
    pub(super) fn cluster(&self, setting: &Setting, shape: &Shape) -> Cluster {
        let Pool { name: server_name, link, dialing, balancer, .. } = &self.pool;
        let transport_socket = match link {
            Some(link) => tls::to_linked(link, dialing.protocol),
            None => Some(tls::outbound(setting, server_name, shape.service.as_ref())),
        };
        if let Some(custom) = &self.custom {
            return Cluster { name: self.name.clone(), transport_socket, ..Cluster::clone(custom) };
        }
        let (lb_policy, lb_config) = balancing(balancer);
        let cluster = Cluster {
            outlier_detection: Some(outlier_detection(dialing.ejection)),
            lb_policy: lb_policy.into(),
            lb_config,
            // An ejected instance stays ejected, however few are left.
            common_lb_config: Some(CommonLbConfig {
                healthy_panic_threshold: Some(Percent { value: 0.0 }),
                ..Default::default()
            }),
            transport_socket,
            ..dialed(self.name.clone(), dialing)
        };
        let Some(listed) = &shape.listed else {
            let eds_cluster_config =
                Some(EdsClusterConfig { eds_config: same_stream(), ..Default::default() });
            return Cluster {
                cluster_discovery_type: discovery(DiscoveryType::Eds),
                eds_cluster_config,
                ..cluster
            };
        };
        // Envoy allows a logical cluster only one name.
        let is_logical = self.dns_discovery == DnsDiscovery::Logical
            && listed.endpoints.iter().map(|it| it.lb_endpoints.len()).sum::<usize>() == 1;
        resolved(cluster, listed.clone(), is_logical)
    }
}

/// One at a fixed address on this machine, or with none.
pub fn local(name: String, address: Option<&LocalAddress>, dialing: &Dialing) -> Cluster {
    Cluster {
        cluster_discovery_type: discovery(DiscoveryType::Static),
        load_assignment: Some(assignment(&name, address.map(|it| (local_address(it), 1)))),
        ..dialed(name, dialing)
    }
}

/// One at a name that Envoy looks up, or at an address.
pub fn by_name(
    name: String,
    (host, port): (&str, u16),
    is_logical: bool,
    connect_timeout: Option<Duration>,
) -> Cluster {
    let load_assignment = assignment(&name, [(host_and_port(host, port), 1)]);
    resolved(
        dialed(name, &Dialing { connect_timeout, ..Dialing::default() }),
        load_assignment,
        is_logical,
    )
}

fn resolved(cluster: Cluster, hosts: ClusterLoadAssignment, is_logical: bool) -> Cluster {
    let kind = if is_logical { DiscoveryType::LogicalDns } else { DiscoveryType::StrictDns };
    Cluster {
        cluster_discovery_type: discovery(kind),
        dns_lookup_family: DnsLookupFamily::V4Preferred.into(),
        load_assignment: Some(hosts),
        ..cluster
    }
}

/// One that goes to whichever address the application dialed.
pub fn original_destination(name: String, dialing: &Dialing) -> Cluster {
    Cluster {
        cluster_discovery_type: discovery(DiscoveryType::OriginalDst),
        lb_policy: LbPolicy::ClusterProvided.into(),
        ..dialed(name, dialing)
    }
}

/// One that sends to the first of `clusters` that has a healthy instance.
pub fn failover(name: String, clusters: Vec<String>) -> Cluster {
    let kind = CustomClusterType {
        name: "envoy.clusters.aggregate".into(),
        typed_config: Some(pack_any(aggregate::ClusterConfig { clusters })),
    };
    Cluster {
        cluster_discovery_type: Some(ClusterDiscoveryType::ClusterType(kind)),
        lb_policy: LbPolicy::ClusterProvided.into(),
        ..dialed(name, &Dialing::default())
    }
}

fn dialed(name: String, dialing: &Dialing) -> Cluster {
    Cluster {
        name,
        connect_timeout: Some(duration(dialing.patience())),
        circuit_breakers: circuit_breakers(dialing.limits),
        typed_extension_protocol_options: protocol_options(dialing.protocol),
        ..Default::default()
    }
}

fn discovery(kind: DiscoveryType) -> Option<ClusterDiscoveryType> {
    Some(ClusterDiscoveryType::Type(kind.into()))
}

fn balancing(balancer: &LoadBalancer) -> (LbPolicy, Option<LbConfig>) {
    let size = |value| (value > 0).then_some(UInt64Value { value });
    match balancer.policy {
        BalancingPolicy::Unset | BalancingPolicy::RoundRobin => (LbPolicy::RoundRobin, None),
        BalancingPolicy::Random => (LbPolicy::Random, None),
        BalancingPolicy::Maglev => (LbPolicy::Maglev, None),
        BalancingPolicy::LeastRequest => {
            let choice_count =
                Some(balancer.least_request_config.choice_count).filter(|it| *it > 0).map(number);
            let config = LeastRequestLbConfig { choice_count, ..Default::default() };
            (LbPolicy::LeastRequest, Some(LbConfig::LeastRequestLbConfig(config)))
        }
        BalancingPolicy::RingHash => {
            let config = RingHashLbConfig {
                minimum_ring_size: size(balancer.ring_hash_config.minimum_ring_size),
                maximum_ring_size: size(balancer.ring_hash_config.maximum_ring_size),
                ..Default::default()
            };
            (LbPolicy::RingHash, Some(LbConfig::RingHashLbConfig(config)))
        }
    }
}

fn protocol_options(protocol: Protocol) -> HashMap<String, Any> {
    if !protocol.is_http2() {
        return HashMap::new();
    }
    let protocol_config = Some(ProtocolConfig::Http2ProtocolOptions(Default::default()));
    let explicit =
        UpstreamProtocolOptions::ExplicitHttpConfig(ExplicitHttpConfig { protocol_config });
    let options =
        HttpProtocolOptions { upstream_protocol_options: Some(explicit), ..Default::default() };
    [(HttpProtocolOptions::full_name(), pack_any(options))].into()
}

/// Zero is no limit of the user's, as in Consul.
fn circuit_breakers(limits: UpstreamLimits) -> Option<CircuitBreakers> {
    let limit = |given: Option<u32>| given.filter(|limit| *limit > 0).map(number);
    let thresholds = Thresholds {
        max_connections: limit(limits.max_connections),
        max_pending_requests: limit(limits.max_pending_requests),
        max_requests: limit(limits.max_concurrent_requests),
        ..Default::default()
    };
    (thresholds != Thresholds::default())
        .then(|| CircuitBreakers { thresholds: vec![thresholds], ..Default::default() })
}

fn outlier_detection(check: PassiveHealthCheck) -> OutlierDetection {
    let time = |given: Duration| (!given.is_zero()).then(|| duration(given));
    OutlierDetection {
        interval: time(check.interval.0),
        consecutive_5xx: (check.max_failures > 0).then(|| number(check.max_failures)),
        enforcing_consecutive_5xx: check.enforcing_consecutive5xx.map(number),
        max_ejection_percent: check.max_ejection_percent.map(number),
        base_ejection_time: check.base_ejection_time.and_then(|given| time(given.0)),
        ..Default::default()
    }
}
