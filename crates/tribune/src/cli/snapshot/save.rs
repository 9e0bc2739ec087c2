//! `snapshot save`

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::Value;
use tribune_client::Client;

use super::MISSING_FILE;
use crate::cli::api::ServerFlags;
use crate::cli::{Outcome, SUCCESS, Signals, output};

#[derive(Args)]
pub struct Save {
    /// Facts about the agent to add to the file's name, with commas between them
    #[arg(long, value_name = "FACTS", value_delimiter = ',', ignore_case = true)]
    append_filename: Vec<Fact>,
    #[command(flatten)]
    server: ServerFlags,
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Fact {
    Version,
    Dc,
    Node,
    Status,
}

impl Save {
    pub async fn run(self) -> Outcome {
        let (mut path, client) = (self.file.context(MISSING_FILE)?, self.server.client()?);
        ensure!(!path.is_dir(), "Error saving snapshot: {} is a directory", path.display());
        if !self.append_filename.is_empty() {
            let agent = client.get("agent/self").json().await;
            path = extended(&path, &self.append_filename, &agent.context("Error querying agent")?)?;
        }
        // Caught, so that an unfinished file is removed.
        let index = Signals::stopping()?.interrupt(save(&client, &path)).await;
        let index = index.ok().context("Error saving snapshot: interrupted")??;
        output::line(format_args!("Saved and verified snapshot to index {index}")).and(SUCCESS)
    }
}

/// Whatever is at `path` stays there until its successor is verified and durable.
async fn save(client: &Client, path: &Path) -> Result<u64> {
    let unwritable = || format!("Error writing snapshot file {}", path.display());
    let directory = path.parent().filter(|parent| *parent != Path::new(""));
    let directory = directory.unwrap_or(Path::new("."));
    // Its mode is 0600, as it must be: a snapshot holds secrets.
    let mut file = tempfile::NamedTempFile::new_in(directory).with_context(unwritable)?;
    let mut download = client.save_snapshot().await.context("Error saving snapshot")?;
    while let Some(chunk) = download.next().await.context("Error saving snapshot")? {
        file.write_all(&chunk).with_context(unwritable)?;
    }
    file.as_file().sync_all().and_then(|()| file.rewind()).with_context(unwritable)?;
    let meta = tribune_snapshot::verify(&file).context("Error verifying snapshot file")?;
    file.persist(path).map_err(|failure| failure.error).with_context(unwritable)?;
    File::open(directory).and_then(|directory| directory.sync_all()).with_context(unwritable)?;
    Ok(meta.index)
}

/// The facts go before the extension, always in the same order.
fn extended(path: &Path, facts: &[Fact], agent: &Value) -> Result<PathBuf> {
    let mut name = path.file_stem().context(MISSING_FILE)?.to_owned();
    for fact in Fact::value_variants().iter().filter(|fact| facts.contains(fact)) {
        let text = match fact {
            Fact::Version => agent["Config"]["Version"].as_str(),
            Fact::Dc => agent["Config"]["Datacenter"].as_str(),
            Fact::Node => agent["Config"]["NodeName"].as_str(),
            Fact::Status if agent["Stats"]["consul"]["leader"] == "true" => Some("leader"),
            Fact::Status => Some("follower"),
        };
        let text = text.context("Error querying agent: it did not describe itself")?;
        name.push(format!("-{}", text.replace('/', "_")));
    }
    if let Some(extension) = path.extension() {
        name.extend([".".as_ref(), extension]);
    }
    Ok(path.with_file_name(name))
}
