//! The listener that takes whatever the application dials, and tells upstreams apart by address.

use std::net::IpAddr;

use envoy_types::pb::envoy::config::core::v3::TrafficDirection;
use envoy_types::pb::envoy::config::listener::v3::{
    Filter, FilterChain, FilterChainMatch, Listener, ListenerFilter, listener_filter,
};
use envoy_types::pb::envoy::extensions::filters::listener::original_dst::v3::OriginalDst;
use envoy_types::util::pack_any;
use tribune_mesh::ProxyPlan;
use tribune_model::{LocalAddress, VIRTUAL_NETWORK, VIRTUAL_PREFIX_LENGTH};

use super::clusters::{self, ELSEWHERE};
use super::listeners::{Routed, listener, tcp, upstream_filter};
use super::parts::{exactly, network};

pub fn listeners(plan: &ProxyPlan) -> Vec<Routed> {
    let Some(transparent) = &plan.transparent else { return Vec::new() };
    // With no filter it closes: such an address is of a service that may not be called.
    let unknown = FilterChainMatch {
        prefix_ranges: vec![network(VIRTUAL_NETWORK.into(), VIRTUAL_PREFIX_LENGTH)],
        ..Default::default()
    };
    let mut chains = vec![FilterChain { filter_chain_match: Some(unknown), ..Default::default() }];
    let mut clusters = Vec::new();
    for outbound in &plan.outbound {
        if !outbound.addresses.is_empty() {
            let (filter, cluster) = upstream_filter(plan, outbound);
            chains.push(chain(&outbound.addresses, filter));
            clusters.push(cluster);
        }
        if !outbound.instances.is_empty() {
            let cluster = clusters::direct_name(plan, outbound);
            chains.push(chain(
                &outbound.instances,
                tcp(&format!("upstream.{cluster}"), &cluster, None),
            ));
            clusters.push(cluster);
        }
    }
    let others = transparent.passes_others.then(|| {
        clusters.push(ELSEWHERE.into());
        let filters = vec![tcp(&format!("upstream.{ELSEWHERE}"), ELSEWHERE, None)];
        FilterChain { filters, ..Default::default() }
    });
    let original_destination = ListenerFilter {
        name: "envoy.filters.listener.original_dst".into(),
        config_type: Some(listener_filter::ConfigType::TypedConfig(pack_any(
            OriginalDst::default(),
        ))),
        ..Default::default()
    };
    let at = |bind: &_| Listener {
        listener_filters: vec![original_destination.clone()],
        default_filter_chain: others.clone(),
        ..listener(
            "outbound_listener",
            &LocalAddress::Tcp(*bind),
            TrafficDirection::Outbound,
            chains.clone(),
        )
    };
    transparent.binds.iter().map(|bind| (at(bind), clusters.clone())).collect()
}

fn chain(addresses: &[IpAddr], filter: Filter) -> FilterChain {
    let prefix_ranges = addresses.iter().copied().map(exactly).collect();
    FilterChain {
        filter_chain_match: Some(FilterChainMatch { prefix_ranges, ..Default::default() }),
        filters: vec![filter],
        ..Default::default()
    }
}
