//! `kv export` and `kv import`

use std::ffi::OsString;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde::{Deserialize, Serialize, Serializer};
use tribune_client::{Condition, check_key};
use tribune_gostyle::json::{self, Unknown};
use tribune_model::{Blob, DefaultTenant, Ignored, KvEntry};

use super::{read_data, unrooted};
use crate::cli::api::ServerFlags;
use crate::cli::output::{self, AlwaysJson};
use crate::cli::{Outcome, SUCCESS};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    key: String,
    flags: u64,
    #[serde(serialize_with = "base64_never_null")]
    value: Blob,
    #[serde(rename = "namespace", skip_serializing)]
    _namespace: DefaultTenant,
    #[serde(rename = "partition", skip_serializing)]
    _partition: DefaultTenant,
    // The rest of an entry as the API lists it, so that such a listing can be imported too.
    #[serde(rename = "CreateIndex", skip_serializing)]
    _create_index: Ignored,
    #[serde(rename = "ModifyIndex", skip_serializing)]
    _modify_index: Ignored,
    #[serde(rename = "LockIndex", skip_serializing)]
    _lock_index: Ignored,
    #[serde(rename = "Session", skip_serializing)]
    _session: Ignored,
}

fn base64_never_null<S: Serializer>(value: &Blob, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(&value.0))
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    _format: AlwaysJson,
    #[command(flatten)]
    server: ServerFlags,
    prefix: Option<String>,
}

impl Export {
    pub async fn run(self) -> Outcome {
        let entries = self.server.client()?.kv_list(unrooted(self.prefix.as_deref())).await;
        let entries = entries.context("Error querying Consul agent")?.into_iter();
        let record =
            |KvEntry { key, flags, value, .. }| Record { key, flags, value, ..Record::default() };
        output::json_indented(&entries.map(record).collect::<Vec<_>>(), "\t").and(SUCCESS)
    }
}

#[derive(Args)]
pub struct Import {
    /// Put every key under this path
    #[arg(long)]
    prefix: Option<String>,
    #[command(flatten)]
    server: ServerFlags,
    /// The JSON, or @FILE, or - for standard input
    data: Option<OsString>,
}

impl Import {
    pub async fn run(self) -> Outcome {
        let data = self.data.context("Error! Missing DATA argument: give @FILE, or - for stdin")?;
        let data = read_data(data)?;
        ensure!(!data.is_empty(), "Error! Empty DATA argument");
        // Skipping a misspelled "value" would empty its key.
        let mut records: Vec<Record> = json::from_slice(&data, Unknown::Refuse).context(
            "Cannot unmarshal data (give what `kv export` printed, or @FILE to read a file)",
        )?;

        // All are checked before any is written, so that a bad file changes nothing.
        let prefix = self.prefix.as_deref().unwrap_or_default().trim_matches('/');
        for (record, number) in records.iter_mut().zip(1..) {
            let check =
                |key: &str| check_key(key).with_context(|| format!("Error! Entry {number}"));
            check(&record.key)?;
            if !prefix.is_empty() {
                record.key = format!("{prefix}/{}", record.key);
                check(&record.key)?;
            }
        }
        let client = self.server.client()?;
        for Record { key, flags, value, .. } in records {
            let written = client.kv_put(&key, value.0, flags, Condition::Always).await;
            written.with_context(|| format!("Error! Failed writing data for key {key}"))?;
            output::line(format_args!("Imported: {key}"))?;
        }
        SUCCESS
    }
}
