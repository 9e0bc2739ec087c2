//! `kv`

mod get;
mod transfer;
mod write;

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Subcommand;

use super::Outcome;

const MISSING_KEY: &str = "Error! Missing KEY argument";

#[derive(Subcommand)]
pub enum Kv {
    /// Removes a key, or every key with a prefix
    Delete(write::Delete),
    /// Prints every key with a prefix, as JSON that `kv import` reads
    Export(transfer::Export),
    /// Prints a key's value, or lists the keys with a prefix
    Get(get::Get),
    /// Writes the keys that `kv export` printed
    Import(transfer::Import),
    /// Sets a key's value
    Put(write::Put),
}

impl Kv {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Delete(command) => command.run().await,
            Self::Export(command) => command.run().await,
            Self::Get(command) => command.run().await,
            Self::Import(command) => command.run().await,
            Self::Put(command) => command.run().await,
        }
    }
}

/// People write keys as paths, but no key starts with a slash.
fn unrooted(key: Option<&str>) -> &str {
    let key = key.unwrap_or_default();
    key.strip_prefix('/').unwrap_or(key)
}

/// The bytes that an operand stands for: `@FILE`, `-` for standard input, or else itself.
fn read_data(operand: OsString) -> Result<Vec<u8>> {
    match operand.as_bytes() {
        b"-" => {
            let mut data = Vec::new();
            std::io::stdin().read_to_end(&mut data).context("Error! Failed to read stdin")?;
            Ok(data)
        }
        [b'@', path @ ..] => {
            let path = Path::new(OsStr::from_bytes(path));
            std::fs::read(path)
                .with_context(|| format!("Error! Failed to read file {}", path.display()))
        }
        _ => Ok(operand.into_vec()),
    }
}
