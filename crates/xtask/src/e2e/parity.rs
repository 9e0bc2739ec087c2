//! The same requests against real Consul and tribune. The tester is e2e/parity.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Tally;
use crate::{tools, workspace};

pub fn run(binary: &Path, flags: &[&str], topics: &[String]) -> Result<Tally> {
    tools::debian("dig", "bind9-dnsutils")?;
    let output = Command::new(tools::debian("python3", "python3")?)
        .current_dir(workspace::path("e2e"))
        .args(["-m", "parity", "--peer"])
        .args([&tools::consul()?, binary])
        .args(topics)
        .args(flags)
        .stderr(Stdio::inherit())
        .output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    print!("{report}");
    tally(&report).with_context(|| format!("the tester gave no total ({})", output.status))
}

fn tally(report: &str) -> Option<Tally> {
    let counts = report.lines().last()?.strip_prefix("parity: ")?.strip_suffix(" steps match")?;
    let (matched, total) = counts.split_once('/')?;
    let passed = matched.parse().ok()?;
    Some(Tally { passed, failed: total.parse::<usize>().ok()?.checked_sub(passed)? })
}
