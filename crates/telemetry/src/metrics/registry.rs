//! The table of series, which is also the `metrics` recorder.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use parking_lot::{Mutex, RwLock};

use super::series::{Kind, Quantiles, Series, State, Unsent};
use super::{INTERVAL_SECONDS, MetricsFilter, MetricsOptions};

/// The most series of each kind. Labels can carry names that users chose.
pub(super) const MAX_SERIES: usize = 10_000;

pub(crate) struct Registry {
    prefix: String,
    hostname: String,
    pub(super) retention: Duration,
    has_sinks: bool,
    filter: RwLock<MetricsFilter>,
    /// Indexed by [`Kind`].
    tables: [RwLock<HashMap<Key, Arc<Series>>>; 3],
    pub(super) intervals: Mutex<Intervals>,
    overflowed: AtomicBool,
}

/// When each interval began.
pub(super) struct Intervals {
    pub current: Timestamp,
    pub finished: Option<Timestamp>,
}

impl Registry {
    pub(crate) fn new(options: &MetricsOptions, hostname: &str, now: Timestamp) -> Self {
        Self {
            prefix: options.metrics_prefix.clone(),
            hostname: if options.disable_hostname { String::new() } else { hostname.to_owned() },
            retention: options.prometheus_retention_time,
            has_sinks: options.statsd_address.is_some() || options.dogstatsd_addr.is_some(),
            filter: RwLock::new(options.filter.clone()),
            tables: Default::default(),
            intervals: Mutex::new(Intervals { current: interval_start(now), finished: None }),
            overflowed: AtomicBool::new(false),
        }
    }

    pub(crate) fn set_filter(&self, filter: MetricsFilter) {
        *self.filter.write() = filter;
    }

    /// Ends the current interval if `now` is outside it, and forgets series that have long been idle.
    pub(super) fn advance_to(&self, now: Timestamp) {
        let mut intervals = self.intervals.lock();
        let start = interval_start(now);
        if start == intervals.current {
            return;
        }
        *intervals = Intervals { current: start, finished: Some(intervals.current) };
        for table in &self.tables {
            table.write().retain(|_, series| {
                // Asked first: a handle that is gone by now has recorded all that it ever will.
                let held = Arc::strong_count(series) > 1;
                let mut state = series.state.lock();
                state.finish_interval();
                let idle =
                    Duration::from_secs(INTERVAL_SECONDS.unsigned_abs()) * state.idle_intervals;
                held || series.kind == Kind::Gauge || idle <= self.retention
            });
        }
    }

    pub(super) fn all(&self) -> Vec<Arc<Series>> {
        self.tables
            .iter()
            .flat_map(|table| table.read().values().cloned().collect::<Vec<_>>())
            .collect()
    }

    pub(super) fn allows(&self, series: &Series) -> bool {
        self.filter.read().allows([&series.name, &series.name_without_host])
    }

    /// The series that the filter allows, in order of name and labels.
    pub(super) fn visible(&self) -> Vec<Arc<Series>> {
        let mut visible = self.all();
        visible.retain(|series| self.allows(series));
        visible.sort_by(|a, b| (&a.name, a.kind, &a.labels).cmp(&(&b.name, b.kind, &b.labels)));
        visible
    }

    fn series(&self, kind: Kind, key: &Key) -> Option<Arc<Series>> {
        let table = &self.tables[kind as usize];
        let full = {
            let table = table.read();
            if let Some(series) = table.get(key) {
                return Some(series.clone());
            }
            table.len() >= MAX_SERIES
        };
        if full {
            if !self.overflowed.swap(true, Ordering::Relaxed) {
                tracing::warn!(
                    metric = key.name(),
                    limit = MAX_SERIES,
                    "Too many metric series; new ones are dropped"
                );
            }
            return None;
        }
        Some(
            table
                .write()
                .entry(key.to_retained())
                .or_insert_with(|| Arc::new(self.create(kind, key)))
                .clone(),
        )
    }

    fn create(&self, kind: Kind, key: &Key) -> Series {
        let name = |host: &str| {
            let parts = [self.prefix.as_str(), host, key.name()];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
        };
        let state = State {
            quantiles: (kind == Kind::Histogram && !self.retention.is_zero())
                .then(|| Box::new(Quantiles::new())),
            unsent: self.has_sinks.then(Unsent::default),
            ..State::default()
        };
        Series {
            kind,
            name: name(if kind == Kind::Gauge { &self.hostname } else { "" }),
            name_without_host: name(""),
            labels: key
                .labels()
                .map(|label| (label.key().to_owned(), label.value().to_owned()))
                .collect(),
            state: Mutex::new(state),
        }
    }
}

fn interval_start(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() - time.as_second().rem_euclid(INTERVAL_SECONDS))
        .unwrap_or(time)
}

impl Recorder for Registry {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        self.series(Kind::Counter, key)
            .map_or_else(Counter::noop, |series| Counter::from_arc(series))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        self.series(Kind::Gauge, key).map_or_else(Gauge::noop, |series| Gauge::from_arc(series))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.series(Kind::Histogram, key)
            .map_or_else(Histogram::noop, |series| Histogram::from_arc(series))
    }
}
