//! `snapshot`

mod inspect;
mod save;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::api::ServerFlags;
use super::{Outcome, SUCCESS, output};

const MISSING_FILE: &str = "Missing FILE argument";

#[derive(Subcommand)]
pub enum Snapshot {
    /// Checks a snapshot file, and shows what it holds
    Inspect(inspect::Inspect),
    /// Replaces the servers' state with a snapshot
    Restore(Restore),
    /// Saves the servers' state to a file
    Save(save::Save),
}

impl Snapshot {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Inspect(command) => command.run(),
            Self::Restore(command) => command.run().await,
            Self::Save(command) => command.run().await,
        }
    }
}

#[derive(Args)]
pub struct Restore {
    /// Go on without whatever tribune cannot carry from a snapshot of Consul's
    #[arg(long)]
    allow_loss: bool,
    #[command(flatten)]
    server: ServerFlags,
    file: Option<PathBuf>,
}

impl Restore {
    async fn run(self) -> Outcome {
        let path = self.file.context(MISSING_FILE)?;
        let survey = || anyhow::Ok(tribune_snapshot::survey(open(&path)?, |_| {})?.1);
        let losses =
            self.allow_loss.then(survey).transpose().context("Error verifying snapshot")?;
        let file = tokio::fs::File::from_std(open(&path)?);
        let restored = self.server.client()?.restore_snapshot(file, self.allow_loss).await;
        restored.context("Error restoring snapshot")?;
        if let Some(losses) = losses.filter(|losses| !losses.is_empty()) {
            output::warn(format!("Left out:\n{losses}").trim_end());
        }
        output::line("Restored snapshot").and(SUCCESS)
    }
}

fn open(path: &Path) -> Result<File> {
    let failure = format!("Error opening snapshot file: {}", path.display());
    ensure!(!path.is_dir(), "{failure} is a directory");
    File::open(path).context(failure)
}
