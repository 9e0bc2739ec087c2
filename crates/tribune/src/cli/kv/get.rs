//! `kv get`

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use tribune_model::KvEntry;

use super::{MISSING_KEY, unrooted};
use crate::cli::api::ServerFlags;
use crate::cli::output::{self, FormatFlag};
use crate::cli::{Outcome, SUCCESS};

const FAILED: &str = "Error querying Consul agent";

#[derive(Args)]
pub struct Get {
    /// List the names of the keys with this prefix, without values
    #[arg(long)]
    keys: bool,
    /// Show every key with this prefix
    #[arg(long)]
    recurse: bool,
    /// With -keys: cut each name short after this, to list one level; empty for whole names
    #[arg(long, value_name = "TEXT", default_value = "/")]
    separator: String,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    server: ServerFlags,
    #[arg(value_name = "KEY_OR_PREFIX")]
    key: Option<String>,
}

#[derive(Args)]
struct Style {
    /// Print values in base64
    #[arg(long)]
    base64: bool,
    /// Show indexes, flags and the session too
    #[arg(long)]
    detailed: bool,
    #[command(flatten)]
    format: FormatFlag,
}

impl Get {
    pub async fn run(self) -> Outcome {
        let (key, style) = (unrooted(self.key.as_deref()), self.style);
        ensure!(self.keys || self.recurse || !key.is_empty(), MISSING_KEY);
        let client = self.server.client()?;
        let is_cut = self.keys && !self.recurse;
        let is_idle = !is_cut && self.separator != "/";
        output::idle_flag(is_idle, "-separator", "without -keys, or with -recurse");
        if self.keys && !(self.recurse && style.detailed) {
            output::idle_flag(style.detailed, "-detailed", "on -keys without -recurse");
            output::idle_flag(style.base64, "-base64", "on -keys");
            let separator = if self.recurse { "" } else { &self.separator };
            let keys = client.kv_keys(key, separator).await.context(FAILED)?;
            if style.format.is_json() { output::json(&keys)? } else { output::lines(keys)? }
        } else if self.recurse {
            style.print_all(&client.kv_list(key).await.context(FAILED)?)?;
        } else {
            let entry = client.kv_get(key).await.context(FAILED)?;
            style.print_one(&entry.with_context(|| format!("Error! No key exists at: {key}"))?)?;
        }
        SUCCESS
    }
}

impl Style {
    fn print_one(&self, entry: &KvEntry) -> Result<()> {
        if self.format.is_json() {
            output::json(entry)
        } else if self.detailed {
            output::bytes(&self.details(entry))
        } else {
            output::bytes(&self.value_line("", entry))
        }
    }

    fn print_all(&self, entries: &[KvEntry]) -> Result<()> {
        if self.format.is_json() {
            output::json(&entries)
        } else if self.detailed {
            let blocks: Vec<_> = entries.iter().map(|entry| self.details(entry)).collect();
            output::bytes(&blocks.join(&b'\n'))
        } else {
            let line = |entry: &KvEntry| self.value_line(&format!("{}:", entry.key), entry);
            output::bytes(&entries.iter().flat_map(line).collect::<Vec<_>>())
        }
    }

    fn details(&self, entry: &KvEntry) -> Vec<u8> {
        let KvEntry { create_index, flags, key, lock_index, modify_index, session, .. } = entry;
        let session = if session.is_empty() { "-" } else { session };
        let padding = if entry.value.0.is_empty() { "" } else { "            " };
        let label = format!(
            "CreateIndex      {create_index}\n\
             Flags            {flags}\n\
             Key              {key}\n\
             LockIndex        {lock_index}\n\
             ModifyIndex      {modify_index}\n\
             Session          {session}\n\
             Value{padding}"
        );
        self.value_line(&label, entry)
    }

    /// Bytes, because a value need not be text.
    fn value_line(&self, label: &str, entry: &KvEntry) -> Vec<u8> {
        let encoded = self.base64.then(|| BASE64_STANDARD.encode(&entry.value.0));
        let value = encoded.as_ref().map_or(&*entry.value.0, String::as_bytes);
        [label.as_bytes(), value, b"\n"].concat()
    }
}
