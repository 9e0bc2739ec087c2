//! What a transparent proxy does with the addresses of a `service-defaults` `Destination`. It knows
//! an IP address as it was dialed, and a name by a request's host or a TLS handshake.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use envoy_types::pb::envoy::config::listener::v3::listener_filter_chain_match_predicate::{
    MatchSet, Rule as Predicate,
};
use envoy_types::pb::envoy::config::listener::v3::{
    FilterChain, FilterChainMatch, Listener, ListenerFilter, ListenerFilterChainMatchPredicate,
};
use envoy_types::pb::envoy::config::route::v3::RouteAction;
use envoy_types::pb::envoy::extensions::filters::listener::http_inspector::v3::HttpInspector;
use envoy_types::pb::envoy::r#type::v3::Int32Range;
use tribune_mesh::{Outbound, Pool, ProxyPlan, Rule, Site, Target};
use tribune_model::{Protocol, RequestMatch};

use super::listeners::{asking_for, chain, listener_filter, tls_inspector};
use super::parts::{duration, number};
use super::transparent::{elsewhere, to_any_of};
use super::{Draft, http, routes};

/// A caller that waits for the server to speak first is held up this long, at a port with names.
const INSPECTION: Duration = Duration::from_secs(1);

/// Each address with the rule for it. The first service to claim one has it.
type Addresses = BTreeMap<String, (Protocol, Rule)>;

impl Draft<'_> {
    pub(super) fn add_outside(&mut self, plan: &ProxyPlan, listener: &mut Listener) {
        let (mut by_port, mut named_ports) = (BTreeMap::<u16, Addresses>::new(), BTreeSet::new());
        for Outbound { target, outside, dialing, .. } in &plan.outbound {
            let (Target::Service(service), Some(outside)) = (target, outside) else { continue };
            for address in &outside.addresses {
                let pool = Pool::in_mesh(
                    self.setting.realm.name_at(service, address),
                    target.clone(),
                    dialing,
                );
                let claimed =
                    by_port.entry(outside.port).or_default().entry(address.to_lowercase());
                claimed.or_insert((dialing.protocol, Rule::to(pool)));
                named_ports.extend(address.parse::<IpAddr>().is_err().then_some(outside.port));
            }
        }
        let of_any_port = listener.filter_chains.clone();
        for (port, addresses) in by_port {
            // Once a port has a chain, Envoy tries no chain that is for any port.
            let mut chains = of_any_port.clone();
            let own = self.chains_at(port, addresses, listener.default_filter_chain.is_some());
            let is_taken = |it: &FilterChain| {
                let ranges = |chain: &FilterChain| {
                    chain.filter_chain_match.clone().unwrap_or_default().prefix_ranges
                };
                of_any_port
                    .iter()
                    .any(|other| ranges(it).iter().any(|range| ranges(other).contains(range)))
            };
            chains.extend(own.into_iter().filter(|it| !is_taken(it)));
            for chain in &mut chains {
                chain.filter_chain_match.get_or_insert_default().destination_port =
                    Some(number(port.into()));
            }
            listener.filter_chains.extend(chains);
        }
        if !named_ports.is_empty() {
            let inspectors =
                [tls_inspector(), listener_filter("http_inspector", HttpInspector::default())];
            listener.listener_filters.extend(inspectors.map(|it| only_at(&named_ports, it)));
            listener.listener_filters_timeout = Some(duration(INSPECTION));
            listener.continue_on_listener_filters_timeout = true;
        }
    }

    fn chains_at(
        &mut self,
        port: u16,
        addresses: Addresses,
        passes_others: bool,
    ) -> Vec<FilterChain> {
        let (stat_prefix, mut chains, mut sites) =
            (format!("upstream.destination_{port}"), Vec::new(), Vec::new());
        for (address, (protocol, rule)) in addresses {
            let (rules, name) = (vec![rule], format!("/{address}:{port}"));
            match (address.parse::<IpAddr>(), protocol.is_http()) {
                (Ok(ip), false) => chains
                    .push(chain(Some(to_any_of(&[ip])), self.tcp_filter_by(&stat_prefix, &rules))),
                (Err(_), false) => chains.push(chain(
                    asking_for(vec![address]),
                    self.tcp_filter_by(&stat_prefix, &rules),
                )),
                (Ok(ip), true) => {
                    let routes = self.add_routes(&name, false, |draft| {
                        vec![routes::any_host(&name, draft.routes(&rules))]
                    });
                    chains.push(chain(
                        Some(to_any_of(&[ip])),
                        [http::filter(self.manager(&stat_prefix, protocol, routes))],
                    ));
                }
                (Err(_), true) => sites.push(Site {
                    name,
                    hosts: vec![address],
                    changes: Default::default(),
                    rules,
                }),
            }
        }
        if !sites.is_empty() {
            let routes = self.add_routes(&format!("/destinations:{port}"), false, |draft| {
                let others = passes_others.then(|| {
                    let action = RouteAction {
                        timeout: Some(duration(Duration::ZERO)),
                        ..routes::to(draft.use_cluster(elsewhere()))
                    };
                    routes::any_host(
                        "others",
                        vec![routes::route(&RequestMatch::default(), action)],
                    )
                });
                sites.iter().map(|site| draft.site(site)).chain(others).collect()
            });
            let plain_http = FilterChainMatch {
                transport_protocol: "raw_buffer".into(),
                application_protocols: ["http/1.1", "h2c"].map(String::from).into(),
                ..Default::default()
            };
            chains.push(chain(
                Some(plain_http),
                [http::filter(self.manager(&stat_prefix, Protocol::Http, routes))],
            ));
        }
        chains
    }
}

fn only_at(ports: &BTreeSet<u16>, filter: ListenerFilter) -> ListenerFilter {
    let predicate = |rule| ListenerFilterChainMatchPredicate { rule: Some(rule) };
    let at = |port: &u16| {
        predicate(Predicate::DestinationPortRange(Int32Range {
            start: (*port).into(),
            end: i32::from(*port) + 1,
        }))
    };
    let mut rules = Vec::from_iter(ports.iter().map(at));
    let any = match rules.len() {
        1 => rules.remove(0),
        _ => predicate(Predicate::OrMatch(MatchSet { rules })),
    };
    ListenerFilter {
        filter_disabled: Some(predicate(Predicate::NotMatch(Box::new(any)))),
        ..filter
    }
}
