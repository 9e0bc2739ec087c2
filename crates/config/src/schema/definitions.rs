//! The keys of services, checks and watches.

use super::Fate::{Alias, Honoured, Removed};
use super::Kind::{
    self, Bool, Choice, Duration, Int, List, Map, OneOrMore, Opaque, Record, Records, Text,
};
use super::reasons::*;
use super::{COUNT, Key, TEXT_MAP, TEXTS, Table, key};

const PORT: Kind = Int(0, u16::MAX as i64);
const HEADERS: Kind = Map(&List(&Text));
const SERVICE_KIND: Kind = Choice(&[
    "typical",
    "connect-proxy",
    "mesh-gateway",
    "ingress-gateway",
    "terminating-gateway",
    "api-gateway",
]);
const WATCH_TYPE: Kind = Choice(&[
    "key",
    "keyprefix",
    "services",
    "nodes",
    "service",
    "checks",
    "event",
    "agent_service",
    "connect_roots",
    "connect_leaf",
]);

const fn table(keys: &'static [Key]) -> Table {
    Table { keys, ignores_underscores: true }
}

pub(crate) static SERVICE: Table = table(&[
    key("id", Text, Honoured),
    key("name", Text, Honoured),
    key("tags", TEXTS, Honoured),
    key("meta", TEXT_MAP, Honoured),
    key("address", Text, Honoured),
    key("port", PORT, Honoured),
    key("ports", Records(&NAMED_PORT), Honoured),
    key("socket_path", Text, Honoured),
    key("tagged_addresses", Map(&Record(&TAGGED_ADDRESS)), Honoured),
    key("weights.passing", PORT, Honoured),
    key("weights.warning", PORT, Honoured),
    key("enable_tag_override", Bool, Honoured),
    key("locality.region", Text, Honoured),
    key("locality.zone", Text, Honoured),
    key("checks", Records(&CHECK), Honoured),
    key("check", Records(&CHECK), Alias("checks")),
    key("token", Text, Honoured),
    key("kind", SERVICE_KIND, Honoured),
    key("proxy", Records(&PROXY), Honoured),
    key("connect.native", Bool, Honoured),
    key("connect.sidecar_service", Records(&SERVICE), Honoured),
    key("namespace", Text, TENANCY).unless("default"),
    key("partition", Text, TENANCY).unless("default"),
    key("connect.proxy", Opaque, Removed("use `connect.sidecar_service`")),
    key("proxy_destination", Text, Removed("use `proxy.destination_service_name`")),
]);

static NAMED_PORT: Table = table(&[
    key("name", Text, Honoured),
    key("port", PORT, Honoured),
    key("default", Bool, Honoured),
]);

static TAGGED_ADDRESS: Table =
    table(&[key("address", Text, Honoured), key("port", PORT, Honoured)]);

pub(crate) static PROXY: Table = table(&[
    key("destination_service_name", Text, Honoured),
    key("destination_service_id", Text, Honoured),
    key("local_service_address", Text, Honoured),
    key("local_service_port", PORT, Honoured),
    key("local_service_socket_path", Text, Honoured),
    key("mode", Choice(&["direct", "transparent"]), Honoured),
    key("transparent_proxy.outbound_listener_port", PORT, Honoured),
    key("transparent_proxy.dialed_directly", Bool, Honoured),
    key("config", Opaque, Honoured),
    key("upstreams", Records(&UPSTREAM), Honoured),
    key("mesh_gateway.mode", Choice(&["none", "local", "remote"]), Honoured),
    key("expose.checks", Bool, Honoured),
    key("expose.paths", Records(&EXPOSED_PATH), Honoured),
]);

pub(crate) static EXPOSED_PATH: Table = table(&[
    key("path", Text, Honoured),
    key("listener_port", PORT, Honoured),
    key("local_path_port", PORT, Honoured),
    key("protocol", Choice(&["http", "http2"]), Honoured),
]);

pub(crate) static UPSTREAM: Table = table(&[
    key("destination_type", Choice(&["service", "prepared_query"]), Honoured),
    key("destination_name", Text, Honoured),
    key("destination_namespace", Text, TENANCY).unless("default"),
    key("destination_partition", Text, TENANCY).unless("default"),
    key("destination_peer", Text, FEDERATION),
    key("datacenter", Text, Honoured),
    key("local_bind_address", Text, Honoured),
    key("local_bind_port", PORT, Honoured),
    key("local_bind_socket_path", Text, Honoured),
    key("local_bind_socket_mode", Text, Honoured),
    key("config", Opaque, Honoured),
    key("mesh_gateway.mode", Choice(&["none", "local", "remote"]), Honoured),
]);

pub(crate) static CHECK: Table = table(&[
    key("id", Text, Honoured),
    key("check_id", Text, Alias("id")),
    key("name", Text, Honoured),
    key("notes", Text, Honoured),
    key("service_id", Text, Honoured),
    key("status", Choice(&["passing", "warning", "critical"]), Honoured),
    key("interval", Duration, Honoured),
    key("timeout", Duration, Honoured),
    key("ttl", Duration, Honoured),
    key("args", TEXTS, Honoured),
    key("script_args", TEXTS, Alias("args")),
    key("http", Text, Honoured),
    key("method", Text, Honoured),
    key("header", HEADERS, Honoured),
    key("body", Text, Honoured),
    key("disable_redirects", Bool, Honoured),
    key("tcp", Text, Honoured),
    key("tcp_use_tls", Bool, Honoured),
    key("udp", Text, Honoured),
    key("grpc", Text, Honoured),
    key("grpc_use_tls", Bool, Honoured),
    key("h2ping", Text, Honoured),
    key("h2ping_use_tls", Bool, Honoured),
    key("tls_server_name", Text, Honoured),
    key("tls_skip_verify", Bool, Honoured),
    key("alias_node", Text, Honoured),
    key("alias_service", Text, Honoured),
    key("success_before_passing", COUNT, Honoured),
    key("failures_before_warning", COUNT, Honoured),
    key("failures_before_critical", COUNT, Honoured),
    key("deregister_critical_service_after", Duration, Honoured),
    key("output_max_size", COUNT, Honoured),
    key("token", Text, Honoured),
    key("docker_container_id", Text, Honoured),
    key("shell", Text, CONSUL_IGNORES),
    key("os_service", Text, OS_SERVICE_CHECKS),
    key("namespace", Text, TENANCY).unless("default"),
    key("partition", Text, TENANCY).unless("default"),
    key("script", Text, Removed("use `args`, such as [\"sh\", \"-c\", \"the command\"]")),
]);

pub(crate) static WATCH: Table = table(&[
    key("type", WATCH_TYPE, Honoured),
    key("datacenter", Text, Honoured),
    key("token", Text, Honoured),
    key("stale", Bool, Honoured),
    key("key", Text, Honoured),
    key("prefix", Text, Honoured),
    key("service", Text, Honoured),
    key("tag", OneOrMore(&Text), Honoured),
    key("passingonly", Bool, Honoured),
    key("state", Choice(&["any", "passing", "warning", "critical"]), Honoured),
    key("service_id", Text, Honoured),
    key("name", Text, Honoured),
    key("filter", Text, Honoured),
    key("args", TEXTS, Honoured),
    key("handler", Text, Honoured),
    key("handler_type", Choice(&["script", "http"]), Honoured),
    key("http_handler_config.path", Text, Honoured),
    key("http_handler_config.method", Text, Honoured),
    key("http_handler_config.header", HEADERS, Honoured),
    key("http_handler_config.timeout", Duration, Honoured),
    key("http_handler_config.tls_skip_verify", Bool, Honoured),
]);
