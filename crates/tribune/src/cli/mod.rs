//! The command line, and the commands that talk to a running agent.

mod acl;
mod api;
mod catalog;
mod completion;
mod config;
mod connect;
mod control;
mod daemon;
mod doctor;
mod event;
mod input;
mod intention;
mod invocation;
mod join;
mod k8s;
mod keyring;
mod kv;
mod lock;
mod maint;
mod members;
mod migrate;
mod operator;
mod output;
mod rtt;
mod services;
mod signals;
mod snapshot;
mod tls;
mod validate;
mod version;
mod watch;

use std::process::ExitCode;

use anyhow::Context;
use clap::Subcommand;

pub use completion::Completion;
pub use connect::SidecarAlone;
pub use invocation::{is_started_as, parse, program_name};
pub use signals::Signals;
pub use tls::Tls;
pub use validate::{Validate, print_findings};
pub use version::Version;

use self::api::{AgentFlags, ServerFlags};

/// What a shell reports for a program that SIGPIPE ended, as it ends Consul.
const BROKEN_PIPE: u8 = 141;

pub type Outcome = anyhow::Result<ExitCode>;

const SUCCESS: Outcome = Ok(ExitCode::SUCCESS);

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Manages tokens, policies, roles and auth methods
    #[command(subcommand)]
    Acl(Box<acl::Acl>),
    /// Lists datacenters, nodes and services
    #[command(subcommand)]
    Catalog(catalog::Catalog),
    /// Reads and writes the mesh's config entries
    #[command(subcommand)]
    Config(config::Config),
    /// Runs the mesh's proxies, and manages its certificate authority
    #[command(subcommand)]
    Connect(Box<connect::Connect>),
    /// Says what is wrong, why, and how to fix it; exits with 2 if anything is
    Doctor(Box<doctor::Doctor>),
    /// Fires an event across the datacenter
    Event(event::Event),
    /// Marks a failed member as having left
    ForceLeave(join::ForceLeave),
    /// Shows an agent's statistics
    Info(control::Info),
    /// Says which services may connect to which
    #[command(subcommand)]
    Intention(intention::IntentionCommand),
    /// Makes an agent join the datacenter of other agents
    Join(join::Join),
    /// Runs a part of the Helm chart
    #[command(subcommand)]
    K8s(k8s::K8s),
    /// Prints a new key for encrypting gossip
    Keygen,
    /// Lists and rotates the keys that encrypt gossip
    Keyring(keyring::Keyring),
    /// Reads and writes the key/value store
    #[command(subcommand)]
    Kv(kv::Kv),
    /// Makes an agent leave the datacenter and stop
    Leave(AgentFlags),
    /// Runs a command while holding a lock or a place in a semaphore
    Lock(lock::LockCommand),
    /// Trades another system's credential for a token
    Login(acl::Login),
    /// Destroys a token that `login` made
    Logout(ServerFlags),
    /// Shows or changes the maintenance mode of a node or service
    Maint(maint::Maint),
    /// Lists the agents in the datacenter
    Members(members::Members),
    /// Checks a move from Consul
    #[command(subcommand)]
    Migrate(migrate::Migrate),
    /// Streams an agent's log
    Monitor(control::Monitor),
    /// Inspects and repairs the servers
    #[command(subcommand)]
    Operator(operator::Operator),
    /// Makes an agent read its configuration again
    Reload(AgentFlags),
    /// Estimates the round-trip time between two nodes
    Rtt(rtt::Rtt),
    /// Registers and deregisters an agent's services
    #[command(subcommand)]
    Services(services::Services),
    /// Saves, inspects and restores snapshots of the servers' state
    #[command(subcommand)]
    Snapshot(snapshot::Snapshot),
    /// Runs a command whenever something changes, or prints it once
    Watch(watch::Watch),
}

pub fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("Error starting")?;
    let outcome = runtime.block_on(command);
    // Dropping it would wait for a name lookup that has been given up on.
    runtime.shutdown_background();
    outcome
}

impl ClientCommand {
    pub fn run(self) -> Outcome {
        block_on(self.dispatch())
    }

    async fn dispatch(self) -> Outcome {
        match self {
            Self::Acl(command) => command.run().await,
            Self::Catalog(command) => command.run().await,
            Self::Config(command) => command.run().await,
            Self::Connect(command) => command.run().await,
            Self::Intention(command) => command.run().await,
            Self::Doctor(command) => Box::pin(command.run()).await,
            Self::Event(command) => command.run().await,
            Self::ForceLeave(command) => command.run().await,
            Self::Info(command) => command.run().await,
            Self::Join(command) => command.run().await,
            Self::K8s(command) => command.run().await,
            Self::Keygen => keyring::generate(),
            Self::Keyring(command) => command.run().await,
            Self::Kv(command) => command.run().await,
            Self::Leave(agent) => control::leave(agent).await,
            Self::Lock(command) => command.run().await,
            Self::Login(command) => command.run().await,
            Self::Logout(server) => acl::logout(server).await,
            Self::Maint(command) => command.run().await,
            Self::Members(command) => command.run().await,
            Self::Migrate(command) => command.run().await,
            Self::Monitor(command) => command.run().await,
            Self::Operator(command) => command.run().await,
            Self::Reload(agent) => control::reload(agent).await,
            Self::Rtt(command) => command.run().await,
            Self::Services(command) => command.run().await,
            Self::Snapshot(command) => command.run().await,
            Self::Watch(command) => command.run().await,
        }
    }
}

/// Reports a command's failure, with its fix if one is known, and gives the exit code.
pub fn finish(outcome: Outcome) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if error.is::<output::Closed>() {
            return ExitCode::from(BROKEN_PIPE);
        }
        output::warn(format_args!("{error:#}"));
        if let Some(advice) = api::advice(&error) {
            output::warn(advice);
        }
        ExitCode::FAILURE
    })
}
