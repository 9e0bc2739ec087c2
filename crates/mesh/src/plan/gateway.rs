//! What a gateway should do. It starts with no listener, and its config entry adds them.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tribune_model::{
    DnsDiscovery, GatewayLimits, GatewayOptions, MeshDefaults, Protocol, Service, UpstreamLimits,
};

use super::non_zero;
use crate::{Dialing, Entrance, Exit, Realm, Setting};

#[derive(Clone, Debug, PartialEq)]
pub struct GatewayPlan {
    pub setting: Setting,
    /// An entrance listens on each of these addresses, at a port of its own.
    pub binds: BTreeSet<SocketAddr>,
    pub entrances: Vec<Entrance>,
    /// Set for a terminating gateway. They share each of `binds`.
    pub exits: Option<Vec<Exit>>,
    pub dns_discovery: DnsDiscovery,
    connect_timeout_ms: u32,
}

impl GatewayPlan {
    /// `service` has its central defaults already.
    pub fn new(realm: Realm, service: &Service, mesh: MeshDefaults) -> Result<Self, String> {
        let proxy = service.as_proxy().unwrap_or_default();
        proxy.require_runnable(&realm.datacenter).map_err(|invalid| invalid.message)?;
        let options = GatewayOptions::read(&proxy.config)?;
        Ok(Self {
            setting: Setting::new(realm, service, &proxy, mesh)?,
            binds: binds(service, &options)?,
            entrances: Vec::new(),
            exits: (service.kind == tribune_model::ServiceKind::TerminatingGateway).then(Vec::new),
            dns_discovery: options.envoy_dns_discovery_type,
            connect_timeout_ms: options.connect_timeout_ms,
        })
    }

    /// Where an entrance at this port listens.
    pub fn addresses(&self, port: u16) -> BTreeSet<SocketAddr> {
        distinct(self.binds.iter().map(|bind| (bind.ip(), port).into()).collect())
    }

    pub(super) fn dialing(&self, protocol: Protocol, limits: GatewayLimits) -> Dialing {
        let limit = |count| Some(count).filter(|count| *count > 0);
        Dialing {
            protocol,
            connect_timeout: non_zero(self.connect_timeout_ms),
            limits: UpstreamLimits {
                max_connections: limit(limits.max_connections),
                max_pending_requests: limit(limits.max_pending_requests),
                max_concurrent_requests: limit(limits.max_concurrent_requests),
            },
            ejection: limits.passive_health_check.unwrap_or_default(),
        }
    }
}

fn binds(service: &Service, options: &GatewayOptions) -> Result<BTreeSet<SocketAddr>, String> {
    // An address that is a name, or none, is for others to reach it by.
    let any = IpAddr::from(Ipv4Addr::UNSPECIFIED);
    let own = (service.address.parse().unwrap_or(any), service.port).into();
    let tagged =
        service.tagged_addresses.values().filter(|_| options.envoy_gateway_bind_tagged_addresses);
    let others = tagged.chain(options.envoy_gateway_bind_addresses.values()).filter_map(|it| {
        let ip = if it.address.is_empty() {
            any
        } else {
            tribune_model::local_ip("", &it.address).ok()?
        };
        Some((ip, if it.port == 0 { service.port } else { it.port }).into())
    });
    let all =
        distinct(others.chain((!options.envoy_gateway_no_default_bind).then_some(own)).collect());
    match all.is_empty() {
        true => Err("envoy_gateway_no_default_bind leaves the gateway nowhere to listen: add \
                     envoy_gateway_bind_addresses"
            .into()),
        false => Ok(all),
    }
}

/// Without those that another takes in, which could not be bound as well.
fn distinct(all: BTreeSet<SocketAddr>) -> BTreeSet<SocketAddr> {
    let covers = |wide: &SocketAddr, it: &SocketAddr| {
        wide != it
            && wide.port() == it.port()
            && wide.ip().is_unspecified()
            && (wide.is_ipv6() || it.is_ipv4())
    };
    all.iter().filter(|it| !all.iter().any(|wide| covers(wide, it))).copied().collect()
}
