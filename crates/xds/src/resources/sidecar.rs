//! A sidecar's listeners: for the mesh, for the application, and for exposed paths.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::core::v3::TrafficDirection;
use envoy_types::pb::envoy::config::listener::v3::listener::ConnectionBalanceConfig;
use envoy_types::pb::envoy::config::listener::v3::listener::connection_balance_config::{
    BalanceType, ExactBalance,
};
use envoy_types::pb::envoy::config::listener::v3::{
    Filter, FilterChain, FilterChainMatch, Listener,
};
use envoy_types::pb::envoy::config::route::v3::RouteAction;
use envoy_types::pb::envoy::extensions::filters::network::connection_limit::v3::ConnectionLimit;
use envoy_types::pb::envoy::extensions::filters::network::tcp_proxy::v3::TcpProxy;
use envoy_types::pb::google::protobuf::UInt64Value;
use tribune_mesh::{Dialing, Inbound, Outbound, ProxyPlan, Rule, Target};
use tribune_model::{DnsDiscovery, ExposedPath, LocalAddress, RequestMatch, UpstreamLimits};

use super::guard::Guard;
use super::listeners::{chain, listener};
use super::parts::{duration, exactly, network, network_filter};
use super::{Draft, clusters, http, overrides, routes};

const PUBLIC: &str = "public_listener";
/// No upstream's routes have this name, since no service's has a slash.
const PUBLIC_ROUTES: &str = "/public_listener";
const LOCAL_APP: &str = "local_app";

impl<'a> Draft<'a> {
    /// `own_addresses` are where the agent's health checks come from, besides loopback.
    pub fn of_sidecar(plan: &'a ProxyPlan, own_addresses: &[IpAddr]) -> Result<Self, String> {
        let mut draft = Self::new(&plan.setting, DnsDiscovery::Strict)?;
        for outbound in &plan.outbound {
            let custom = overrides::read("envoy_cluster_json", &outbound.envoy_cluster)?;
            let pool = outbound.rules.iter().flat_map(Rule::pools).next();
            pool.zip(custom)
                .into_iter()
                .for_each(|(pool, custom)| draft.replace_cluster(pool, custom));
        }
        for outbound in &plan.outbound {
            draft.add_upstream(outbound)?;
        }
        for path in &plan.exposed {
            draft.add_exposed(&plan.inbound, path, own_addresses);
        }
        draft.add_transparent(plan);
        draft.add_public(&plan.inbound)?;
        Ok(draft)
    }

    fn add_public(&mut self, inbound: &Inbound) -> Result<(), String> {
        let application = self.use_cluster(application(inbound)?);
        let (service, protocol) = (&self.setting.service, inbound.protocol);
        let guard = Guard { service, protocol, admission: &inbound.admission };
        let public = listener(
            PUBLIC,
            &LocalAddress::Tcp(inbound.bind),
            TrafficDirection::Inbound,
            Vec::new(),
        );
        let public = match overrides::read::<Listener>(
            "envoy_public_listener_json",
            &inbound.envoy_listener,
        )? {
            Some(custom) => Listener { name: public.name, ..self.guard_custom(&guard, custom)? },
            None if inbound.bind.port() == 0 => return Ok(()),
            None => Listener {
                filter_chains: vec![self.public_chain(&guard, inbound, application)],
                connection_balance_config: balance(inbound.exact_balance),
                ..public
            },
        };
        self.add_listeners(true, [public]);
        Ok(())
    }

    fn public_chain(
        &mut self,
        guard: &Guard,
        inbound: &Inbound,
        application: String,
    ) -> FilterChain {
        let (timeout, idle_timeout) =
            (inbound.request_timeout.map(duration), inbound.idle_timeout.map(duration));
        let mut chain = if inbound.protocol.is_http() {
            let action = RouteAction { timeout, idle_timeout, ..routes::to(application) };
            self.guard_http(guard, PUBLIC, PUBLIC_ROUTES, |_| {
                vec![routes::route(&RequestMatch::default(), action)]
            })
        } else {
            let proxy = TcpProxy { idle_timeout, ..self.tcp_proxy(PUBLIC, application) };
            self.guard_tcp(guard, Some(network_filter("tcp_proxy", proxy)))
        };
        chain.filters.splice(..0, inbound.max_connections.map(connection_limit));
        FilterChain {
            transport_socket_connect_timeout: Some(duration(inbound.handshake_timeout)),
            ..chain
        }
    }

