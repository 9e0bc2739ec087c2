use std::time::Duration;

use jiff::Timestamp;
use metrics::{counter, gauge, histogram, with_local_recorder};
use serde_json::json;
use tokio::net::UdpSocket;

use super::registry::MAX_SERIES;
use super::statsd::MAX_DATAGRAM;
use super::{MetricsFilter, MetricsOptions, Registry, Sink};

fn at(second: u64) -> Timestamp {
    "2026-01-02T03:04:00Z".parse::<Timestamp>().unwrap() + Duration::from_secs(second)
}

fn registry(options: &MetricsOptions) -> Registry {
    Registry::new(options, "host-1", at(5))
}

fn retaining(seconds: u64) -> MetricsOptions {
    MetricsOptions {
        prometheus_retention_time: Duration::from_secs(seconds),
        ..MetricsOptions::default()
    }
}

fn names(registry: &Registry) -> Vec<String> {
    registry.visible().iter().map(|series| series.name.clone()).collect()
}

fn record_one_of_each(registry: &Registry) {
    with_local_recorder(registry, || {
        gauge!("peers").set(4);
        gauge!("peers").decrement(1);
        counter!("raft.apply").increment(2);
        counter!("raft.apply").absolute(4);
        for value in [1.0, 3.0, 5.0, f64::NAN] {
            histogram!("api.http", "method" => "GET").record(value);
        }
    });
}

#[test]
fn json_shows_the_first_interval_and_then_the_last_finished() {
    let registry = registry(&MetricsOptions::default());
    record_one_of_each(&registry);
    let first = json!({
        "Timestamp": "2026-01-02 03:04:00 +0000 UTC",
        "Gauges": [{"Name": "consul.host-1.peers", "Value": 3.0, "Labels": {}}],
        "Points": [],
        "Counters": [{"Name": "consul.raft.apply", "Count": 2, "Rate": 0.4, "Sum": 4.0,
            "Min": 2.0, "Max": 2.0, "Mean": 2.0, "Stddev": 0.0, "Labels": {}}],
        "Samples": [{"Name": "consul.api.http", "Count": 3, "Rate": 0.9, "Sum": 9.0,
            "Min": 1.0, "Max": 5.0, "Mean": 3.0, "Stddev": 2.0, "Labels": {"method": "GET"}}],
    });
    assert_eq!(json!(registry.summary()), first);

    registry.advance_to(at(10));
    with_local_recorder(&registry, || counter!("raft.apply").increment(7));
    registry.advance_to(at(19));
    assert_eq!(json!(registry.summary()), first);

    registry.advance_to(at(20));
    let second = registry.summary();
    assert_eq!(second.timestamp, "2026-01-02 03:04:10 +0000 UTC");
    assert_eq!((second.gauges.len(), second.counters[0].sum, second.samples.len()), (1, 7.0, 0));
    assert_eq!(registry.prometheus(), None);
}

#[test]
fn prometheus_totals_outlive_intervals_and_quantiles_do_not() {
    let registry = registry(&MetricsOptions {
        metrics_prefix: "1x".into(),
        disable_hostname: true,
        ..retaining(60)
    });
    record_one_of_each(&registry);
    with_local_recorder(&registry, || counter!("peers", "a.b" => "\\\"\n").increment(1));
    registry.advance_to(at(10));
    registry.advance_to(at(20));
    let expected = r#"# HELP _1x_api_http _1x_api_http
# TYPE _1x_api_http summary
_1x_api_http{method="GET",quantile="0.5"} NaN
_1x_api_http{method="GET",quantile="0.9"} NaN
_1x_api_http{method="GET",quantile="0.99"} NaN
_1x_api_http_sum{method="GET"} 9
_1x_api_http_count{method="GET"} 3
# HELP _1x_peers _1x_peers
# TYPE _1x_peers gauge
_1x_peers 3
# HELP _1x_peers_counter _1x_peers_counter
# TYPE _1x_peers_counter counter
_1x_peers_counter{a_b="\\\"\n"} 1
# HELP _1x_raft_apply _1x_raft_apply
# TYPE _1x_raft_apply counter
_1x_raft_apply 4
"#;
    assert_eq!(registry.prometheus().unwrap(), expected);
}

#[test]
fn quantiles_span_two_intervals_to_within_a_percent() {
    let registry = registry(&retaining(60));
    let timing = with_local_recorder(&registry, || histogram!("t"));
    (1..=5000).for_each(|value| timing.record(value));
    registry.advance_to(at(10));
    (5001..=10_000).for_each(|value| timing.record(value));
    let text = registry.prometheus().unwrap();
    for (rank, exact) in [("0.5", 5000.0), ("0.9", 9000.0), ("0.99", 9900.0)] {
        let prefix = format!("consul_t{{quantile=\"{rank}\"}} ");
        let estimate: f64 =
            text.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap();
        assert!((estimate / exact - 1.0).abs() <= 0.0101, "{rank}: {estimate}");
    }
}

