//! `kv put` and `kv delete`

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use tribune_client::Condition;
use tribune_model::Index;

use super::{MISSING_KEY, read_data, unrooted};
use crate::cli::api::{ServerFlags, non_empty};
use crate::cli::{Outcome, SUCCESS, output};

#[derive(Args)]
struct CasFlags {
    /// Act only if the key is unchanged since -modify-index
    #[arg(long)]
    cas: bool,
    /// With -cas: the ModifyIndex that the key must have; 0 for a key that must not exist
    #[arg(long, value_name = "INDEX")]
    modify_index: Option<Index>,
}

impl CasFlags {
    fn expected_index(&self) -> Result<Option<Index>> {
        match (self.cas, self.modify_index) {
            (true, None) => bail!("Must specify -modify-index with -cas!"),
            (true, index) => Ok(index),
            (false, None | Some(0)) => Ok(None),
            (false, Some(_)) => bail!("Cannot specify -modify-index without -cas!"),
        }
    }
}

#[derive(Args)]
pub struct Put {
    /// Take the key's lock for -session, and write only if that succeeds
    #[arg(long)]
    acquire: bool,
    /// Give up the lock that -session holds on the key
    #[arg(long)]
    release: bool,
    /// The session for -acquire or -release
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Decode the data from base64
    #[arg(long)]
    base64: bool,
    /// A number to store with the key, for clients to use as they like
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    flags: u64,
    #[command(flatten)]
    cas: CasFlags,
    #[command(flatten)]
    server: ServerFlags,
    key: Option<String>,
    /// The value, or @FILE, or - for standard input
    data: Option<OsString>,
}

impl Put {
    pub async fn run(self) -> Outcome {
        let key = non_empty(self.key).context(MISSING_KEY)?;
        let session = non_empty(self.session);
        let is_idle = session.is_some() && !self.acquire && !self.release;
        output::idle_flag(is_idle, "-session", "without -acquire or -release");
        let session = || {
            let missing = "Error! Missing -session (required with -acquire and -release)";
            session.as_deref().context(missing)
        };
        let condition = match (self.cas.expected_index()?, self.acquire, self.release) {
            (None, false, false) => Condition::Always,
            (Some(index), false, false) => Condition::Unchanged(index),
            (None, true, false) => Condition::Acquire(session()?),
            (None, false, true) => Condition::Release(session()?),
            _ => bail!("Error! Give only one of -cas, -acquire and -release"),
        };
        let mut data = read_data(self.data.unwrap_or_default())?;
        if self.base64 {
            data.retain(|byte| !byte.is_ascii_whitespace());
            data = BASE64_STANDARD.decode(data).context("Error! Cannot base 64 decode data")?;
        }

        let written = self.server.client()?.kv_put(&key, data.into(), self.flags, condition).await;
        let done = match (condition, written.context("Error! Failed writing data")?) {
            (Condition::Acquire(_), true) => "Lock acquired on",
            (Condition::Release(_), true) => "Lock released on",
            (_, true) => "Data written to",
            (Condition::Acquire(_), false) => bail!("Error! Did not acquire lock"),
            (Condition::Release(_), false) => bail!("Error! Did not release lock"),
            (_, false) => bail!("Error! Did not write to {key}: CAS failed"),
        };
        output::line(format_args!("Success! {done}: {key}")).and(SUCCESS)
    }
}

#[derive(Args)]
pub struct Delete {
    /// Remove every key with this prefix: "foo" takes "food" too, and none takes all
    #[arg(long)]
    recurse: bool,
    #[command(flatten)]
    cas: CasFlags,
    #[command(flatten)]
    server: ServerFlags,
    #[arg(value_name = "KEY_OR_PREFIX")]
    key: Option<String>,
}

impl Delete {
    pub async fn run(self) -> Outcome {
        let key = unrooted(self.key.as_deref());
        ensure!(self.recurse || !key.is_empty(), MISSING_KEY);
        let index = self.cas.expected_index()?;
        ensure!(!self.recurse || index.is_none(), "Cannot specify both -cas and -recurse!");
        let client = self.server.client()?;
        if self.recurse {
            let deleted = client.kv_delete_tree(key).await;
            deleted.with_context(|| format!("Error! Did not delete prefix {key}"))?;
            output::line(format_args!("Success! Deleted keys with prefix: {key}"))?;
        } else {
            let deleted = client.kv_delete(key, index).await;
            let deleted = deleted.with_context(|| format!("Error deleting key {key}"))?;
            ensure!(deleted, "Error! Did not delete key {key}: CAS failed");
            output::line(format_args!("Success! Deleted key: {key}"))?;
        }
        SUCCESS
    }
}