    fn add_upstream(&mut self, outbound: &Outbound) -> Result<(), String> {
        let custom = overrides::read::<Listener>("envoy_listener_json", &outbound.envoy_listener)?;
        let Some(bind) = &outbound.bind else { return Ok(()) };
        let chains = vec![chain(None, self.upstream_filter(outbound))];
        let own = listener(&outbound.target.to_string(), bind, TrafficDirection::Outbound, chains);
        let listener = match custom {
            Some(custom) => Listener { name: own.name, ..custom },
            None => Listener { connection_balance_config: balance(outbound.exact_balance), ..own },
        };
        self.add_listeners(false, [listener]);
        Ok(())
    }

    pub(super) fn upstream_filter(&mut self, outbound: &Outbound) -> Option<Filter> {
        let Outbound { target, rules, dialing, .. } = outbound;
        let stat_prefix = match target {
            Target::Service(name) => {
                format!("upstream.{name}.default.default.{}", self.setting.realm.datacenter)
            }
            Target::Query(name) => format!("upstream.prepared_query_{name}"),
        };
        if !dialing.protocol.is_http() {
            return self.tcp_filter_by(&stat_prefix, rules);
        }
        let name = target.to_string();
        let routes = self
            .add_routes(&name, false, |draft| vec![routes::any_host(&name, draft.routes(rules))]);
        Some(http::filter(self.manager(&stat_prefix, dialing.protocol, routes)))
    }

    fn add_exposed(&mut self, inbound: &Inbound, exposed: &ExposedPath, own_addresses: &[IpAddr]) {
        let ExposedPath { listener_port, path, local_path_port, protocol, parsed_from_check } =
            exposed;
        // One port may be exposed in both protocols.
        let name = format!(
            "exposed_cluster_{local_path_port}{}",
            if protocol.is_http2() { "_http2" } else { "" }
        );
        let application = LocalAddress::Tcp((inbound.application_ip, *local_path_port).into());
        let dialing = Dialing {
            protocol: *protocol,
            connect_timeout: Some(inbound.connect_timeout),
            ..Dialing::default()
        };
        let cluster = self.use_cluster(clusters::local(name, Some(&application), &dialing));

        let word: String = path.chars().filter(char::is_ascii_alphanumeric).collect();
        let stat_prefix = format!("exposed_path_filter_{word}_{listener_port}");
        // Envoy compares a request's path without its query.
        let path_exact = path.split('?').next().unwrap_or_default().into();
        let only = routes::route(
            &RequestMatch { path_exact, ..RequestMatch::default() },
            routes::to(cluster),
        );
        let manager = self.manager(
            &stat_prefix,
            *protocol,
            routes::inline(routes::any_host(&stat_prefix, vec![only])),
        );
        let chain =
            chain(parsed_from_check.then(|| from_agent(own_addresses)), [http::filter(manager)]);
        let address = LocalAddress::Tcp((inbound.bind.ip(), *listener_port).into());
        let role = format!("exposed_path_{word}");
        self.add_listeners(
            false,
            [listener(&role, &address, TrafficDirection::Inbound, vec![chain])],
        );
    }
}

fn application(inbound: &Inbound) -> Result<Cluster, String> {
    let dialing = Dialing {
        protocol: inbound.protocol,
        connect_timeout: Some(inbound.connect_timeout),
        // Or Envoy's own limit of 1,024 would undercut a higher one.
        limits: UpstreamLimits { max_connections: inbound.max_connections, ..Default::default() },
        ..Dialing::default()
    };
    Ok(match overrides::read::<Cluster>("envoy_local_cluster_json", &inbound.envoy_cluster)? {
        Some(custom) if custom.name.is_empty() => Cluster { name: LOCAL_APP.into(), ..custom },
        Some(custom) => custom,
        None => clusters::local(LOCAL_APP.into(), inbound.application.as_ref(), &dialing),
    })
}

fn from_agent(own_addresses: &[IpAddr]) -> FilterChainMatch {
    let own = own_addresses.iter().filter(|ip| !ip.is_loopback() && !ip.is_unspecified());
    // Envoy rejects a range that is there twice.
    let own: BTreeSet<_> = own.copied().chain([Ipv6Addr::LOCALHOST.into()]).collect();
    let ranges = own.into_iter().map(exactly).chain([network([127, 0, 0, 0].into(), 8)]);
    FilterChainMatch { source_prefix_ranges: ranges.collect(), ..Default::default() }
}

fn balance(is_exact: bool) -> Option<ConnectionBalanceConfig> {
    let balance_type = Some(BalanceType::ExactBalance(ExactBalance {}));
    is_exact.then_some(ConnectionBalanceConfig { balance_type })
}

fn connection_limit(limit: u32) -> Filter {
    let limit = ConnectionLimit {
        stat_prefix: "inbound_connection_limit".into(),
        max_connections: Some(UInt64Value { value: limit.into() }),
        ..Default::default()
    };
    network_filter("connection_limit", limit)
}
