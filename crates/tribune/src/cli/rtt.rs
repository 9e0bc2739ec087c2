//! `rtt`

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tribune_model::{Coordinate, NodeCoordinate};

use super::api::AgentFlags;
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS};

#[derive(Args)]
pub struct Rtt {
    /// A node's name
    node: Option<String>,
    /// Another node's name; by default the agent's own
    other: Option<String>,
    /// Measure between datacenters. Refused, as tribune does not federate
    #[arg(long)]
    wan: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Rtt {
    pub async fn run(self) -> Outcome {
        let node = self.node.context("One or two node names must be specified")?;
        ensure!(
            !self.wan,
            "tribune does not federate, so it has no WAN coordinates: leave -wan out, and name \
             nodes without their datacenter"
        );
        let client = self.agent.client()?;
        let other = match self.other {
            Some(other) => other,
            None => client.agent_info().await.context("Unable to look up agent info")?.member.name,
        };
        let known = client.coordinates().await.context("Error getting coordinates")?;
        let milliseconds = find(&known, &node)?.seconds_to(find(&known, &other)?) * 1e3;
        if self.format.is_json() {
            output::json(&json!({"Nodes": [node, other], "Milliseconds": milliseconds}))?;
        } else {
            output::line(format_args!(
                "Estimated {node} <-> {other} rtt: {milliseconds:.3} ms (using LAN coordinates)"
            ))?;
        }
        SUCCESS
    }
}

fn find<'a>(known: &'a [NodeCoordinate], node: &str) -> Result<&'a Coordinate> {
    let found = known.iter().find(|known| known.node.eq_ignore_ascii_case(node));
    found.map(|found| &found.coord).with_context(|| {
        format!(
            "Could not find a coordinate for node {node:?}. Check the name; a node that has just \
             joined takes a while to report one."
        )
    })
}
