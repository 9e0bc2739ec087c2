//! Small values, as Envoy's API spells them.

use std::net::IpAddr;

use envoy_types::pb::envoy::config::core::v3::config_source::ConfigSourceSpecifier;
use envoy_types::pb::envoy::config::core::v3::socket_address::PortSpecifier;
use envoy_types::pb::envoy::config::core::v3::{
    Address, AggregatedConfigSource, ApiConfigSource, ApiVersion, CidrRange, ConfigSource,
    DataSource, GrpcService, Pipe, SocketAddress, address, api_config_source, data_source,
    grpc_service,
};
use envoy_types::pb::envoy::config::listener::v3::{Filter, filter};
use envoy_types::pb::envoy::r#type::matcher::v3::StringMatcher;
use envoy_types::pb::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use envoy_types::pb::google::protobuf::{BoolValue, Duration, UInt32Value};
use envoy_types::util::pack_any;
use prost::Name;
use tribune_model::LocalAddress;

pub fn boolean(value: bool) -> Option<BoolValue> {
    Some(BoolValue { value })
}

pub fn number(value: u32) -> UInt32Value {
    UInt32Value { value }
}

pub fn duration(duration: std::time::Duration) -> Duration {
    let seconds = duration.as_secs().try_into().unwrap_or(i64::MAX);
    Duration { seconds, nanos: duration.subsec_nanos().cast_signed() }
}

pub fn host_and_port(host: &str, port: u16) -> Address {
    let socket = SocketAddress {
        address: host.into(),
        port_specifier: Some(PortSpecifier::PortValue(port.into())),
        // As everywhere else, `::` takes IPv4 too.
        ipv4_compat: host == "::",
        ..Default::default()
    };
    Address { address: Some(address::Address::SocketAddress(socket)) }
}

pub fn local_address(address: &LocalAddress) -> Address {
    match address {
        LocalAddress::Tcp(address) => host_and_port(&address.ip().to_string(), address.port()),
        LocalAddress::Unix { path, mode } => {
            let pipe = Pipe { path: path.clone(), mode: mode.unwrap_or(0) };
            Address { address: Some(address::Address::Pipe(pipe)) }
        }
    }
}

pub fn network(ip: IpAddr, prefix_length: u8) -> CidrRange {
    CidrRange { address_prefix: ip.to_string(), prefix_len: Some(number(prefix_length.into())) }
}

pub fn exactly(ip: IpAddr) -> CidrRange {
    network(ip, if ip.is_ipv4() { 32 } else { 128 })
}

/// The stream that this came by.
pub fn same_stream() -> Option<ConfigSource> {
    Some(ConfigSource {
        resource_api_version: ApiVersion::V3.into(),
        config_source_specifier: Some(ConfigSourceSpecifier::Ads(AggregatedConfigSource {})),
        ..Default::default()
    })
}

/// A gRPC server that is one of the bootstrap's clusters.
pub fn from_cluster(name: &str) -> ConfigSource {
    let cluster = grpc_service::EnvoyGrpc { cluster_name: name.into(), ..Default::default() };
    let target_specifier = Some(grpc_service::TargetSpecifier::EnvoyGrpc(cluster));
    let api = ApiConfigSource {
        api_type: api_config_source::ApiType::Grpc.into(),
        transport_api_version: ApiVersion::V3.into(),
        grpc_services: vec![GrpcService { target_specifier, ..Default::default() }],
        ..Default::default()
    };
    ConfigSource {
        resource_api_version: ApiVersion::V3.into(),
        config_source_specifier: Some(ConfigSourceSpecifier::ApiConfigSource(api)),
        ..Default::default()
    }
}

pub fn inline(text: String) -> DataSource {
    DataSource { specifier: Some(data_source::Specifier::InlineString(text)), ..Default::default() }
}

pub fn file(path: String) -> DataSource {
    DataSource { specifier: Some(data_source::Specifier::Filename(path)), ..Default::default() }
}

/// One of Envoy's environment.
pub fn variable(name: String) -> DataSource {
    let specifier = Some(data_source::Specifier::EnvironmentVariable(name));
    DataSource { specifier, ..Default::default() }
}

pub fn matcher(pattern: MatchPattern) -> StringMatcher {
    StringMatcher { match_pattern: Some(pattern), ignore_case: false }
}

pub fn network_filter(name: &str, config: impl Name) -> Filter {
    Filter {
        name: format!("envoy.filters.network.{name}"),
        config_type: Some(filter::ConfigType::TypedConfig(pack_any(config))),
    }
}
