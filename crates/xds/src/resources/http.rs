//! Connection managers, for listeners that speak HTTP.

use envoy_types::pb::envoy::config::core::v3::HttpProtocolOptions;
use envoy_types::pb::envoy::config::core::v3::http_protocol_options::HeadersWithUnderscoresAction;
use envoy_types::pb::envoy::config::listener::v3::Filter;
use envoy_types::pb::envoy::extensions::filters::http::grpc_http1_bridge::v3 as grpc_bridge;
use envoy_types::pb::envoy::extensions::filters::http::grpc_stats::v3 as grpc_stats;
use envoy_types::pb::envoy::extensions::filters::http::router::v3::Router;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::{
    PathWithEscapedSlashesAction, RouteSpecifier, Tracing, UpgradeConfig,
};
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, HttpFilter, http_filter,
};
use envoy_types::pb::envoy::r#type::v3::Percent;
use envoy_types::pb::google::protobuf::BoolValue;
use envoy_types::util::pack_any;
use prost::Name;
use tribune_model::{EscapedSlashes, Protocol, RequestNormalization, Underscores};

use super::Draft;
use super::parts::{boolean, network_filter, number};

impl Draft<'_> {
    pub(super) fn manager(
        &self,
        stat_prefix: &str,
        protocol: Protocol,
        routes: RouteSpecifier,
    ) -> HttpConnectionManager {
        let mut http_filters = if protocol == Protocol::Grpc { grpc_filters() } else { Vec::new() };
        http_filters.push(http_filter("router", Router::default()));
        // With a tracer in the bootstrap, it joins the application's traces and starts none.
        let joining =
            Tracing { random_sampling: Some(Percent { value: 0.0 }), ..Default::default() };
        HttpConnectionManager {
            stat_prefix: stat_prefix.into(),
            route_specifier: Some(routes),
            http_filters,
            max_request_headers_kb: self
                .setting
                .max_request_headers_kb
                .filter(|kb| *kb > 0)
                .map(number),
            upgrade_configs: vec![UpgradeConfig {
                upgrade_type: "websocket".into(),
                ..Default::default()
            }],
            tracing: Some(self.tracing.clone().unwrap_or(joining)),
            access_log: self.logs.of_traffic(),
            ..Default::default()
        }
    }
}

pub fn filter(manager: HttpConnectionManager) -> Filter {
    network_filter("http_connection_manager", manager)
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

pub fn normalize(manager: &mut HttpConnectionManager, wanted: &RequestNormalization) {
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

pub fn http_filter(name: &str, config: impl Name) -> HttpFilter {
    HttpFilter {
        name: format!("envoy.filters.http.{name}"),
        config_type: Some(http_filter::ConfigType::TypedConfig(pack_any(config))),
        ..Default::default()
    }
}
