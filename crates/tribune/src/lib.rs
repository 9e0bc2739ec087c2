//! The `tribune` command.

mod agent;
mod cli;
mod machine;

use std::process::ExitCode;

use clap::Parser;
use tribune_dataplane::cni;

/// Service discovery, health checks, key/value storage and a service mesh, compatible with Consul
#[derive(Parser)]
#[command(next_display_order = None)]
enum Command {
    /// Runs an agent
    Agent(tribune_config::AgentFlags),
    #[command(flatten)]
    Client(Box<cli::ClientCommand>),
    /// Prints the line that turns on completion in a shell
    Completion(cli::Completion),
    /// Makes a certificate authority, and certificates for agents
    #[command(subcommand)]
    Tls(cli::Tls),
    /// Checks configuration files without starting an agent
    Validate(cli::Validate),
    /// Prints the version
    Version(cli::Version),
}

pub fn run() -> ExitCode {
    if cli::is_started_as(cni::PLUGIN) {
        return cli::finish(cli::block_on(async { Ok(cni::run().await) }));
    } else if cli::SidecarAlone::is_asked_for() {
        return cli::parse().map_or_else(|code| code, |it| cli::finish(cli::SidecarAlone::run(it)));
    }
    match cli::parse() {
        Ok(Command::Agent(flags)) => cli::finish(agent::run(flags)),
        Ok(Command::Client(command)) => cli::finish(command.run()),
        Ok(Command::Completion(command)) => cli::finish(command.run()),
        Ok(Command::Tls(command)) => cli::finish(command.run()),
        Ok(Command::Validate(command)) => cli::finish(command.run()),
        Ok(Command::Version(command)) => cli::finish(command.run()),
        Err(code) => code,
    }
}
