//! Installing is once per process, so this file holds one test.

#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::net::UdpSocket;
use tracing::level_filters::LevelFilter;
use tribune_seam::Diagnostics;
use tribune_telemetry::{
    Level, LogFileOptions, LogOptions, MetricsFilter, MetricsOptions, Telemetry, TelemetryError,
};

#[tokio::test]
async fn the_macros_reach_every_output() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("agent.log");
    let file = LogFileOptions {
        path: path.clone(),
        rotate_bytes: 0,
        rotate_duration: Duration::ZERO,
        rotate_max_files: 0,
    };
    let collector = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let logs = LogOptions { stdout: false, file: Some(file), ..LogOptions::default() };
    let metrics = MetricsOptions {
        prometheus_retention_time: Duration::from_secs(600),
        statsd_address: Some(collector.local_addr().unwrap().to_string()),
        ..MetricsOptions::default()
    };
    let telemetry = Telemetry::install(logs, metrics).unwrap();
    let again = Telemetry::install(LogOptions::default(), MetricsOptions::default());
    assert!(matches!(again, Err(TelemetryError::AlreadyInstalled)));

    check_logs(&telemetry, &path);
    tokio::time::timeout(Duration::from_secs(60), check_metrics(&telemetry, &collector))
        .await
        .unwrap();
}

fn check_logs(telemetry: &Telemetry, path: &Path) {
    let debug = |number: u8| tracing::debug!(target: "tribune_dns::server", number, "Asked");
    debug(1);
    assert_eq!(LevelFilter::current(), LevelFilter::INFO);

    let mut monitor = telemetry.monitor("DEBUG", true).unwrap();
    debug(2);
    let line: Value =
        serde_json::from_str(&monitor.next().now_or_never().unwrap().unwrap()).unwrap();
    assert_eq!((&line["@module"], &line["number"]), (&"agent.dns".into(), &2.into()));
    drop(monitor);
    assert_eq!(LevelFilter::current(), LevelFilter::INFO);
    assert!(
        telemetry
            .monitor("loud", false)
            .is_err_and(|error| error.to_string().starts_with("Unknown log level"))
    );

    telemetry.set_log_level(Level::TRACE);
    debug(3);
    tracing::info!(target: "tribune", path = %"a b", "Started {}", 1);
    tracing::warn!(target: "openraft::core", "noise");
    tracing::error!(target: "openraft::core", "Storage failed");
    log::info!(target: "raft_log::wal", "noise");
    log::warn!(target: "raft_log::wal", "Torn tail");

    let text = std::fs::read_to_string(path).unwrap();
    let lines: Vec<_> = text.lines().map(|line| line.split_once("Z ").unwrap().1).collect();
    let expected = [
        "[DEBUG] agent.dns: Asked: number=3",
        "[INFO]  agent: Started 1: path=\"a b\"",
        "[ERROR] agent.server.raft: Storage failed",
        "[WARN]  agent.server.raft: Torn tail",
    ];
    assert_eq!(lines, expected);
}

async fn check_metrics(telemetry: &Telemetry, collector: &UdpSocket) {
    metrics::counter!("raft.apply").increment(2);
    assert!(telemetry.metrics_prometheus().unwrap().contains("\nconsul_raft_apply 2\n"));

    let name =
        format!("consul.{}.runtime.num_goroutines", nix::unistd::gethostname().unwrap().display());
    let gauges = || telemetry.metrics_json()["Gauges"].as_array().unwrap().clone();
    while !gauges().iter().any(|gauge| gauge["Name"] == name && gauge["Value"] == 2.0) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    if cfg!(target_os = "linux") {
        assert_eq!(gauges()[0]["Name"], name.replace("num_goroutines", "alloc_bytes"));
        assert!(gauges()[0]["Value"].as_f64().unwrap() > 1e6);
    }

    let mut datagram = [0; 1500];
    let length = collector.recv(&mut datagram).await.unwrap();
    assert!(datagram[..length].ends_with(b"consul.raft.apply:2|c\n"));

    telemetry
        .set_metrics_filter(MetricsFilter { filter_default: false, ..MetricsFilter::default() });
    assert_eq!(telemetry.metrics_prometheus().unwrap(), "");
}
