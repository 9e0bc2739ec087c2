//! `kv`

mod get;
mod transfer;
mod write;

use clap::Subcommand;

use super::Outcome;
use super::input::read_data;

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
