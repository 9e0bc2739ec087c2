//! `operator`

mod autopilot;
mod raft;
mod usage;

use clap::Subcommand;

use super::Outcome;

#[derive(Subcommand)]
pub enum Operator {
    /// Shows the servers' health, and sets when they are promoted and removed
    #[command(subcommand)]
    Autopilot(autopilot::Autopilot),
    /// Lists and removes servers, and moves leadership
    #[command(subcommand)]
    Raft(raft::Raft),
    /// Counts what is registered
    #[command(subcommand)]
    Usage(usage::Usage),
}

impl Operator {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Autopilot(command) => command.run().await,
            Self::Raft(command) => command.run().await,
            Self::Usage(usage::Usage::Instances(command)) => command.run().await,
        }
    }
}
