//! A gateway's listeners.

use envoy_types::pb::envoy::config::core::v3::TrafficDirection;
use envoy_types::pb::envoy::config::listener::v3::{FilterChain, Listener};
use envoy_types::pb::envoy::config::route::v3::route_action::HostRewriteSpecifier;
use envoy_types::pb::envoy::config::route::v3::{Route, route};
use envoy_types::pb::google::protobuf::BoolValue;
use tribune_mesh::{Door, Entrance, Exit, GatewayPlan, Rule};
use tribune_model::LocalAddress;

use super::guard::Guard;
use super::listeners::{asking_for, chain, listener, tls_inspector};
use super::parts::number;
use super::{Draft, http, tls};

impl<'a> Draft<'a> {
    pub fn of_gateway(plan: &'a GatewayPlan) -> Result<Self, String> {
        let mut draft = Self::new(&plan.setting, plan.dns_discovery)?;
        plan.entrances.iter().for_each(|entrance| draft.add_entrance(plan, entrance));
        plan.exits.iter().for_each(|exits| draft.add_exits(plan, exits));
        Ok(draft)
    }

    fn add_entrance(&mut self, plan: &GatewayPlan, entrance: &Entrance) {
        let chains: Vec<_> = entrance.doors.iter().map(|door| self.door(entrance, door)).collect();
        let asks_names = entrance.doors.iter().any(|door| !door.server_names.is_empty());
        let at = |address| Listener {
            listener_filters: Vec::from_iter(asks_names.then(tls_inspector)),
            ..listener(
                "ingress",
                &LocalAddress::Tcp(address),
                TrafficDirection::Outbound,
                chains.clone(),
            )
        };
        self.add_listeners(false, plan.addresses(entrance.port).into_iter().map(at));
    }

    fn door(&mut self, entrance: &Entrance, door: &Door) -> FilterChain {
        let stat_prefix = format!("ingress_upstream_{}", entrance.port);
        let filter = if entrance.protocol.is_http() {
            let routes = self.add_routes(&door.name, false, |draft| {
                door.sites.iter().map(|it| draft.site(it)).collect()
            });
            let mut manager = self.manager(&stat_prefix, entrance.protocol, routes);
            http::normalize(&mut manager, &self.setting.mesh.http.incoming.request_normalization);
            let own_limit = entrance.max_request_headers_kb.filter(|it| *it > 0).map(number);
            manager.max_request_headers_kb = own_limit.or(manager.max_request_headers_kb);
            Some(http::filter(manager))
        } else {
            door.sites.first().and_then(|site| self.tcp_filter_by(&stat_prefix, &site.rules))
        };
        door.certificates
            .iter()
            .filter_map(tls::stored)
            .for_each(|it| self.resources.set_secret(it));
        FilterChain {
            transport_socket: tls::at_door(self.setting, door, entrance.protocol),
            ..chain(asking_for(door.server_names.clone()), filter)
        }
    }

    fn add_exits(&mut self, plan: &GatewayPlan, exits: &[Exit]) {
        let rules = exits.iter().flat_map(|exit| exit.rules.iter().map(move |rule| (exit, rule)));
        // The last turns away whoever asks for another name, and lets it listen with no service.
        let chains: Vec<_> = rules
            .filter_map(|(exit, rule)| self.exit(exit, rule))
            .chain([chain(None, [])])
            .collect();
        let at = |address: &_| Listener {
            listener_filters: vec![tls_inspector()],
            ..listener(
                "default",
                &LocalAddress::Tcp(*address),
                TrafficDirection::Inbound,
                chains.clone(),
            )
        };
        self.add_listeners(true, plan.binds.iter().map(at));
    }

    fn exit(&mut self, exit: &Exit, rule: &Rule) -> Option<FilterChain> {
        let Exit { service, protocol, admission, rewrites_host, .. } = exit;
        let (guard, name) =
            (Guard { service, protocol: *protocol, admission }, &rule.pools().next()?.name);
        let stat_prefix =
            format!("upstream.{service}.default.default.{}", self.setting.realm.datacenter);
        let rules = std::slice::from_ref(rule);
        let chain = if protocol.is_http() {
            let routes = |draft: &mut Self| {
                draft.routes(rules).into_iter().map(|it| naming_host(it, *rewrites_host)).collect()
            };
            self.guard_http(&guard, &stat_prefix, name, routes)
        } else {
            let onward = self.tcp_filter_by(&stat_prefix, rules);
            self.guard_tcp(&guard, onward)
        };
        Some(FilterChain { filter_chain_match: asking_for(vec![name.clone()]), ..chain })
    }
}

fn naming_host(mut route: Route, value: bool) -> Route {
    if let Some(route::Action::Route(action)) = &mut route.action {
        action.host_rewrite_specifier =
            Some(HostRewriteSpecifier::AutoHostRewrite(BoolValue { value }));
    }
    route
}
