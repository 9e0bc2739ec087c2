//! A network namespace for each agent, all on one bridge that leads nowhere else.

use std::fmt;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::api::Api;
use crate::isolation::{self, ip};
use crate::tools::{self, stdout_of};

/// The workers' address, on the bridge itself. No partition cuts them off from their agent.
const BRIDGE: &str = "10.77.0.254/24";
/// No interface has this address, so what is sent to it is lost without an error.
const NOBODY: &str = "02:00:00:00:00:00";

/// An agent's machine.
#[derive(Clone, Copy, PartialEq)]
pub struct Host(u8);

impl Host {
    pub const SERVERS: [Self; 3] = [Self(1), Self(2), Self(3)];
    pub const CLIENTS: [Self; 2] = [Self(4), Self(5)];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::SERVERS.into_iter().chain(Self::CLIENTS)
    }

    pub fn is_server(self) -> bool {
        Self::SERVERS.contains(&self)
    }

    pub fn address(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 77, 0, self.0)
    }

    pub fn api(self) -> Api {
        Api::new(self)
    }

    /// A command whose process becomes `program`, in this host's network.
    pub fn command(self, program: &Path) -> Result<Command> {
        let mut command = Command::new(tools::debian("nsenter", "util-linux")?);
        command.arg(format!("--net=/run/netns/{self}")).arg(program);
        Ok(command)
    }

    fn ip(self, arguments: &str) -> Result<()> {
        let ip = tools::debian("ip", "iproute2")?;
        stdout_of(self.command(&ip)?.args(arguments.split(' '))).map(drop)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_server() { "server" } else { "client" }, self.0)
    }
}

pub struct Network {
    cuts: Vec<(Host, Host)>,
}

impl Network {
    pub fn build() -> Result<Self> {
        isolation::enter()?;
        ip("link add name hub up type bridge")?;
        ip(&format!("address add {BRIDGE} dev hub"))?;
        for host in Host::all() {
            ip(&format!("netns add {host}"))?;
            ip(&format!("link add name {host} type veth peer name eth0 netns {host}"))?;
            ip(&format!("link set dev {host} master hub up"))?;
            host.ip(&format!("address add {}/24 dev eth0", host.address()))?;
            host.ip("link set dev eth0 up")?;
            host.ip("link set dev lo up")?;
        }
        Ok(Self { cuts: Vec::new() })
    }

    /// Loses every packet from one group to the other. Those in the other direction still arrive.
    pub fn cut(&mut self, senders: &[Host], receivers: &[Host]) -> Result<()> {
        for &from in senders {
            for &to in receivers {
                let address = to.address();
                from.ip(&format!(
                    "neigh replace {address} lladdr {NOBODY} dev eth0 nud permanent"
                ))?;
                self.cuts.push((from, to));
            }
        }
        Ok(())
    }

    pub fn heal(&mut self) -> Result<()> {
        let mut cuts = self.cuts.drain(..);
        cuts.try_for_each(|(from, to)| from.ip(&format!("neigh del {} dev eth0", to.address())))
    }
}
