//! `k8s`: what the chart's containers run.

mod expand;
mod pages;
mod servers;
mod setup;
mod sync;

use clap::Subcommand;

use super::Outcome;

#[derive(Subcommand)]
pub enum K8s {
    /// Copies an agent's config files, with values from the environment put into them
    ExpandConfig(expand::ExpandConfig),
    /// Keeps the chart's keys, certificates and ACL tokens in their Secrets
    Setup(Box<setup::Setup>),
    /// Syncs Kubernetes Services and the catalog
    SyncCatalog(Box<sync::SyncCatalog>),
}

impl K8s {
    pub async fn run(self) -> Outcome {
        match self {
            Self::ExpandConfig(command) => command.run(),
            Self::Setup(command) => command.run().await,
            Self::SyncCatalog(command) => command.run().await,
        }
    }
}
