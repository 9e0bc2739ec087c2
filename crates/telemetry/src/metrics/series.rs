//! One metric with one set of labels. Its size does not depend on how much is recorded.

use std::collections::BTreeMap;
use std::mem;

use metrics::{CounterFn, GaugeFn, HistogramFn};
use parking_lot::Mutex;
use sketches_ddsketch::{Config, DDSketch};

/// The most timings of one series that a statsd flush carries.
const MAX_UNSENT: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Gauge,
    Counter,
    Histogram,
}

pub(super) struct Series {
    pub kind: Kind,
    /// With the prefix and, for a gauge, the host's name.
    pub name: String,
    pub name_without_host: String,
    pub labels: BTreeMap<String, String>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// A gauge's value, or the sum of everything recorded.
    pub value: f64,
    pub count: u64,
    pub current: Statistics,
    pub finished: Statistics,
    pub idle_intervals: u32,
    /// Kept only for histograms that Prometheus may read.
    pub quantiles: Option<Box<Quantiles>>,
    /// Kept only if there is a sink.
    pub unsent: Option<Unsent>,
}

impl State {
    fn add(&mut self, value: f64) {
        self.value += value;
        self.count += 1;
        self.current.add(value);
        if let Some(unsent) = &mut self.unsent {
            unsent.count += 1;
            unsent.sum += value;
        }
    }

    fn set(&mut self, value: f64) {
        if value.is_finite() {
            self.add(0.0);
            self.value = value;
        }
    }

    pub(super) fn finish_interval(&mut self) {
        self.finished = mem::take(&mut self.current);
        self.idle_intervals =
            if self.finished.count == 0 { self.idle_intervals.saturating_add(1) } else { 0 };
        if let Some(quantiles) = &mut self.quantiles {
            quantiles.finished = mem::replace(&mut quantiles.current, sketch());
        }
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.state.lock().add(value as f64);
    }

    fn absolute(&self, value: u64) {
        let mut state = self.state.lock();
        let growth = (value as f64 - state.value).max(0.0);
        state.add(growth);
    }
}

impl GaugeFn for Series {
    fn increment(&self, value: f64) {
        let mut state = self.state.lock();
        let sum = state.value + value;
        state.set(sum);
    }

    fn decrement(&self, value: f64) {
        GaugeFn::increment(self, -value);
    }

    fn set(&self, value: f64) {
        self.state.lock().set(value);
    }
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        if !value.is_finite() {
            return;
        }
        let mut state = self.state.lock();
        state.add(value);
        if let Some(quantiles) = &mut state.quantiles {
            quantiles.current.add(value);
        }
        if let Some(unsent) = &mut state.unsent {
            unsent.sample(value);
        }
    }
}

/// What was recorded in one interval.
#[derive(Clone, Copy, Default)]
pub(super) struct Statistics {
    pub count: u64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    sum_of_squares: f64,
}

impl Statistics {
    fn add(&mut self, value: f64) {
        (self.min, self.max) = if self.count == 0 {
            (value, value)
        } else {
            (self.min.min(value), self.max.max(value))
        };
        self.count += 1;
        self.sum += value;
        self.sum_of_squares += value * value;
    }

    pub(super) fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    pub(super) fn standard_deviation(&self) -> f64 {
        if self.count < 2 {
            return 0.0;
        }
        ((self.sum_of_squares - self.sum * self.mean()).max(0.0) / (self.count - 1) as f64).sqrt()
    }
}

/// The distribution over this interval and the last.
pub(super) struct Quantiles {
    current: DDSketch,
    finished: DDSketch,
}

impl Quantiles {
    pub(super) fn new() -> Self {
        Self { current: sketch(), finished: sketch() }
    }

    /// NaN, as Prometheus expects, if nothing was recorded lately.
    pub(super) fn at<const N: usize>(&self, ranks: [f64; N]) -> [f64; N] {
        let mut recent = self.finished.clone();
        let merged = recent.merge(&self.current).ok();
        ranks.map(|rank| merged.and_then(|()| recent.quantile(rank).ok()?).unwrap_or(f64::NAN))
    }
}

/// Accurate to 1%, in at most 2,048 bins.
fn sketch() -> DDSketch {
    DDSketch::new(Config::defaults())
}

/// What was recorded since the last statsd flush.
#[derive(Default)]
pub(super) struct Unsent {
    pub count: u64,
    pub sum: f64,
    /// Evenly spaced among the `count` timings.
    pub samples: Vec<f64>,
    halvings: u32,
}

impl Unsent {
    fn sample(&mut self, value: f64) {
        if self.count.trailing_zeros() < self.halvings {
            return;
        }
        self.samples.push(value);
        if self.samples.len() == MAX_UNSENT {
            let mut keep = true;
            self.samples.retain(|_| {
                keep = !keep;
                keep
            });
            self.halvings += 1;
        }
    }
}
