//! Unmodified Nomad runs a Connect job with Envoy, under each set-up in `e2e/nomad`.

mod agent;
mod cases;
mod doctor;
mod lab;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use self::cases::CASES;
use self::lab::Lab;
use super::Tally;
use crate::{isolation, tools};

#[derive(Args)]
pub struct Run {
    case: String,
    tribune: PathBuf,
    nomad: PathBuf,
    cni_plugins: PathBuf,
    envoy: PathBuf,
}

pub(super) fn run(binary: &Path, names: &[String]) -> Result<Tally> {
    ensure!(isolation::is_root()?, "Nomad's bridge networks need root");
    let nomad = tools::conda_forge("nomad", "1.11.3")?;
    let cni_plugins = tools::conda_package("cni-plugins", "1.3.0", "lib/cni")?;
    let envoy = tools::envoy()?;
    for tool in ["iptables", "curl"] {
        tools::debian(tool, tool)?;
    }
    let mut tally = Tally::default();
    for case in
        CASES.iter().filter(|case| names.is_empty() || names.iter().any(|it| it == case.name))
    {
        let mut command = isolation::command("nomad-isolated")?;
        let status =
            command.arg(case.name).args([binary, &nomad, &cni_plugins, &envoy]).status()?;
        tally.record(&format!("{}: {}", case.name, case.title), status.success());
    }
    ensure!(tally.passed + tally.failed > 0, "no set-up has that name");
    Ok(tally)
}

/// It fails by panicking, as the test kit does.
pub fn run_isolated(run: &Run) -> Result<bool> {
    let lab = Lab::build(run)?;
    CASES.iter().filter(|case| case.name == run.case).for_each(|case| case.play(&lab));
    Ok(true)
}
