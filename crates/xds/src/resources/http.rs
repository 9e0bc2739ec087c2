//! Connection managers, for listeners that speak HTTP. Each has one route.

use envoy_types::pb::envoy::config::core::v3::HttpProtocolOptions;
use envoy_types::pb::envoy::config::core::v3::http_protocol_options::HeadersWithUnderscoresAction;
use envoy_types::pb::envoy::config::listener::v3::Filter;
use envoy_types::pb::envoy::config::route::v3::route_action::ClusterSpecifier;
use envoy_types::pb::envoy::config::route::v3::route_match::PathSpecifier;
use envoy_types::pb::envoy::config::route::v3::{
    Route, RouteAction, RouteConfiguration, RouteMatch, VirtualHost, route,
};
use envoy_types::pb::envoy::extensions::filters::http::grpc_http1_bridge::v3 as grpc_bridge;
use envoy_types::pb::envoy::extensions::filters::http::grpc_stats::v3 as grpc_stats;
use envoy_types::pb::envoy::extensions::filters::http::router::v3::Router;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::{
    ForwardClientCertDetails, PathWithEscapedSlashesAction, RouteSpecifier,
    SetCurrentClientCertDetails, Tracing, UpgradeConfig,
};
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, HttpFilter, http_filter,
};
use envoy_types::pb::envoy::r#type::v3::Percent;
use envoy_types::pb::google::protobuf::BoolValue;
use envoy_types::util::pack_any;
use prost::Name;
use tribune_mesh::{Outbound, ProxyPlan};
use tribune_model::{EscapedSlashes, ExposedPath, Protocol, RequestNormalization, Underscores};

use super::clusters::LOCAL_APP;
use super::listeners::PUBLIC;
use super::parts::{boolean, duration, network_filter, number};
use super::rbac;

const MANAGER: &str = "http_connection_manager";

pub fn inbound(plan: &ProxyPlan) -> Filter {
    let (inbound, http) = (&plan.inbound, &plan.mesh.http);
    let action = RouteAction {
        timeout: inbound.request_timeout.map(duration),
        idle_timeout: inbound.idle_timeout.map(duration),
        ..to(LOCAL_APP)
    };
    let routes = routes(plan, PUBLIC, any_path(), action);
    let mut manager = manager(plan, PUBLIC, inbound.protocol, routes);
    manager.http_filters.insert(0, http_filter("rbac", rbac::http(plan)));
    if !http.sanitize_x_forwarded_client_cert {
        manager.set_forward_client_cert_details(ForwardClientCertDetails::AppendForward);
        manager.set_current_client_cert_details = Some(SetCurrentClientCertDetails {
            subject: boolean(true),
            cert: true,
            chain: true,
            dns: true,
            uri: true,
            ..Default::default()
        });
    }
    normalize(&mut manager, &http.incoming.request_normalization);
    network_filter(MANAGER, manager)
}

pub fn outbound(plan: &ProxyPlan, outbound: &Outbound, stat_prefix: &str, cluster: &str) -> Filter {
    let routes = routes(plan, &outbound.target.to_string(), any_path(), to(cluster));
    network_filter(MANAGER, manager(plan, stat_prefix, outbound.protocol, routes))
}

pub fn exposed(plan: &ProxyPlan, path: &ExposedPath, stat_prefix: &str, cluster: &str) -> Filter {
    // Envoy compares a request's path without its query.
    let only = PathSpecifier::Path(path.path.split('?').next().unwrap_or_default().into());
    let routes = routes(plan, stat_prefix, only, to(cluster));
    network_filter(MANAGER, manager(plan, stat_prefix, path.protocol, routes))
}

fn manager(
    plan: &ProxyPlan,
    stat_prefix: &str,
    protocol: Protocol,
    routes: RouteConfiguration,
) -> HttpConnectionManager {
    let mut http_filters = if protocol == Protocol::Grpc { grpc_filters() } else { Vec::new() };
    http_filters.push(http_filter("router", Router::default()));
    HttpConnectionManager {
        stat_prefix: stat_prefix.into(),
        route_specifier: Some(RouteSpecifier::RouteConfig(routes)),
        http_filters,
        max_request_headers_kb: plan
            .inbound
            .max_request_headers_kb
            .filter(|kb| *kb > 0)
            .map(number),
        upgrade_configs: vec![UpgradeConfig {
            upgrade_type: "websocket".into(),
            ..Default::default()
        }],
        // With a tracer in the bootstrap, it joins the application's traces and starts none.
        tracing: Some(Tracing {
            random_sampling: Some(Percent { value: 0.0 }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn grpc_filters() -> Vec<HttpFilter> {
    use grpc_stats::filter_config::PerMethodStatSpecifier::StatsForAllMethods;
    let per_method_stat_specifier = Some(StatsForAllMethods(BoolValue { value: true }));
    let stats = grpc_stats::FilterConfig { per_method_stat_specifier, ..Default::default() };
    vec![
        http_filter("grpc_stats", stats),
        http_filter("grpc_http1_bridge", grpc_bridge::Config::default()),
    ]
}

fn normalize(manager: &mut HttpConnectionManager, wanted: &RequestNormalization) {
    use {HeadersWithUnderscoresAction as Headers, PathWithEscapedSlashesAction as Slashes};
    manager.normalize_path = boolean(!wanted.insecure_disable_path_normalization);
    manager.merge_slashes = wanted.merge_slashes;
    manager.set_path_with_escaped_slashes_action(match wanted.path_with_escaped_slashes_action {
        EscapedSlashes::Default => Slashes::ImplementationSpecificDefault,
        EscapedSlashes::Keep => Slashes::KeepUnchanged,
        EscapedSlashes::Reject => Slashes::RejectRequest,
        EscapedSlashes::Redirect => Slashes::UnescapeAndRedirect,
        EscapedSlashes::Forward => Slashes::UnescapeAndForward,
    });
    let options: &mut HttpProtocolOptions =
        manager.common_http_protocol_options.get_or_insert_default();
    options.set_headers_with_underscores_action(match wanted.headers_with_underscores_action {
        Underscores::Allow => Headers::Allow,
        Underscores::Reject => Headers::RejectRequest,
        Underscores::Drop => Headers::DropHeader,
    });
}

fn routes(
    plan: &ProxyPlan,
    name: &str,
    path: PathSpecifier,
    action: RouteAction,
) -> RouteConfiguration {
    let route = Route {
        r#match: Some(RouteMatch { path_specifier: Some(path), ..Default::default() }),
        action: Some(route::Action::Route(action)),
        ..Default::default()
    };
    let host = VirtualHost {
        name: name.into(),
        domains: vec!["*".into()],
        routes: vec![route],
        ..Default::default()
    };
    RouteConfiguration {
        name: name.into(),
        virtual_hosts: vec![host],
        validate_clusters: boolean(plan.mesh.validate_clusters),
        ..Default::default()
    }
}

fn any_path() -> PathSpecifier {
    PathSpecifier::Prefix("/".into())
}

fn to(cluster: &str) -> RouteAction {
    RouteAction {
        cluster_specifier: Some(ClusterSpecifier::Cluster(cluster.into())),
        ..Default::default()
    }
}

fn http_filter(name: &str, config: impl Name) -> HttpFilter {
    HttpFilter {
        name: format!("envoy.filters.http.{name}"),
        config_type: Some(http_filter::ConfigType::TypedConfig(pack_any(config))),
        ..Default::default()
    }
}
