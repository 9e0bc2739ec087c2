//! `cargo xtask`: the release build, the end-to-end suites, the benchmark and the soak.

mod bench;
mod e2e;
mod isolation;
mod kube;
mod release;
mod soak;
mod tools;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build target/release/tribune, laid out so that little of it is resident
    Release,
    /// Test tribune against real Consul and real clients, installing what is missing
    E2e(e2e::Options),
    /// Measure tribune and Consul side by side, and fail below the targets
    Bench(bench::Options),
    /// Run a cluster under churn and faults, and fail if its memory, disk or descriptors grow
    Soak(soak::Options),
    /// The part of `e2e faults` that runs inside its namespaces
    #[command(hide = true)]
    FaultsIsolated(e2e::faults::Run),
    /// One set-up of `e2e nomad`, inside its namespaces
    #[command(hide = true)]
    NomadIsolated(e2e::nomad::Run),
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Task::parse() {
        Task::Release => {
            println!("{}", release::build()?.display());
            true
        }
        Task::E2e(options) => e2e::run(&options)?,
        Task::Bench(options) => bench::run(&options)?,
        Task::Soak(options) => soak::run(&options)?,
        Task::FaultsIsolated(run) => e2e::faults::run_isolated(&run)?,
        Task::NomadIsolated(run) => e2e::nomad::run_isolated(&run)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
