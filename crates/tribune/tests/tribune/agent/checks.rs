//! Each kind of check, from its definition to the catalog and DNS.

use std::net::{TcpListener, UdpSocket};
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tokio::runtime::Runtime;
use tribune_testkit::{DEADLINE, Port, Stub, eventually, eventually_eq, json};

use crate::dev;
use crate::fixtures::{add_check, add_service, column, output, status};
use crate::grpc::serve_grpc;

#[test]
fn an_http_check_decides_what_is_discovered() {
    let target = Stub::answering(&[200]);
    let check = format!(r#"check {{ http = "{}", interval = "1s" }}"#, target.url());
    let agent = dev().hcl(format!(r#"service {{ name = "web", port = 80, {check} }}"#)).start();
    let passing = || column(agent.get("/v1/health/service/web?passing"), "/Service/ID");
    let in_dns = || agent.dns("web.service.consul", "A").answers();
    eventually_eq(passing, ["web"]);

    target.answer_with(429);
    eventually(|| passing().is_empty());
    agent.get("/v1/agent/health/service/name/web").has_status(429);
    assert_eq!(in_dns(), ["127.0.0.1"]);

    target.answer_with(500);
    eventually(|| in_dns().is_empty());
    agent.get("/v1/agent/health/service/name/web").has_status(503).mentions("500");
}

#[test]
fn an_http_check_sends_what_it_is_given() {
    let (agent, target) = (dev().start(), Stub::answering(&[200]));
    add_check(
        &agent,
        json!({
            "Name": "c", "HTTP": target.url() + "health?deep", "Interval": "1h",
            "Method": "POST", "Header": {"X-Probe": ["yes"]}, "Body": "ping",
        }),
    );
    eventually_eq(|| status(&agent, "c"), "passing");
    let request = target.received()[0].to_lowercase();
    assert!(request.starts_with("post /health?deep ") && request.ends_with("\r\n\r\nping"));
    assert!(request.contains("x-probe: yes\r\n"), "{request}");
}

#[test]
fn an_https_check_verifies_unless_told_not_to() {
    let own = rcgen::generate_simple_self_signed(["web.test".to_owned()]).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let target = Stub::behind(&[200], move |stream| {
        StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream)
    });
    let trust = r#"enable_agent_tls_for_checks = true, tls { defaults { ca_file = "ca.pem" } }"#;
    let agent = dev().file("ca.pem", own.cert.pem()).hcl(trust).start();
    let cases = [
        ("named", "web.test", false, "passing"),
        ("misnamed", "db.test", false, "critical"),
        ("unverified", "db.test", true, "passing"),
    ];
    for (id, name, skip, expected) in cases {
        add_check(
            &agent,
            json!({
                "Name": id, "HTTP": format!("https://{}", target.addr()), "Interval": "1h",
                "TLSServerName": name, "TLSSkipVerify": skip,
            }),
        );
        eventually(|| !output(&agent, id).is_empty());
        assert_eq!(status(&agent, id), expected, "{}", output(&agent, id));
    }
}

#[test]
fn thresholds_hold_a_status_back() {
    let agent = dev().start();
    let (rising, falling) = (Stub::answering(&[200]), Stub::answering(&[500]));
    add_check(
        &agent,
        json!({
            "Name": "rising", "HTTP": rising.url(), "Interval": "1s", "SuccessBeforePassing": 3,
        }),
    );
    add_check(
        &agent,
        json!({
            "Name": "falling", "HTTP": falling.url(), "Interval": "1s", "Status": "passing",
            "FailuresBeforeWarning": 2, "FailuresBeforeCritical": 3,
        }),
    );
    eventually_eq(|| status(&agent, "falling"), "critical");
    assert!(falling.received().len() >= 3);
    agent.wait_for_log("check is now warning");
    eventually_eq(|| status(&agent, "rising"), "passing");
    assert!(rising.received().len() >= 3);
}

#[test]
fn tcp_and_udp_checks_follow_their_ports() {
    let (agent, port) = (dev().start(), Port::reserve());
    let (tcp, udp) =
        (TcpListener::bind(port.addr()).unwrap(), UdpSocket::bind(port.addr()).unwrap());
    udp.set_read_timeout(Some(DEADLINE)).unwrap();
    for kind in ["TCP", "UDP"] {
        add_check(&agent, json!({"Name": kind, kind: port.addr(), "Interval": "1s"}));
    }
    let (_, prober) = udp.recv_from(&mut [0; 64]).unwrap();
    udp.send_to(b"here", prober).unwrap();
    eventually_eq(|| status(&agent, "UDP"), "passing");
    drop(udp);
    eventually_eq(|| status(&agent, "TCP"), "passing");
    drop(tcp);
    eventually_eq(|| [status(&agent, "TCP"), status(&agent, "UDP")], ["critical"; 2]);
}

#[test]
fn grpc_and_ping_checks_follow_their_server() {
    let (agent, port, runtime) = (dev().start(), Port::reserve(), Runtime::new().unwrap());
    serve_grpc(&runtime, port.addr());
    add_check(&agent, json!({"Name": "grpc", "GRPC": port.addr(), "Interval": "1s"}));
    add_check(
        &agent,
        json!({"Name": "ping", "H2PING": port.addr(), "H2PingUseTLS": false, "Interval": "1s"}),
    );
    let statuses = || [status(&agent, "grpc"), status(&agent, "ping")];
    eventually_eq(statuses, ["passing"; 2]);
    drop(runtime);
    eventually_eq(statuses, ["critical"; 2]);
}

#[test]
fn a_ttl_check_turns_critical_when_nobody_reports() {
    let agent = dev().start();
    add_check(&agent, json!({"Name": "c", "TTL": "200ms"}));
    agent.put("/v1/agent/check/pass/c?note=fine", "").ok();
    eventually_eq(|| output(&agent, "c"), "TTL expired (last output before timeout follows): fine");
    eventually_eq(|| column(agent.get("/v1/health/state/critical"), "/CheckID"), ["c"]);
}

#[test]
fn an_alias_mirrors_a_local_or_remote_service() {
    let agent = dev().start();
    add_service(&agent, json!({"Name": "db", "Check": {"TTL": "1h"}}));
    add_service(
        &agent,
        json!({"Name": "web", "Checks": [
            {"CheckID": "local", "AliasService": "db"},
            {"CheckID": "remote", "AliasService": "db", "AliasNode": "far"},
        ]}),
    );
    for state in ["passing", "warning", "critical"] {
        agent.put("/v1/agent/check/update/service:db", json!({"Status": state})).ok();
        let remote = json!({
            "Node": "far", "Address": "10.0.0.1", "Service": {"Service": "db"},
            "Check": {"Name": "c", "ServiceID": "db", "Status": state},
        });
        agent.put("/v1/catalog/register", remote).ok();
        eventually_eq(|| [status(&agent, "local"), status(&agent, "remote")], [state; 2]);
    }
}

#[test]
fn a_setting_below_its_floor_is_warned_of() {
    let agent = dev().start();
    let check = json!({"TTL": "1h", "DeregisterCriticalServiceAfter": "1s"});
    add_service(&agent, json!({"Name": "web", "Check": check}));
    agent.wait_for_log("DeregisterCriticalServiceAfter is below the minimum");
}

#[test]
fn an_identical_registration_leaves_checks_alone() {
    let (agent, target) = (dev().start(), Stub::answering(&[200, 500]));
    let service = json!({"Name": "web", "Checks": [
        {"CheckID": "ttl", "TTL": "1h"},
        {"CheckID": "http", "HTTP": target.url(), "Interval": "1h"},
    ]});
    add_service(&agent, service.clone());
    agent.put("/v1/agent/check/warn/ttl?note=busy", "").ok();
    eventually_eq(|| status(&agent, "http"), "passing");
    let before = agent.get("/v1/agent/checks").json();
    add_service(&agent, service);
    super::wait_for_first_probes(&agent);
    assert_eq!(agent.get("/v1/agent/checks").json(), before);
    assert_eq!(target.received().len(), 1);
}
