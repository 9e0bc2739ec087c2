//! Logs and metrics.

use std::net::UdpSocket;

use tribune_testkit::{DEADLINE, Process, Signal, Value, eventually};

use crate::dev;

#[test]
fn monitor_shows_more_than_the_log_does_and_ends_on_a_signal() {
    let agent = dev().flag("-log-level=warn").start();
    let mut monitor = Process::spawn(&mut agent.command(&["monitor", "-log-level=debug"]));
    eventually(|| {
        agent.get("/v1/kv/marker");
        monitor.stdout().lines().any(|line| line.contains("[DEBUG]") && line.contains("marker"))
    });
    assert!(!agent.log().contains("marker"));
    monitor.signal(Signal::SIGINT);
    monitor.wait().ok();
    agent.cli(&["monitor", "-log-level=loud"]).fails_with("loud");
}

#[test]
fn monitor_can_print_json_and_says_when_the_agent_stops() {
    let mut agent = dev().start();
    let mut monitor = Process::spawn(&mut agent.command(&["monitor", "-log-json"]));
    eventually(|| {
        agent.put("/v1/agent/reload", "").ok();
        monitor.stdout().contains('\n')
    });
    let line: Value = serde_json::from_str(monitor.stdout().lines().next().unwrap()).unwrap();
    assert!(["@timestamp", "@level", "@message"].iter().all(|key| line[key].is_string()), "{line}");
    agent.stop();
    monitor.wait().exits(1).mentions("Remote side ended the monitor");
}

#[test]
fn a_json_log_has_nothing_but_json_and_no_token() {
    let mut agent = dev().flag("-log-json").flag("-log-file=agent.log").start();
    agent.get("/v1/kv/a?token=hunter2").has_status(404);
    let log = agent.stop().text();
    assert!(log.contains("/v1/kv/a") && !log.contains("hunter2"), "{log}");
    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
    }
    assert_eq!(agent.read("agent.log"), log);
}

#[test]
fn metrics_come_as_json_and_prometheus_needs_its_switch() {
    let agent = dev().start();
    let metrics = agent.get("/v1/agent/metrics").ok().json();
    for kind in ["Gauges", "Counters", "Samples", "Points"] {
        assert!(metrics[kind].is_array(), "{metrics}");
    }
    eventually(|| {
        agent.put("/v1/kv/a", "1").ok();
        agent.get("/v1/agent/metrics").text().contains("\"consul.api.http\"")
    });
    let refusal = agent.get("/v1/agent/metrics?format=prometheus");
    refusal.has_status(415).mentions("prometheus_retention_time");
}

#[test]
fn prometheus_counts_requests_and_obeys_the_filter() {
    let settings = r#"prometheus_retention_time = "1h", prefix_filter = ["-consul.raft"]"#;
    let agent = dev().hcl(format!("telemetry {{ {settings} }}")).start();
    (0..3).for_each(|n| drop(agent.put(&format!("/v1/kv/{n}"), "").ok()));
    let scrape = agent.request("GET", "/v1/agent/metrics");
    let scrape = scrape.header("Accept", "text/plain;version=0.0.4").send().ok();
    assert!(scrape.header("Content-Type").unwrap().starts_with("text/plain; version=0.0.4"));
    assert!(!scrape.text().contains("consul_raft"));
    scrape.mentions("consul_api_http_count{method=\"PUT\",path=\"v1_kv__\"} 3\n");
}

#[test]
fn statsd_receives_metrics() {
    let statsd = UdpSocket::bind("127.0.0.1:0").unwrap();
    statsd.set_read_timeout(Some(DEADLINE)).unwrap();
    let address = statsd.local_addr().unwrap();
    let _agent = dev().hcl(format!(r#"telemetry {{ statsd_address = "{address}" }}"#)).start();
    eventually(|| {
        let mut packet = [0; 2048];
        let length = statsd.recv(&mut packet).unwrap();
        String::from_utf8_lossy(&packet[..length]).contains("consul.api.http")
    });
}

#[test]
fn sigusr1_logs_the_metrics_and_no_user_signal_stops_the_agent() {
    let mut agent = dev().start();
    agent.signal(Signal::SIGUSR2);
    agent.signal(Signal::SIGUSR1);
    agent.wait_for_log("Gauges");
    agent.put("/v1/kv/a", "1").ok();
    agent.stop();
}
