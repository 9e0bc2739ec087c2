//! `services`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use tribune_config::Purpose;
use tribune_model::{ServiceAddress, ServiceDefinition, ServiceKind};

use super::api::{ServerFlags, key_value, non_empty};
use super::{Outcome, SUCCESS, output, print_findings};
use crate::machine::ThisMachine;

#[derive(Subcommand)]
pub enum Services {
    /// Removes services from an agent, by ID or as files define them
    Deregister(Deregister),
    /// Registers services with an agent, from flags or from HCL or JSON files
    Register(Register),
}

impl Services {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Deregister(command) => command.run().await,
            Self::Register(command) => command.run().await,
        }
    }
}

#[derive(Args)]
pub struct Register {
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    server: ServerFlags,
    /// Files, or directories of them, in the agent's configuration format
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Args, Default, PartialEq)]
struct ServiceFlags {
    /// The service's name
    #[arg(long)]
    name: Option<String>,
    /// This instance's ID, if not the name
    #[arg(long)]
    id: Option<String>,
    /// Its address, if not the node's
    #[arg(long)]
    address: Option<String>,
    /// Its port
    #[arg(long)]
    port: Option<u16>,
    /// Its unix socket, in place of an address and port
    #[arg(long, value_name = "PATH")]
    socket: Option<String>,
    /// A tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// An item of metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    meta: Vec<(String, String)>,
    /// A further address, such as wan=198.51.100.7:443; may be repeated
    #[arg(long, value_name = "TAG=ADDRESS", value_parser = tagged_address)]
    tagged_address: Vec<(String, ServiceAddress)>,
    /// The kind of mesh proxy or gateway that it is
    #[arg(long, hide = true)]
    kind: Option<ServiceKind>,
}

impl Register {
    async fn run(self) -> Outcome {
        let services = if self.files.is_empty() {
            vec![self.service.definition()?]
        } else {
            ensure!(
                self.service == ServiceFlags::default(),
                "Service registration requires files or flags such as -name, not both."
            );
            read_services(&self.files)?
        };
        let client = self.server.local_client()?;
        for service in services {
            let registered = client.register_service(&service).await;
            registered.with_context(|| format!("Error registering service {:?}", service.name))?;
            output::line(format_args!("Registered service: {}", service.name))?;
        }
        SUCCESS
    }
}

impl ServiceFlags {
    fn definition(self) -> Result<ServiceDefinition> {
        Ok(ServiceDefinition {
            name: non_empty(self.name).context("Service registration requires a file or -name.")?,
            id: self.id.unwrap_or_default(),
            address: self.address.unwrap_or_default(),
            port: self.port.unwrap_or_default(),
            socket_path: self.socket.unwrap_or_default(),
            tags: self.tag,
            meta: self.meta.into_iter().collect(),
            tagged_addresses: self.tagged_address.into_iter().collect(),
            kind: self.kind.unwrap_or_default(),
            ..ServiceDefinition::default()
        })
    }
}

fn tagged_address(text: &str) -> Result<(String, ServiceAddress), String> {
    let (tag, address) = key_value(text)?;
    let (host, port) = match address.rsplit_once(':') {
        // The colons of a bare IPv6 address do not set off a port.
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            (host, port.parse().map_err(|_| format!("{port:?} is not a port number"))?)
        }
        _ => (address.as_str(), 0),
    };
    Ok((tag, ServiceAddress { address: host.trim_matches(['[', ']']).to_owned(), port }))
}

#[derive(Args)]
pub struct Deregister {
    /// The ID of the service to remove
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    server: ServerFlags,
    /// The files that the services were registered from
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Deregister {
    async fn run(self) -> Outcome {
        let id_of = |s: ServiceDefinition| if s.id.is_empty() { s.name } else { s.id };
        let ids = match (non_empty(self.id), self.files.as_slice()) {
            (Some(id), []) => vec![id],
            (None, []) => bail!("Service deregistration requires at least one argument or -id."),
            (None, files) => read_services(files)?.into_iter().map(id_of).collect(),
            (Some(_), _) => bail!("Service deregistration requires arguments or -id, not both."),
        };
        let client = self.server.local_client()?;
        for id in ids {
            let removed = client.deregister_service(&id).await;
            removed.with_context(|| format!("Error deregistering service {id:?}"))?;
            output::line(format_args!("Deregistered service: {id}"))?;
        }
        SUCCESS
    }
}

fn read_services(paths: &[PathBuf]) -> Result<Vec<ServiceDefinition>> {
    let loaded = tribune_config::load_services(paths, &ThisMachine);
    print_findings(&loaded.findings, Purpose::Run);
    let services =
        loaded.config.context("Error! The files were refused, and nothing was changed")?;
    ensure!(!services.is_empty(), "Error! The files define no service: add a `service` block");
    Ok(services)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tagged_address_may_have_a_port() {
        for (text, address, port) in [
            ("wan=web.example:443", "web.example", 443),
            ("wan=10.0.0.1", "10.0.0.1", 0),
            ("wan=[::1]:80", "::1", 80),
            ("wan=fd00::1", "fd00::1", 0),
        ] {
            let expected = ServiceAddress { address: address.into(), port };
            assert_eq!(tagged_address(text), Ok(("wan".into(), expected)));
        }
        assert_eq!(tagged_address("wan=a:http"), Err("\"http\" is not a port number".into()));
    }
}
