//! `migrate`

mod compare;
mod inventory;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Subcommand};

use self::compare::Difference;
use super::api::AgentFlags;
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS};

const DIFFERENT: u8 = 2;

#[derive(Subcommand)]
pub enum Migrate {
    /// Compares the data of two datacenters, and exits with 2 if it differs
    Diff(Diff),
}

impl Migrate {
    pub async fn run(self) -> Outcome {
        let Self::Diff(command) = self;
        command.run().await
    }
}

#[derive(Args)]
pub struct Diff {
    /// An agent of the old datacenter [-http-addr]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "http_addr")]
    from: Option<String>,
    /// An agent of the new datacenter
    #[arg(long, value_name = "ADDRESS")]
    to: String,
    /// A file with the new datacenter's token, if that is another
    #[arg(long, value_name = "FILE")]
    to_token_file: Option<OsString>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Diff {
    async fn run(self) -> Outcome {
        let old = self.agent.clone().redirected(self.from, None).client()?;
        let new = self.agent.redirected(Some(self.to), self.to_token_file).client()?;
        let (old, new) = tokio::try_join!(
            async { inventory::take(&old).await.context("Error reading the old datacenter") },
            async { inventory::take(&new).await.context("Error reading the new datacenter") },
        )?;
        if inventory::has_acls(&old) != inventory::has_acls(&new) {
            let without = if inventory::has_acls(&old) { "new" } else { "old" };
            output::warn(format_args!(
                "ACLs are off in the {without} datacenter, so its ACL records cannot be read, and \
                 count as missing: turn ACLs on there to compare them"
            ));
        }
        let differences = compare::compare(&old, &new);
        if self.format.is_json() {
            output::json(&differences)?;
        } else if differences.is_empty() {
            let counts = old.iter().map(|(kind, records)| format!("{kind}: {}", records.len()));
            output::line(format!("No differences in {}", Vec::from_iter(counts).join(", ")))?;
        } else {
            output::lines(differences.iter().map(Difference::to_string))?;
        }
        if differences.is_empty() { SUCCESS } else { Ok(ExitCode::from(DIFFERENT)) }
    }
}
