//! The mesh's tests that need Envoy. They share their scenarios with the built-in sidecar's.

use std::path::Path;

use anyhow::Result;

use super::Tally;
use crate::{tools, workspace};

pub fn run(binary: &Path, names: &[String]) -> Result<Tally> {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--locked", "--workspace", "--test=tribune", "--", "--ignored"]);
    cargo.args(names).args(names.is_empty().then_some("mesh::"));
    cargo.env("E2E_TRIBUNE", binary).env("E2E_ENVOY", tools::envoy()?);
    let output = cargo.stderr(std::process::Stdio::inherit()).output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    print!("{report}");
    let passed = report.lines().filter(|line| line.ends_with("... ok")).count();
    let failed = report.lines().filter(|line| line.ends_with("... FAILED")).count();
    Ok(Tally { passed, failed: failed.max(usize::from(!output.status.success() || passed == 0)) })
}
