//! Runs part of this program in network, mount and PID namespaces of its own, so that the kernel
//! removes every link and ends every process when it exits, however that happens.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{self, Command};

use anyhow::{Result, ensure};

use crate::tools::{self, stdout_of};

/// This program again, with a task that starts by calling [`enter`].
pub fn command(task: &str) -> Result<Command> {
    // Now, while the package mirror is still in reach.
    for (tool, package) in [("ip", "iproute2"), ("nsenter", "util-linux"), ("mount", "mount")] {
        tools::debian(tool, package)?;
    }
    let mut command = Command::new(tools::debian("unshare", "util-linux")?);
    command
        .args((!is_root()?).then_some("--map-root-user"))
        .args(["--net", "--mount", "--pid", "--fork", "--kill-child"])
        .arg(std::env::current_exe()?)
        .arg(task);
    Ok(command)
}

pub fn is_root() -> Result<bool> {
    Ok(fs::metadata("/proc/self")?.uid() == 0)
}

pub fn enter() -> Result<()> {
    ensure!(
        process::id() == 1,
        "this would change the machine's own network: run it through `e2e`"
    );
    // Namespaces keep their names there.
    mount("tmpfs", "/run")
}

pub fn mount(kind: &str, at: &str) -> Result<()> {
    stdout_of(Command::new(tools::debian("mount", "mount")?).args(["-t", kind, kind, at])).map(drop)
}

pub fn ip(arguments: &str) -> Result<()> {
    stdout_of(Command::new(tools::debian("ip", "iproute2")?).args(arguments.split(' '))).map(drop)
}
