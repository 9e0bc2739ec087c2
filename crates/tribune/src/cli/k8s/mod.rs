//! `k8s`: what the chart's containers run.

mod expand;
mod inject;
mod pages;
mod pod;
mod servers;
mod setup;
mod sync;

pub use sync::sync_options;

use clap::Subcommand;

use super::Outcome;

#[derive(Subcommand)]
pub enum K8s {
    /// Waits until a pod is registered, and redirects its traffic
    ConnectInit(Box<pod::PodFlags>),
    /// Runs a pod's sidecar
    Dataplane(Box<pod::PodFlags>),
    /// Copies an agent's config files, with values from the environment put into them
    ExpandConfig(expand::ExpandConfig),
    /// Gives pods their sidecars, registers them, and syncs custom resources
    InjectConnect(Box<inject::InjectConnect>),
    /// Keeps the CNI plugin on a node
    InstallCni(inject::InstallCni),
    /// Keeps the chart's keys, certificates and ACL tokens in their Secrets
    Setup(Box<setup::Setup>),
    /// Syncs Kubernetes Services and the catalog
    SyncCatalog(Box<sync::SyncCatalog>),
}

impl K8s {
    pub async fn run(self) -> Outcome {
        match self {
            Self::ConnectInit(flags) => flags.init().await,
            Self::Dataplane(flags) => flags.dataplane().await,
            Self::ExpandConfig(command) => command.run(),
            Self::InjectConnect(command) => command.run().await,
            Self::InstallCni(command) => command.run().await,
            Self::Setup(command) => command.run().await,
            Self::SyncCatalog(command) => command.run().await,
        }
    }
}
