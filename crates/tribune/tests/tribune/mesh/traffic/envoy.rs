//! What only Envoy does, and the two kinds together.

use std::net::TcpListener;

use tribune_testkit::{Http, Port, Stub, eventually, eventually_eq, json};

use super::Kind::{BuiltIn, Envoy};
use super::application::{all_reached, reached};
use super::scenarios::intentions_decide_between;
use super::{Member, Mesh, page};
use crate::mesh::{intend, set_entry};

#[test]
#[ignore = "needs Envoy"]
fn each_kind_of_sidecar_reaches_the_other() {
    intentions_decide_between(Envoy, BuiltIn);
    intentions_decide_between(BuiltIn, Envoy);
}

#[test]
#[ignore = "needs Envoy"]
fn http_is_told_who_calls_and_only_exposed_paths_are_open() {
    let (mesh, application, exposed) = (Mesh::new(), Stub::answering(&[200]), Port::reserve());
    let port = application.addr().port();
    let path = json!({"Path": "/health", "ListenerPort": exposed.number(), "LocalPathPort": port});
    let _db =
        mesh.start(Envoy, "db", json!({"LocalServicePort": port, "Expose": {"Paths": [path]}}));
    let (upstream, _web) = mesh.client(Envoy);
    let status = |port: &Port, path| {
        Http::new(port.addr()).request("GET", path).try_send().map_or(0, |it| it.status)
    };
    eventually_eq(|| [status(&exposed, "/health"), status(&exposed, "/secret")], [200, 404]);

    set_entry(&mesh.agent, json!({"Kind": "service-defaults", "Name": "db", "Protocol": "http"}));
    let is_told =
        || application.received().pop().is_some_and(|request| request.contains("/svc/web"));
    eventually(|| status(&upstream, "/") == 200 && is_told());
    intend(&mesh.agent, "web", "db", "deny");
    eventually_eq(|| status(&upstream, "/"), 403);
}

