//! The part of `base2histogram`'s interface that openraft and raft-log use, for internal statistics
//! that tribune never reads.
//!
//! The published crate (0.2.4) builds tables for every precision on first use: 25 MiB that stay
//! resident, and that neither library can turn off. The root manifest patches this one in.

use std::fmt;
use std::marker::PhantomData;

/// Counts values by their length in bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram<T = ()> {
    counts: Box<[u64; u64::BITS as usize + 1]>,
    _tag: PhantomData<T>,
}

impl<T> Default for Histogram<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Histogram<T> {
    pub fn new() -> Self {
        Self { counts: Box::new([0; _]), _tag: PhantomData }
    }

    pub fn record(&mut self, value: u64) {
        self.record_n(value, 1);
    }

    pub fn record_n(&mut self, value: u64, count: u64) {
        self.counts[(u64::BITS - value.leading_zeros()) as usize] += count;
    }

    pub fn percentile_stats(&self) -> PercentileStats {
        let samples: u64 = self.counts.iter().sum();
        let at = |permille: u64| self.upper_bound((samples * permille).div_ceil(1000));
        PercentileStats {
            samples,
            p0_1: at(1),
            p1: at(10),
            p5: at(50),
            p10: at(100),
            p50: at(500),
            p90: at(900),
            p99: at(990),
            p99_9: at(999),
        }
    }

    fn upper_bound(&self, rank: u64) -> u64 {
        let mut seen = 0;
        let shorter = self.counts.iter().take_while(|&count| {
            seen += count;
            seen < rank
        });
        !u64::MAX.unbounded_shl(shorter.count() as u32)
    }
}

/// Each percentile is an upper bound, less than twice the true value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PercentileStats {
    pub samples: u64,
    pub p0_1: u64,
    pub p1: u64,
    pub p5: u64,
    pub p10: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p99_9: u64,
}

impl fmt::Display for PercentileStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n={} p50<={} p99<={}", self.samples, self.p50, self.p99)
    }
}

/// Named histograms, a line each.
#[derive(Default)]
pub struct AsciiChart(String);

impl AsciiChart {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(self, name: &str, histogram: Histogram) -> Self {
        Self(format!("{}{name}: {}\n", self.0, histogram.percentile_stats()))
    }

    pub fn detailed(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_bounded_by_the_next_power_of_two() {
        let mut histogram = Histogram::<()>::new();
        assert_eq!(histogram.percentile_stats().p99, 0);
        (0..99).chain([u64::MAX]).for_each(|value| histogram.record(value));
        let stats = histogram.percentile_stats();
        assert_eq!((stats.samples, stats.p1, stats.p50), (100, 0, 63));
        assert_eq!((stats.p99, stats.p99_9), (127, u64::MAX));
    }
}
