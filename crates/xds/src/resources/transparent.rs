//! The listener that takes whatever the application dials, and tells upstreams apart by address.

use std::net::IpAddr;

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::core::v3::TrafficDirection;
use envoy_types::pb::envoy::config::listener::v3::{FilterChain, FilterChainMatch, Listener};
use envoy_types::pb::envoy::extensions::filters::listener::original_dst::v3::OriginalDst;
use tribune_mesh::{Dialing, Outbound, ProxyPlan, Target};
use tribune_model::{
    LocalAddress, Protocol, UpstreamLimits, VIRTUAL_NETWORK, VIRTUAL_PREFIX_LENGTH,
};

use super::listeners::{chain, listener, listener_filter};
use super::parts::{exactly, network};
use super::{Draft, clusters, tls};

/// Whatever the application dials outside the mesh.
const ELSEWHERE: &str = "original-destination";

impl Draft<'_> {
    pub(super) fn add_transparent(&mut self, plan: &ProxyPlan) {
        let Some(transparent) = &plan.transparent else { return };
        // It closes: such an address is of a service that may not be called.
        let prefix_ranges = vec![network(VIRTUAL_NETWORK.into(), VIRTUAL_PREFIX_LENGTH)];
        let mut chains =
            vec![chain(Some(FilterChainMatch { prefix_ranges, ..Default::default() }), [])];
        for outbound in &plan.outbound {
            if !outbound.addresses.is_empty() {
                chains.push(chain(
                    Some(to_any_of(&outbound.addresses)),
                    self.upstream_filter(outbound),
                ));
            }
            chains.extend(self.direct_chain(outbound));
        }
        let others = transparent.passes_others.then(|| {
            let cluster = self.use_cluster(elsewhere());
            chain(None, [self.tcp_filter(&format!("upstream.{ELSEWHERE}"), cluster)])
        });
        let mut common = Listener {
            listener_filters: vec![listener_filter("original_dst", OriginalDst::default())],
            filter_chains: chains,
            default_filter_chain: others,
            ..Default::default()
        };
        self.add_outside(plan, &mut common);
        let at = |bind: &_| {
            let Listener { name, address, traffic_direction, .. } = listener(
                "outbound_listener",
                &LocalAddress::Tcp(*bind),
                TrafficDirection::Outbound,
                Vec::new(),
            );
            Listener { name, address, traffic_direction, ..common.clone() }
        };
        self.add_listeners(false, transparent.binds.iter().map(at));
    }

    /// For those that are dialed directly.
    fn direct_chain(&mut self, outbound: &Outbound) -> Option<FilterChain> {
        let Outbound { target, instances, dialing, .. } = outbound;
        let (Target::Service(service), [_, ..]) = (target, &instances[..]) else { return None };
        let server_name = target.server_name(&self.setting.realm);
        let as_bytes = Dialing { protocol: Protocol::Tcp, ..*dialing };
        let cluster = self.use_cluster(Cluster {
            transport_socket: Some(tls::outbound(self.setting, &server_name, Some(service))),
            ..clusters::original_destination(format!("passthrough~{server_name}"), &as_bytes)
        });
        Some(chain(
            Some(to_any_of(instances)),
            [self.tcp_filter(&format!("upstream.{cluster}"), cluster)],
        ))
    }
}

pub fn elsewhere() -> Cluster {
    // Without a proxy the application would have no limit, and Envoy's own is 1,024.
    let most = Some(u32::MAX);
    let limits = UpstreamLimits {
        max_connections: most,
        max_pending_requests: most,
        max_concurrent_requests: most,
    };
    clusters::original_destination(ELSEWHERE.into(), &Dialing { limits, ..Dialing::default() })
}

pub fn to_any_of(addresses: &[IpAddr]) -> FilterChainMatch {
    FilterChainMatch {
        prefix_ranges: addresses.iter().copied().map(exactly).collect(),
        ..Default::default()
    }
}
