//! `config`. The agent judges each entry, so these commands know no kind's fields.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::Value;
use tribune_model::{Index, MESH, Opaque};

use super::api::ServerFlags;
use super::output::{self, AlwaysJson, FormatFlag};
use super::{Outcome, SUCCESS, input};

#[derive(Subcommand)]
pub enum Config {
    /// Removes an entry
    Delete(Delete),
    /// Lists the entries of one kind
    List(List),
    /// Prints an entry
    Read(Read),
    /// Creates or replaces an entry, from HCL or JSON
    Write(Write),
}

impl Config {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Delete(command) => command.run().await,
            Self::List(command) => command.run().await,
            Self::Read(command) => command.run().await,
            Self::Write(command) => command.run().await,
        }
    }
}

#[derive(Args)]
struct CasFlags {
    /// Does it only if the entry's index is still -modify-index
    #[arg(long)]
    cas: bool,
    /// For -cas; 0 expects no entry
    #[arg(long, value_name = "INDEX", requires = "cas")]
    modify_index: Option<Index>,
}

impl CasFlags {
    fn expected(&self) -> Option<Index> {
        self.cas.then(|| self.modify_index.unwrap_or(0))
    }
}

/// An entry's kind and name, whose keys may be in any case.
fn heading(entry: &Opaque) -> (&str, &str) {
    let field = |name| entry.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str();
    let kind = field("kind").unwrap_or_default();
    (kind, field("name").unwrap_or(if kind == MESH { MESH } else { "" }))
}

#[derive(Args)]
pub struct Write {
    /// The entry; - for standard input
    file: String,
    #[command(flatten)]
    cas: CasFlags,
    #[command(flatten)]
    server: ServerFlags,
}

impl Write {
    async fn run(self) -> Outcome {
        let (entry, client) = (input::read_document(&self.file)?, self.server.client()?);
        let (kind, name) = heading(&entry);
        let request = client.put("config").params("cas", self.cas.expected());
        let written = request.body(serde_json::to_vec(&entry)?).json_with_warnings::<bool>().await;
        let (written, warnings) =
            written.with_context(|| format!("Error writing config entry {kind}/{name}"))?;
        warnings.iter().for_each(output::warn);
        ensure!(written, "Config entry not updated: {kind}/{name} has changed since that index");
        output::line(format_args!("Config entry written: {kind}/{name}")).and(SUCCESS)
    }
}

#[derive(Args)]
pub struct Read {
    /// The entry's kind, such as service-defaults
    #[arg(long)]
    kind: String,
    /// The entry's name
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    #[command(flatten)]
    format: AlwaysJson,
    #[command(flatten)]
    server: ServerFlags,
}

impl Read {
    async fn run(self) -> Outcome {
        let Self { kind, name, server, .. } = self;
        let entry = server.client()?.get(format!("config/{kind}/{name}")).json::<Value>().await;
        output::json(&entry.with_context(|| format!("Error reading config entry {kind}/{name}"))?)
            .and(SUCCESS)
    }
}

#[derive(Args)]
pub struct List {
    /// The entries' kind, such as service-defaults
    #[arg(long)]
    kind: String,
    /// Keeps those whose Name or Meta match this expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl List {
    async fn run(self) -> Outcome {
        let (kind, client) = (&self.kind, self.server.client()?);
        let listed =
            client.get(format!("config/{kind}")).params("filter", &self.filter).json().await;
        let entries: Vec<Opaque> =
            listed.with_context(|| format!("Error listing config entries for kind {kind:?}"))?;
        match self.format.is_json() {
            true => output::json(&entries),
            false => output::lines(entries.iter().map(|entry| heading(entry).1)),
        }
        .and(SUCCESS)
    }
}

#[derive(Args)]
pub struct Delete {
    /// The entry's kind, such as service-defaults
    #[arg(long, requires = "name", required_unless_present = "filename")]
    kind: Option<String>,
    /// The entry's name
    #[arg(long, requires = "kind")]
    name: Option<String>,
    /// Takes the kind and the name from this file instead
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kind", "name"])]
    filename: Option<String>,
    #[command(flatten)]
    cas: CasFlags,
    #[command(flatten)]
    server: ServerFlags,
}

impl Delete {
    async fn run(self) -> Outcome {
        let (path, client) = (self.path()?, self.server.client()?);
        let request = client.delete(format!("config/{path}")).params("cas", self.cas.expected());
        let deleted = request.json::<Value>().await;
        let deleted = deleted.with_context(|| format!("Error deleting config entry {path}"))?;
        ensure!(deleted != false, "Config entry not deleted: {path} has changed since that index");
        output::line(format_args!("Config entry deleted: {path}")).and(SUCCESS)
    }

    fn path(&self) -> Result<String> {
        let file = self.filename.as_deref().map(input::read_document).transpose()?;
        let given = self.kind.as_deref().zip(self.name.as_deref());
        let (kind, name) = file.as_ref().map(heading).or(given).unwrap_or_default();
        Ok(format!("{kind}/{name}"))
    }
}
