//! `snapshot inspect`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::{MISSING_FILE, open};
use crate::cli::output::{self, FormatFlag};
use crate::cli::{Outcome, SUCCESS};

const DEFAULT_DEPTH: usize = 2;
const COLUMN_GAP: usize = 6;

#[derive(Args)]
pub struct Inspect {
    /// Also show the space that keys take, by prefix
    #[arg(long)]
    kvdetails: bool,
    /// How many segments of a key make its prefix [2]
    #[arg(long, value_name = "SEGMENTS")]
    kvdepth: Option<NonZeroUsize>,
    /// Count only the keys that start with this
    #[arg(long, value_name = "PREFIX")]
    kvfilter: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    file: Option<PathBuf>,
}

impl Inspect {
    pub fn run(self) -> Outcome {
        ensure!(
            self.kvdetails || (self.kvdepth.is_none() && self.kvfilter.is_none()),
            "Error! -kvdepth and -kvfilter need -kvdetails"
        );
        let (depth, filter) =
            (self.kvdepth.map_or(DEFAULT_DEPTH, usize::from), self.kvfilter.unwrap_or_default());
        let (mut kinds, mut prefixes) = (Tally::default(), Tally::default());
        let read = tribune_snapshot::survey(open(&self.file.context(MISSING_FILE)?)?, |record| {
            kinds.add(record.kind, record.size);
            if let Some(key) = record.key.filter(|key| self.kvdetails && key.starts_with(&filter)) {
                let end = key.match_indices('/').nth(depth - 1).map_or(key.len(), |(at, _)| at);
                prefixes.add(&key[..end], record.size);
            }
        });
        let (meta, losses) = read.context("Error verifying snapshot")?;
        let header = [
            ("ID", json!(meta.id)),
            ("Size", json!(meta.size)),
            ("Index", json!(meta.index)),
            ("Term", json!(meta.term)),
            ("Version", json!(meta.version)),
        ];
        if self.format.is_json() {
            let report = json!({
                "Meta": Value::from_iter(header),
                "Stats": kinds.json(),
                "StatsKV": prefixes.json(),
                "TotalSize": kinds.total(),
                "TotalSizeKV": prefixes.total(),
                "Losses": losses,
            });
            return output::json_indented(&report, "   ").and(SUCCESS);
        }
        let row = |(name, value): (&str, Value)| {
            vec![name.into(), value.as_str().map_or_else(|| value.to_string(), printable)]
        };
        let mut tables = vec![header.map(row).into(), kinds.rows("Type")];
        tables.extend(self.kvdetails.then(|| prefixes.rows("Key Name")));
        let text = |rows: &Vec<_>| format!(" {}", output::align(rows, COLUMN_GAP).join("\n "));
        let lost = (!losses.is_empty()).then(|| format!(" tribune cannot carry:\n{losses}"));
        let parts = Vec::from_iter(tables.iter().map(text).chain(lost));
        output::line(parts.join("\n\n").trim_end()).and(SUCCESS)
    }
}

/// How many records have each name, and how many bytes they take.
#[derive(Default)]
struct Tally(BTreeMap<String, (u64, u64)>);

impl Tally {
    fn add(&mut self, name: &str, size: usize) {
        let (count, bytes) = self.0.entry(name.into()).or_default();
        (*count, *bytes) = (*count + 1, *bytes + size as u64);
    }

    fn total(&self) -> u64 {
        self.0.values().map(|(_, bytes)| bytes).sum()
    }

    fn largest_first(&self) -> impl Iterator<Item = (&String, &(u64, u64))> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|(_, (_, bytes))| Reverse(bytes));
        entries.into_iter()
    }

    fn json(&self) -> Value {
        let entries = self.largest_first();
        entries
            .map(|(name, (count, bytes))| json!({"Name": name, "Sum": bytes, "Count": count}))
            .collect()
    }

    fn rows(&self, heading: &str) -> Vec<Vec<String>> {
        let rule = vec!["----".to_owned(); 3];
        let entries = (self.largest_first())
            .map(|(name, (count, bytes))| vec![printable(name), count.to_string(), size(*bytes)]);
        let head = [[heading, "Count", "Size"].map(String::from).into(), rule.clone()];
        let foot = [rule, vec!["Total".into(), String::new(), size(self.total())]];
        head.into_iter().chain(entries).chain(foot).collect()
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn size(bytes: u64) -> String {
    let units = [("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| bytes >= *scale).unwrap_or(("B", 1));
    let number = format!("{:.1}", bytes as f64 / scale as f64);
    format!("{}{unit}", number.trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_have_one_decimal_unless_it_is_zero() {
        let sizes = [0, 100, 1024, 17228, 10 << 20].map(super::size);
        assert_eq!(sizes, ["0B", "100B", "1KB", "16.8KB", "10MB"]);
    }
}
