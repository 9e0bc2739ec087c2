//! `cargo xtask`: the end-to-end suites and the benchmark.

mod bench;
mod e2e;
mod isolation;
mod kube;
mod tools;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Test tribune against real Consul and real clients, installing what is missing
    E2e(e2e::Options),
    /// Measure tribune and Consul side by side, and fail below the targets
    Bench(bench::Options),
    /// The part of `e2e faults` that runs inside its namespaces
    #[command(hide = true)]
    FaultsIsolated(e2e::faults::Run),
    /// One set-up of `e2e nomad`, inside its namespaces
    #[command(hide = true)]
    NomadIsolated(e2e::nomad::Run),
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Task::parse() {
        Task::E2e(options) => e2e::run(&options)?,
        Task::Bench(options) => bench::run(&options)?,
        Task::FaultsIsolated(run) => e2e::faults::run_isolated(&run)?,
        Task::NomadIsolated(run) => e2e::nomad::run_isolated(&run)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
