//! `connect`

mod ca;
mod envoy;
mod proxy;
mod redirect;
mod sidecar;

use clap::{Parser, Subcommand};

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
    /// Sends a network namespace's TCP through its transparent proxy
    RedirectTraffic(Box<redirect::RedirectTraffic>),
}

impl Connect {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Ca(command) => command.run().await,
            Self::Envoy(command) => command.run().await,
            Self::Proxy(command) => command.run().await,
            Self::RedirectTraffic(command) => command.run().await,
        }
    }
}

// `connect proxy` as if there were no other command. Defining them all brings megabytes of code
// into memory, and a sidecar is run beside every service.
#[derive(Parser)]
#[command(next_display_order = None)]
pub enum SidecarAlone {
    #[command(subcommand)]
    Connect(ProxyAlone),
}

#[derive(Subcommand)]
pub enum ProxyAlone {
    /// Runs the built-in sidecar
    Proxy(proxy::Proxy),
}

impl SidecarAlone {
    pub fn is_asked_for() -> bool {
        std::env::args_os().skip(1).take(2).eq(["connect", "proxy"])
    }

    pub fn run(self) -> Outcome {
        let Self::Connect(ProxyAlone::Proxy(command)) = self;
        super::block_on(command.run())
    }
}