#[test]
fn the_longest_prefix_decides() {
    let registry = registry(&MetricsOptions::default());
    record_one_of_each(&registry);
    let check = |allowed: &[&str], blocked: &[&str], filter_default, expected: &[&str]| {
        let owned = |prefixes: &[&str]| prefixes.iter().map(|&prefix| prefix.to_owned()).collect();
        let (allowed_prefixes, blocked_prefixes) = (owned(allowed), owned(blocked));
        registry.set_filter(MetricsFilter { allowed_prefixes, blocked_prefixes, filter_default });
        assert_eq!(names(&registry), expected);
    };
    check(&[], &[], false, &[]);
    check(
        &["consul.raft.apply"],
        &["consul.raft", "consul.peers"],
        true,
        &["consul.api.http", "consul.raft.apply"],
    );
    check(&["consul.api", "consul.host-1"], &["consul.api"], false, &["consul.host-1.peers"]);
}

#[test]
fn idle_series_expire_unless_held() {
    let registry = registry(&retaining(15));
    record_one_of_each(&registry);
    let _held = with_local_recorder(&registry, || counter!("raft.apply"));
    registry.advance_to(at(10));
    registry.advance_to(at(20));
    assert_eq!(names(&registry).len(), 3);
    registry.advance_to(at(30));
    assert_eq!(names(&registry), ["consul.host-1.peers", "consul.raft.apply"]);
}

#[test]
fn the_number_of_series_is_bounded() {
    let registry = registry(&MetricsOptions::default());
    with_local_recorder(&registry, || {
        (0..MAX_SERIES + 5)
            .for_each(|number| counter!("c", "service" => number.to_string()).increment(1));
    });
    assert_eq!(registry.all().len(), MAX_SERIES);
}

async fn collector() -> (UdpSocket, Option<String>) {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, Some(address))
}

async fn receive(socket: &UdpSocket) -> Vec<String> {
    let mut buffer = [0; 65_536];
    let length = tokio::time::timeout(Duration::from_secs(30), socket.recv(&mut buffer))
        .await
        .unwrap()
        .unwrap();
    assert!(length <= MAX_DATAGRAM);
    String::from_utf8_lossy(&buffer[..length]).lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn each_sink_gets_one_batch_in_its_dialect() {
    let ((statsd, statsd_address), (dog, dogstatsd_addr)) = (collector().await, collector().await);
    let dogstatsd_tags = vec!["env:qa".to_owned()];
    let filter = MetricsFilter {
        blocked_prefixes: vec!["consul.secret".into()],
        ..MetricsFilter::default()
    };
    let options = MetricsOptions {
        statsd_address,
        dogstatsd_addr,
        dogstatsd_tags,
        filter,
        ..Default::default()
    };
    let (registry, mut sinks) = (registry(&options), Sink::configured(&options).unwrap());
    record_one_of_each(&registry);
    with_local_recorder(&registry, || counter!("secret").increment(1));
    Sink::flush(&mut sinks, &registry).await;
    let timings = |name, tags| [1, 3, 5].map(|value| format!("{name}:{value}|ms{tags}"));

    let lines = receive(&statsd).await;
    assert_eq!(lines[..2], ["consul.host-1.peers:3|g", "consul.raft.apply:4|c"]);
    assert_eq!(lines[2..], timings("consul.api.http.GET", ""));
    let lines = receive(&dog).await;
    assert_eq!(lines[..2], ["consul.peers:3|g|#env:qa", "consul.raft.apply:4|c|#env:qa"]);
    assert_eq!(lines[2..], timings("consul.api.http", "|#env:qa,method:GET"));

    with_local_recorder(&registry, || counter!("c", "name" => "a:1|c\nb,d").increment(1));
    Sink::flush(&mut sinks, &registry).await;
    assert_eq!(receive(&statsd).await, ["consul.c.a_1_c_b,d:1|c"]);
    assert_eq!(receive(&dog).await, ["consul.c:1|c|#env:qa,name:a:1_c_b_d"]);
}

#[tokio::test]
async fn a_flood_of_timings_is_sampled_evenly() {
    let (statsd, statsd_address) = collector().await;
    let options = MetricsOptions { statsd_address, ..MetricsOptions::default() };
    let registry = registry(&options);
    let timing = with_local_recorder(&registry, || histogram!("t"));
    (1..=102_400).for_each(|value| timing.record(value));
    Sink::flush(&mut Sink::configured(&options).unwrap(), &registry).await;
    let mut lines = Vec::new();
    while lines.len() < 100 {
        lines.extend(receive(&statsd).await);
    }
    assert_eq!(
        lines,
        (1..=100).map(|n| format!("consul.t:{}|ms|@0.0009765625", n * 1024)).collect::<Vec<_>>()
    );
}

#[test]
fn a_sink_needs_a_host_and_a_port() {
    for address in
        ["localhost", "localhost:statsd", "udp://localhost:8125", "unix:///run/dsd.socket"]
    {
        let options =
            MetricsOptions { dogstatsd_addr: Some(address.into()), ..MetricsOptions::default() };
        assert!(
            Sink::configured(&options)
                .is_err_and(|error| error.to_string().contains("dogstatsd_addr"))
        );
    }
}
