//! Metrics: one table of series, read as Consul's JSON, as Prometheus text and by the statsd sinks.
//!
//! Recording touches only its own series and reads no clock. Naming, filtering and formatting happen on the way
//! out, and one task ends each interval.

mod filter;
mod process;
mod prometheus;
mod registry;
mod series;
mod statsd;
mod summary;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use self::filter::MetricsFilter;
pub(crate) use self::registry::Registry;
pub(crate) use self::statsd::Sink;

/// How many seconds one JSON summary covers.
const INTERVAL_SECONDS: i64 = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricsOptions {
    pub metrics_prefix: String,
    /// Leaves the host's name out of the names of gauges.
    pub disable_hostname: bool,
    pub filter: MetricsFilter,
    /// How long an idle series is kept. Zero turns the Prometheus format off.
    pub prometheus_retention_time: Duration,
    pub statsd_address: Option<String>,
    pub dogstatsd_addr: Option<String>,
    pub dogstatsd_tags: Vec<String>,
}

impl Default for MetricsOptions {
    fn default() -> Self {
        Self {
            metrics_prefix: "consul".to_owned(),
            disable_hostname: false,
            filter: MetricsFilter::default(),
            prometheus_retention_time: Duration::ZERO,
            statsd_address: None,
            dogstatsd_addr: None,
            dogstatsd_tags: Vec::new(),
        }
    }
}

/// Runs once a second, on the second, so that intervals end when their timestamps say.
pub(crate) async fn keep_time(registry: Arc<Registry>) {
    loop {
        let into_second =
            Duration::from_nanos(Timestamp::now().subsec_nanosecond().unsigned_abs().into());
        tokio::time::sleep(Duration::from_secs(1) - into_second).await;
        registry.measure_process();
        registry.advance_to(Timestamp::now());
    }
}
