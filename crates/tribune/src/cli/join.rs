//! `join` and `force-leave`

use anyhow::{Context, bail, ensure};
use clap::Args;
use tribune_client::Error;

use super::api::{AgentFlags, non_empty};
use super::{Outcome, SUCCESS, output};

#[derive(Args)]
pub struct Join {
    /// Agents to contact, each a name or an address, with or without its gossip port
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// Join another datacenter. tribune's agents refuse, as they do not federate
    #[arg(long)]
    wan: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Join {
    pub async fn run(self) -> Outcome {
        ensure!(!self.addresses.is_empty(), "At least one address to join must be specified.");
        // Otherwise it would be looked up as a host, and the rest joined without it.
        if let Some(flag) = self.addresses.iter().find(|address| address.starts_with('-')) {
            bail!("{flag} is not an address. Flags go before the first argument.");
        }
        let client = self.agent.client()?;
        let mut joined = 0;
        for address in &self.addresses {
            let context = format!("Error joining address '{address}'");
            match client.join(address.trim(), self.wan).await {
                Ok(()) => joined += 1,
                Err(error @ Error::Connect { .. }) => Err(error).context(context)?,
                Err(error) => output::warn(format_args!("{context}: {error}")),
            }
        }
        ensure!(joined > 0, "Failed to join any nodes.");
        output::line(format_args!("Successfully joined cluster by contacting {joined} nodes."))?;
        SUCCESS
    }
}

#[derive(Args)]
pub struct ForceLeave {
    /// The member's name
    node: Option<String>,
    /// Also remove it from the list of members
    #[arg(long)]
    prune: bool,
    /// It is a server of another datacenter. tribune's agents refuse, as they do not federate
    #[arg(long)]
    wan: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl ForceLeave {
    pub async fn run(self) -> Outcome {
        let node = non_empty(self.node);
        let node = node.context("A single node name must be specified to force leave.")?;
        let left = self.agent.client()?.force_leave(&node, self.prune, self.wan).await;
        left.context("Error force leaving").and(SUCCESS)
    }
}
