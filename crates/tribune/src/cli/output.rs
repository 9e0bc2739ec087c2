//! Printing. Unlike `println!`, nothing here panics when the reader has gone away.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

/// Whoever was reading standard output has stopped, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct Closed;

#[derive(Args)]
pub struct FormatFlag {
    /// How to print the result
    #[arg(long, default_value = "pretty", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Pretty,
    Json,
}

impl FormatFlag {
    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    pub fn warn_that_nothing_is_listed(&self) {
        idle_flag(self.is_json(), "-format", "on a change");
    }
}

// For commands that print only JSON, so that a script can give every listing the same flag.
#[derive(Args)]
pub struct AlwaysJson {
    #[arg(long = "format", hide = true, ignore_case = true, value_parser = ["json"])]
    _format: Option<String>,
}

pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => result.context("Error writing to standard output"),
    }
}

pub fn line(text: impl Display) -> Result<()> {
    lines([text])
}

pub fn lines(lines: impl IntoIterator<Item: Display>) -> Result<()> {
    bytes(lines.into_iter().map(|line| format!("{line}\n")).collect::<String>().as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    json_indented(value, "    ")
}

pub fn json_indented(value: &impl Serialize, indent: &str) -> Result<()> {
    let mut text = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    value.serialize(&mut Serializer::with_formatter(&mut text, formatter))?;
    text.push(b'\n');
    bytes(&text)
}

/// Prints rows under a header, in columns two spaces apart.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let header = header.iter().map(ToString::to_string).collect();
    lines(align(&[header].into_iter().chain(rows).collect::<Vec<_>>(), 2))
}

/// Pads every cell but each row's last to its column's width, plus `gap`.
pub fn align(rows: &[Vec<String>], gap: usize) -> Vec<String> {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0) + gap
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let join = |row: &Vec<String>| {
        let (last, padded) = row.split_last()?;
        let padded = padded.iter().zip(&widths);
        let padded =
            padded.map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        Some(padded.collect::<String>() + last)
    };
    rows.iter().filter_map(join).collect()
}

/// Joins a map's entries as `key=value`.
pub fn pairs<'a>(map: impl IntoIterator<Item = (&'a String, &'a String)>, glue: &str) -> String {
    map.into_iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(glue)
}

/// Prints to standard error. If that fails, there is nowhere left to say so.
pub fn warn(text: impl Display) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).ok();
}

/// For a flag that Consul ignores, and that scripts may therefore pass. `why` ends the sentence.
pub fn idle_flag(is_given: bool, flag: &str, why: &str) {
    if is_given {
        warn(format_args!("{flag} has no effect {why}"));
    }
}
