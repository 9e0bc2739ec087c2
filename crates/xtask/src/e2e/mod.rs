//! The end-to-end suites, which e2e/README.md describes.

mod backend;
mod chart;
mod clients;
mod envoy;
pub mod faults;
mod go_client;
mod haproxy;
mod kubernetes;
mod migration;
pub mod nomad;
mod parity;
mod prometheus;
mod ui;

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::workspace::{self, Profile};

#[derive(Args)]
pub struct Options {
    /// Run only this suite
    suite: Option<Suite>,
    /// Run only these parity topics, Go or Envoy tests, Nomad set-ups or Kubernetes cases
    names: Vec<String>,
    /// Test this binary instead of a fresh debug build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Inject the faults of an earlier run
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Parity,
    ParityCluster,
    GoClient,
    Prometheus,
    Haproxy,
    Clients,
    Migration,
    Ui,
    Envoy,
    Nomad,
    Chart,
    Kubernetes,
    Faults,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

/// Returns whether everything passed.
pub fn run(options: &Options) -> Result<bool> {
    let binary = workspace::tribune(options.binary.as_deref(), Profile::Debug)?;
    let suites = options.suite.map_or(Suite::value_variants().to_vec(), |suite| vec![suite]);
    let mut total = Tally::default();
    for suite in suites {
        let name = suite.to_possible_value().map(|v| v.get_name().to_owned()).unwrap_or_default();
        println!("== {name}");
        let start = Instant::now();
        let Tally { passed, failed } = suite.run(&binary, options).unwrap_or_else(|error| {
            println!("FAIL {name} could not run: {error:#}");
            Tally { passed: 0, failed: 1 }
        });
        let verdict = if failed == 0 { "ok" } else { "FAILED" };
        println!("== {name}: {verdict} in {} s\n", start.elapsed().as_secs());
        total.passed += passed;
        total.failed += failed;
    }
    println!("{} passed, {} failed", total.passed, total.failed);
    Ok(total.failed == 0)
}

impl Suite {
    fn run(self, binary: &Path, options: &Options) -> Result<Tally> {
        let names = &options.names;
        match self {
            Self::Parity => parity::run(binary, &[], names),
            Self::ParityCluster => parity::run(binary, &["--cluster"], names),
            Self::GoClient => go_client::run(binary, names),
            Self::Prometheus => prometheus::run(binary),
            Self::Haproxy => haproxy::run(binary),
            Self::Clients => clients::run(binary),
            Self::Migration => migration::run(binary),
            Self::Ui => ui::run(binary),
            Self::Envoy => envoy::run(binary, names),
            Self::Nomad => nomad::run(binary, names),
            Self::Chart => chart::run(),
            Self::Kubernetes => kubernetes::run(binary, names),
            Self::Faults => faults::run(binary, options.seed),
        }
    }
}

impl Tally {
    /// Runs a test written with the test kit, which fails by panicking.
    fn test(&mut self, name: &str, test: impl FnOnce()) {
        self.record(name, panic::catch_unwind(AssertUnwindSafe(test)).is_ok());
    }

    fn record(&mut self, name: &str, passed: bool) {
        if passed {
            println!("ok   {name}");
            self.passed += 1;
        } else {
            println!("FAIL {name}");
            self.failed += 1;
        }
    }
}
