//! The web UI's flows, in headless Chromium. They are in e2e/ui.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Tally;
use crate::{tools, workspace};

pub fn run(binary: &Path) -> Result<Tally> {
    tools::debian("chromium", "chromium")?;
    let program = tools::find("npm").context("this suite needs Node.js and npm on PATH")?;
    let npm = |arguments: &[&str]| {
        let mut npm = Command::new(&program);
        npm.current_dir(workspace::path("e2e/ui")).args(arguments);
        npm.env("TRIBUNE", binary).env("NO_COLOR", "1").env("npm_config_update_notifier", "false");
        npm
    };
    tools::stdout_of(&mut npm(&["ci", "--no-audit", "--no-fund"]))?;
    let output = npm(&["test"]).stderr(Stdio::inherit()).output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    print!("{report}");
    let count = |label| report.lines().find_map(|line| line.strip_prefix(label)?.parse().ok());
    let (passed, failed) = (count("ℹ pass ").unwrap_or(0), count("ℹ fail ").unwrap_or(0));
    Ok(Tally { passed, failed: failed.max(usize::from(!output.status.success() || passed == 0)) })
}
