//! `connect`

mod ca;
mod envoy;
mod proxy;
mod sidecar;

use clap::Subcommand;

use super::Outcome;

#[derive(Subcommand)]
pub enum Connect {
    /// Shows and changes the mesh's certificate authority
    #[command(subcommand)]
    Ca(Box<ca::Ca>),
    /// Runs Envoy as a sidecar, or prints its bootstrap
    Envoy(Box<envoy::Envoy>),
    /// Runs the built-in sidecar
    Proxy(Box<proxy::Proxy>),
}

impl Connect {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Ca(command) => command.run().await,
            Self::Envoy(command) => command.run().await,
            Self::Proxy(command) => command.run().await,
        }
    }
}
