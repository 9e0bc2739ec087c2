//! The checkout, and the binary built from it.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::tools::stdout_of;

/// A path given relative to the root of the checkout.
pub fn path(relative: &str) -> PathBuf {
    let manifest_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest_dir.ancestors().nth(2).unwrap_or(manifest_dir).join(relative)
}

#[derive(Clone, Copy)]
pub enum Profile {
    Debug,
    Release,
}

/// The binary that the user named, or else a fresh build.
pub fn tribune(given: Option<&Path>, profile: Profile) -> Result<PathBuf> {
    let Some(given) = given else { return build(profile) };
    ensure!(given.is_file(), "--binary: {} is not a file", given.display());
    Ok(path::absolute(given)?)
}

pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(path(""));
    // `cargo run` sets these for xtask, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

fn build(profile: Profile) -> Result<PathBuf> {
    match profile {
        // Asking for examples brings in the features of dev-dependencies, so this build shares
        // every artifact with `cargo test --workspace`.
        Profile::Debug => executable(&["build", "--workspace", "--examples"], &[]),
        Profile::Release => crate::release::build(),
    }
}

/// The binary that a cargo command builds.
pub fn executable(command: &[&str], rustc_flags: &[String]) -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(command).args(["--locked", "--bin=tribune"]);
    cargo.arg("--message-format=json-render-diagnostics").arg("--").args(rustc_flags);
    stdout_of(&mut cargo)?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == "tribune")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no tribune binary")
}
