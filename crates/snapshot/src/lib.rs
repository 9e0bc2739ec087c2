//! The archive in which users keep a snapshot: a gzipped tar of `meta.json`, `state.bin` and
//! `SHA256SUMS`. It is Consul's, except that `state.bin` is in the store's format. Consul's own
//! `state.bin` is read too.
//!
//! All I/O blocks, and all but the conversion from Consul streams.

mod consul;
mod hashing;
mod read;
mod write;

use serde::{Deserialize, Serialize};

pub use consul::Losses;
pub use read::{Row, Target, read, survey, verify};
pub use write::write;

const META: &str = "meta.json";
const STATE: &str = "state.bin";
const SUMS: &str = "SHA256SUMS";

/// Of the archive. `state.bin` has a version of its own.
const VERSION: u64 = 1;
/// The most that a plain tar header can state.
const MAX_STATE_BYTES: u64 = (8 << 30) - 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Meta {
    pub version: u64,
    #[serde(rename = "ID")]
    pub id: String,
    pub index: u64,
    pub term: u64,
    pub configuration: Configuration,
    pub configuration_index: u64,
    /// Of `state.bin`, in bytes.
    pub size: u64,
}

/// The servers at the time, for the record: a restore leaves membership alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Configuration {
    pub servers: Vec<Server>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Server {
    /// 0 for a voter, and 1 otherwise.
    pub suffrage: u8,
    #[serde(rename = "ID")]
    pub id: String,
    pub address: String,
}

/// When and where a snapshot is taken.
#[derive(Clone, Debug, Default)]
pub struct Occasion {
    pub unix_ms: u64,
    pub term: u64,
    pub servers: Vec<Server>,
    pub configuration_index: u64,
}

/// Takes the bytes for either program's `state.bin`.
#[doc(hidden)]
pub fn fuzz(bytes: &[u8]) {
    drop(consul::Reader::read(&mut { bytes }, &mut |_| {}).map(|reader| reader.finish(1)));
    drop(tribune_store::State::read_snapshot(&mut { bytes }));
}

#[cfg(test)]
mod tests;