#[test]
#[ignore = "needs Envoy"]
fn every_protocol_and_option_is_one_that_envoy_accepts() {
    let (mesh, upstream) = (Mesh::new(), Port::reserve());
    let tls = json!({"TLSMaxVersion": "TLSv1_2", "CipherSuites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]});
    let http = json!({"Incoming": {"RequestNormalization": {"MergeSlashes": true}}});
    set_entry(
        &mesh.agent,
        json!({"Kind": "mesh", "TLS": {"Incoming": tls, "Outgoing": tls}, "HTTP": http}),
    );
    let application = Stub::answering(&[200]);
    let (db, _sidecar) = mesh.start(Envoy, "db", json!({}));
    let (web, _sidecar) = mesh.start(Envoy, "web", json!({}));
    for (round, protocol) in ["http", "http2", "grpc", "tcp"].into_iter().enumerate() {
        let config = json!({
            "protocol": protocol, "max_inbound_connections": 99, "local_request_timeout_ms": 0,
            "local_idle_timeout_ms": 9000, "balance_inbound_connections": "exact_balance",
        });
        db.update(
            &mesh.agent,
            json!({"Config": config, "LocalServicePort": application.addr().port()}),
        );
        let config = json!({
            "protocol": protocol, "connect_timeout_ms": 9000 + round, "limits": {"max_connections": 9},
            "passive_health_check": {"interval": "9s", "max_failures": 99, "base_ejection_time": "1s"},
        });
        let upstreams = json!([{"DestinationName": "db", "LocalBindPort": upstream.number(), "Config": config}]);
        web.update(&mesh.agent, json!({"Upstreams": upstreams}));
        eventually(|| {
            web.page("/config_dump").contains(&format!(
                "\"connect_timeout\": \"9{}",
                if round == 0 { "s".into() } else { format!(".00{round}s") }
            ))
        });
    }
    eventually(|| page(&upstream, "/").starts_with("reply"));
    assert!(!mesh.agent.log().contains("rejected"), "{}", mesh.agent.log());
}

#[test]
#[ignore = "needs Envoy"]
fn a_rejected_listener_is_reported_and_holds_up_no_other() {
    let (mesh, [taken, free]) = (Mesh::new(), [(); 2].map(|()| Port::reserve()));
    let _other_program = TcpListener::bind(taken.addr()).expect("a reserved port");
    let upstream =
        |name, port: &Port| json!({"DestinationName": name, "LocalBindPort": port.number()});
    let _web = mesh.start(
        Envoy,
        "web",
        json!({"Upstreams": [upstream("cache", &taken), upstream("db", &free)]}),
    );
    let _db = mesh.start(BuiltIn, "db", json!({}));
    mesh.agent.wait_for_log("Address already in use");
    mesh.agent.wait_for_log(&format!("name=cache:{}", taken.addr()));
    eventually_eq(|| reached(&free), "db");
}

#[test]
#[ignore = "needs Envoy"]
fn only_what_changed_is_sent() {
    let mut mesh = Mesh::new();
    let ((upstream, (web, _sidecar)), _db) =
        (mesh.client(Envoy), mesh.start(BuiltIn, "db1", json!({})));
    eventually_eq(|| reached(&upstream), "db1");
    let sent = || web.page("/stats?filter=(cluster|listener)_(added|modified|removed)$");
    let before = sent();
    assert!(before.contains("listener_added: 2"), "{before}");

    let proxy =
        json!({"Upstreams": [{"DestinationName": "db", "LocalBindPort": upstream.number()}]});
    web.update(&mesh.agent, proxy);
    mesh.agent.restart();
    let _more = mesh.start(BuiltIn, "db2", json!({}));
    eventually_eq(|| all_reached(&upstream), ["db1", "db2"]);
    assert_eq!(sent(), before);
}

#[test]
#[ignore = "needs Envoy"]
fn metrics_have_consuls_tags_and_the_admin_interface_stays_shut() {
    let (mesh, [prometheus, stats, ready, upstream]) =
        (Mesh::new(), [(); 4].map(|()| Port::reserve()));
    let statsd = std::net::UdpSocket::bind("127.0.0.1:0").expect("a port");
    let config = json!({
        "envoy_prometheus_bind_addr": prometheus.addr(),
        "envoy_stats_bind_addr": stats.addr(),
        "envoy_stats_tags": ["team=shop"],
        "envoy_dogstatsd_url": format!("udp://{}", statsd.local_addr().expect("an address")),
        "envoy_stats_flush_interval": "100ms",
    });
    set_entry(&mesh.agent, json!({"Kind": "proxy-defaults", "Config": config}));
    let upstreams = json!([{"DestinationName": "db", "LocalBindPort": upstream.number()}]);
    let web = Member::register(&mesh.agent, "web", json!({"Upstreams": upstreams}));
    let _sidecar = web.run(
        &mesh.agent,
        Envoy,
        &[
            &format!("-grpc-addr=localhost:{}", mesh.grpc),
            "-prometheus-scrape-path=/scrape",
            "-envoy-ready-bind-address=127.0.0.1",
            &format!("-envoy-ready-bind-port={ready}"),
        ],
    );
    eventually_eq(|| page(&ready, "/ready"), "LIVE\n");

    let metrics = page(&prometheus, "/scrape");
    let has = |name: &str, tags: &[&str]| {
        metrics
            .lines()
            .any(|line| line.starts_with(name) && tags.iter().all(|tag| line.contains(tag)))
    };
    let tags =
        [r#"consul_destination_service="db""#, r#"consul_source_service="web""#, r#"team="shop""#];
    assert!(has("envoy_cluster_upstream_cx_total{", &tags), "{metrics:.9000}");
    assert!(has("envoy_tcp_downstream_cx_total{", &[r#"consul_upstream_service="db""#]));
    assert!(page(&stats, "/stats").contains("server.live: 1"));
    for path in ["/config_dump", "/stats/../config_dump"] {
        assert_eq!([&prometheus, &stats, &ready].map(|port| page(port, path)), [""; 3]);
    }
    let mut packet = [0; 4096];
    statsd.set_read_timeout(Some(tribune_testkit::DEADLINE)).expect("a timeout");
    let length = statsd.recv(&mut packet).expect("a packet");
    assert!(String::from_utf8_lossy(&packet[..length]).contains("team:shop"));
}
