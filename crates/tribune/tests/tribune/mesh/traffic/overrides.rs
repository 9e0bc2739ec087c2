//! Envoy's own JSON in a proxy's settings, with requests going through it.

use tribune_testkit::{Port, Stub, Value, eventually, eventually_eq, json};

use super::Kind::Envoy;
use super::Mesh;
use super::web::{self, echo, who};
use crate::mesh::set_entry;

const FILTERS: &str = "type.googleapis.com/envoy.extensions.filters";

fn address(port: u16) -> Value {
    json!({"socket_address": {"address": "127.0.0.1", "port_value": port}})
}

fn cluster(name: &str, port: u16) -> String {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address(port)}}]}]);
    json!({"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}})
        .to_string()
}

/// It adds its own name to each request, as a header.
fn listener(name: &str, port: &Port, cluster: &str) -> String {
    let route = json!({"match": {"prefix": "/"}, "route": {"cluster": cluster}});
    let header = json!({"header": {"key": format!("x-{name}"), "value": "yes"}});
    let host = json!({"name": name, "domains": ["*"], "routes": [route], "request_headers_to_add": [header]});
    let manager = json!({
        "@type": format!("{FILTERS}.network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": name,
        "route_config": {"virtual_hosts": [host], "validate_clusters": false},
        "http_filters": [{"name": "router", "typed_config": {"@type": format!("{FILTERS}.http.router.v3.Router")}}],
    });
    let chain = json!({"filters": [{"name": "http", "typed_config": manager}]});
    json!({"address": address(port.number()), "filter_chains": [chain]}).to_string()
}

#[test]
#[ignore = "needs Envoy"]
fn a_users_listeners_and_clusters_carry_requests_under_intentions() {
    let (mesh, upstream, application) =
        (Mesh::speaking("http"), Port::reserve(), web::serve("mine"));
    let to_db =
        json!({"name": "my-db", "type": "EDS", "eds_cluster_config": {"eds_config": {"ads": {}}}});
    let config = json!({"envoy_cluster_json": to_db.to_string(), "envoy_listener_json": listener("out", &upstream, "my-db")});
    let upstreams =
        json!([{"DestinationName": "db", "LocalBindPort": upstream.number(), "Config": config}]);
    let _web = mesh.start(Envoy, "web", json!({"Upstreams": upstreams}));
    let db = super::Member::register(&mesh.agent, "db", json!({}));
    let config = json!({
        "envoy_local_cluster_json": cluster("my-app", application.number()),
        "envoy_public_listener_json": listener("in", &db.port, "my-app"),
    });
    db.update(&mesh.agent, json!({"Config": config}));
    let _sidecar = db.run(&mesh.agent, Envoy, &[]);

    eventually_eq(|| who(&upstream, "GET /"), "mine");
    let head = echo(&upstream, "GET /");
    assert!(["x-out: yes", "x-in: yes", "/svc/web"].iter().all(|it| head.contains(it)), "{head}");
    assert_eq!(who(&db.port, "GET /"), "nobody", "it must still ask for a certificate");
    let sources = json!([{"Name": "web", "Action": "deny"}]);
    set_entry(&mesh.agent, json!({"Kind": "service-intentions", "Name": "db", "Sources": sources}));
    eventually_eq(|| who(&upstream, "GET /"), "403");
}

#[test]
#[ignore = "needs Envoy"]
fn both_sidecars_report_a_span_of_one_trace() {
    let (mesh, collector) = (Mesh::new(), Stub::answering(&[202]));
    let zipkin = json!({
        "@type": "type.googleapis.com/envoy.config.trace.v3.ZipkinConfig",
        "collector_cluster": "zipkin",
        "collector_endpoint": "/api/v2/spans",
        "collector_endpoint_version": "HTTP_JSON",
    });
    let tracing = json!({"provider": {"name": "envoy.tracers.zipkin", "typed_config": zipkin}});
    let config = json!({
        "protocol": "http",
        "envoy_extra_static_clusters_json": cluster("zipkin", collector.addr().port()),
        "envoy_listener_tracing_json": tracing.to_string(),
    });
    set_entry(&mesh.agent, json!({"Kind": "proxy-defaults", "Config": config}));
    let ((upstream, _web), _db) = (mesh.client(Envoy), mesh.site("db"));
    eventually_eq(|| who(&upstream, "GET /"), "db");

    let head = echo(&upstream, "GET /traced");
    let trace = head.lines().find_map(|it| it.strip_prefix("x-b3-traceid: ")).expect(&head);
    eventually(|| {
        // Envoy sends spans five at a time.
        who(&upstream, "GET /");
        let received = collector.received().concat();
        let batches =
            received.lines().filter_map(|line| line.parse::<Value>().ok()?.as_array().cloned());
        let spans = Vec::from_iter(batches.flatten());
        let has = |kind: &str| spans.iter().any(|it| it["traceId"] == trace && it["kind"] == kind);
        has("CLIENT") && has("SERVER")
    });
}
