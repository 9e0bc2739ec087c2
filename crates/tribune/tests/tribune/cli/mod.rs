//! Each command's output and exit code.

mod agents;
mod catalog;
mod gossip;
mod invocation;
mod kv;
mod lock;
mod operator;
mod tls;
mod validate;
mod watch;

use std::path::Path;
use std::process::Command;

use crate::TRIBUNE;

/// A command that needs no agent, with `home` as its working and home directory.
fn offline(home: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(TRIBUNE);
    command.args(args).current_dir(home).env_clear().env("HOME", home);
    command
}
