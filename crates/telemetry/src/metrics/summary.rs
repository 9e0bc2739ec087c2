//! The JSON of `/v1/agent/metrics`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::series::{Kind, Series, Statistics};
use super::{INTERVAL_SECONDS, Registry};

/// The last finished interval, or the current one until one has finished.
#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct MetricsSummary {
    pub timestamp: String,
    pub gauges: Vec<GaugeSummary>,
    /// Always empty, as it is in Consul.
    pub points: [(); 0],
    pub counters: Vec<SampleSummary>,
    pub samples: Vec<SampleSummary>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct GaugeSummary {
    pub name: String,
    pub value: f64,
    pub labels: BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct SampleSummary {
    pub name: String,
    pub count: u64,
    /// The sum per second.
    pub rate: f64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub stddev: f64,
    pub labels: BTreeMap<String, String>,
}

impl Registry {
    pub(crate) fn summary(&self) -> MetricsSummary {
        let intervals = self.intervals.lock();
        let timestamp =
            intervals.finished.unwrap_or(intervals.current).strftime("%F %T +0000 UTC").to_string();
        let mut summary = MetricsSummary { timestamp, ..MetricsSummary::default() };
        for series in self.visible() {
            let (value, statistics) = {
                let state = series.state.lock();
                (
                    state.value,
                    if intervals.finished.is_some() { state.finished } else { state.current },
                )
            };
            match series.kind {
                Kind::Gauge => {
                    summary.gauges.push(GaugeSummary {
                        name: series.name.clone(),
                        value,
                        labels: series.labels.clone(),
                    });
                }
                _ if statistics.count == 0 => {}
                Kind::Counter => summary.counters.push(summarize(&series, statistics)),
                Kind::Histogram => summary.samples.push(summarize(&series, statistics)),
            }
        }
        summary
    }
}

fn summarize(series: &Series, statistics: Statistics) -> SampleSummary {
    SampleSummary {
        name: series.name.clone(),
        count: statistics.count,
        rate: statistics.sum / INTERVAL_SECONDS as f64,
        sum: statistics.sum,
        min: statistics.min,
        max: statistics.max,
        mean: statistics.mean(),
        stddev: statistics.standard_deviation(),
        labels: series.labels.clone(),
    }
}
