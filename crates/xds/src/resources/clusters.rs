//! Where traffic goes: to the application, or to an upstream's sidecars.

use std::collections::HashMap;

use envoy_types::pb::envoy::config::cluster::v3::circuit_breakers::Thresholds;
use envoy_types::pb::envoy::config::cluster::v3::cluster::{
    ClusterDiscoveryType, CommonLbConfig, DiscoveryType, DnsLookupFamily, EdsClusterConfig, LbPolicy,
};
use envoy_types::pb::envoy::config::cluster::v3::{CircuitBreakers, Cluster, OutlierDetection};
use envoy_types::pb::envoy::extensions::upstreams::http::v3::HttpProtocolOptions;
use envoy_types::pb::envoy::extensions::upstreams::http::v3::http_protocol_options::explicit_http_config::ProtocolConfig;
use envoy_types::pb::envoy::extensions::upstreams::http::v3::http_protocol_options::{
    ExplicitHttpConfig, UpstreamProtocolOptions,
};
use envoy_types::pb::envoy::r#type::v3::Percent;
use envoy_types::pb::google::protobuf::Any;
use envoy_types::util::pack_any;
use prost::Name;
use tribune_mesh::{Inbound, Outbound, ProxyPlan, Target};
use tribune_model::{ExposedPath, LocalAddress, PassiveHealthCheck, Protocol, UpstreamLimits};

use super::endpoints::{Members, assignment};
use super::parts::{duration, local_address, number, same_stream};
use super::tls;

pub const LOCAL_APP: &str = "local_app";
/// Whatever a transparent proxy's application dials outside the mesh.
pub const ELSEWHERE: &str = "original-destination";

/// The application's cluster, and those of its exposed paths.
pub fn local(plan: &ProxyPlan) -> impl Iterator<Item = Cluster> {
    let inbound = &plan.inbound;
    // Or Envoy's own limit of 1,024 would undercut a higher one.
    let limits = UpstreamLimits { max_connections: inbound.max_connections, ..Default::default() };
    let application = Cluster {
        circuit_breakers: circuit_breakers(limits),
        ..fixed(LOCAL_APP.into(), inbound.application.as_ref(), inbound.protocol, inbound)
    };
    let exposed = plan.exposed.iter().map(move |path| {
        let address = LocalAddress::Tcp((inbound.application_ip, path.local_path_port).into());
        fixed(exposed_name(path), Some(&address), path.protocol, inbound)
    });
    exposed.chain([application])
}

/// Those that go to whichever address the application dialed.
pub fn as_dialed(plan: &ProxyPlan) -> impl Iterator<Item = Cluster> {
    let cluster = |name| Cluster {
        name,
        cluster_discovery_type: discovery(DiscoveryType::OriginalDst),
        lb_policy: LbPolicy::ClusterProvided.into(),
        ..Default::default()
    };
    let direct = plan.outbound.iter().filter(|it| !it.instances.is_empty()).filter_map(move |it| {
        let Target::Service(service) = &it.target else { return None };
        let sni = it.target.server_name(&plan.realm);
        Some(Cluster {
            connect_timeout: Some(duration(it.connect_timeout)),
            circuit_breakers: circuit_breakers(it.limits),
            transport_socket: Some(tls::outbound(plan, &sni, Some(service))),
            ..cluster(direct_name(plan, it))
        })
    });
    // Without a proxy the application would have no limit, and Envoy's own is 1,024.
    let most = Some(u32::MAX);
    let unlimited = UpstreamLimits {
        max_connections: most,
        max_pending_requests: most,
        max_concurrent_requests: most,
    };
    let passes_others = plan.transparent.as_ref().is_some_and(|it| it.passes_others);
    direct.chain(passes_others.then(|| Cluster {
        circuit_breakers: circuit_breakers(unlimited),
        ..cluster(ELSEWHERE.into())
    }))
}

pub fn direct_name(plan: &ProxyPlan, outbound: &Outbound) -> String {
    format!("passthrough~{}", outbound.target.server_name(&plan.realm))
}

pub fn exposed_name(path: &ExposedPath) -> String {
    // One port may be exposed in both protocols.
    let suffix = if path.protocol.is_http2() { "_http2" } else { "" };
    format!("exposed_cluster_{}{suffix}", path.local_path_port)
}

fn fixed(
    name: String,
    address: Option<&LocalAddress>,
    protocol: Protocol,
    inbound: &Inbound,
) -> Cluster {
    Cluster {
        cluster_discovery_type: discovery(DiscoveryType::Static),
        load_assignment: Some(assignment(&name, address.map(|it| (local_address(it), 1)))),
        connect_timeout: Some(duration(inbound.connect_timeout)),
        typed_extension_protocol_options: protocol_options(protocol),
        name,
        ..Default::default()
    }
}

pub fn upstream(plan: &ProxyPlan, outbound: &Outbound, members: &Members) -> Cluster {
    let name = &members.cluster;
    let cluster = Cluster {
        name: name.clone(),
        connect_timeout: Some(duration(outbound.connect_timeout)),
        circuit_breakers: circuit_breakers(outbound.limits),
        outlier_detection: Some(outlier_detection(outbound.ejection)),
        // An ejected instance stays ejected, however few are left.
        common_lb_config: Some(CommonLbConfig {
            healthy_panic_threshold: Some(Percent { value: 0.0 }),
            ..Default::default()
        }),
        transport_socket: Some(tls::outbound(plan, name, members.shape.service.as_ref())),
        typed_extension_protocol_options: protocol_options(outbound.protocol),
        ..Default::default()
    };
    match &members.shape.to_resolve {
        Some(assignment) => Cluster {
            cluster_discovery_type: discovery(DiscoveryType::StrictDns),
            dns_lookup_family: DnsLookupFamily::V4Preferred.into(),
            load_assignment: Some(assignment.clone()),
            ..cluster
        },
        None => Cluster {
            cluster_discovery_type: discovery(DiscoveryType::Eds),
            eds_cluster_config: Some(EdsClusterConfig {
                eds_config: same_stream(),
                ..Default::default()
            }),
            ..cluster
        },
    }
}

fn discovery(kind: DiscoveryType) -> Option<ClusterDiscoveryType> {
    Some(ClusterDiscoveryType::Type(kind.into()))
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
    let time = |given: std::time::Duration| (!given.is_zero()).then(|| duration(given));
    OutlierDetection {
        interval: time(check.interval.0),
        consecutive_5xx: (check.max_failures > 0).then(|| number(check.max_failures)),
        enforcing_consecutive_5xx: check.enforcing_consecutive5xx.map(number),
        max_ejection_percent: check.max_ejection_percent.map(number),
        base_ejection_time: check.base_ejection_time.and_then(|given| time(given.0)),
        ..Default::default()
    }
}
