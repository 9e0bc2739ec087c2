//! `catalog`

use anyhow::Context;
use clap::{Args, Subcommand};
use tribune_client::CatalogQuery;
use tribune_model::Node;

use super::api::{ServerFlags, key_value, non_empty};
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS};

#[derive(Subcommand)]
pub enum Catalog {
    /// Lists the datacenters, nearest first
    Datacenters(Datacenters),
    /// Lists a datacenter's nodes
    Nodes(Nodes),
    /// Lists a datacenter's services
    Services(Services),
}

impl Catalog {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Datacenters(command) => command.run().await,
            Self::Nodes(command) => command.run().await,
            Self::Services(command) => command.run().await,
        }
    }
}

#[derive(Args)]
pub struct Datacenters {
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Datacenters {
    async fn run(self) -> Outcome {
        let names = self.server.client()?.datacenters().await;
        let names = names.context("Error listing datacenters")?;
        if self.format.is_json() { output::json(&names) } else { output::lines(names) }.and(SUCCESS)
    }
}

#[derive(Args)]
pub struct Nodes {
    /// Show whole IDs, tagged addresses and metadata
    #[arg(long)]
    detailed: bool,
    /// Show only nodes that match this filter expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// Sort by round-trip time from this node; "_agent" is the agent's own
    #[arg(long, value_name = "NODE")]
    near: Option<String>,
    /// Show only nodes with this metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    node_meta: Vec<(String, String)>,
    /// Show only nodes that run this service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Nodes {
    async fn run(self) -> Outcome {
        let client = self.server.client()?;
        let Self { node_meta, near, filter, .. } = self;
        let query = CatalogQuery { node_meta, near, filter, peer: None };
        let nodes = match non_empty(self.service) {
            Some(service) => client.service_nodes(&service, &query).await,
            None => client.nodes(&query).await,
        };
        let nodes = nodes.context("Error listing nodes")?;
        if self.format.is_json() {
            output::json(&nodes)?;
        } else if nodes.is_empty() {
            output::warn("No nodes match the given query - try expanding your search.");
        } else if self.detailed {
            let header = ["Node", "ID", "Address", "DC", "TaggedAddresses", "Meta"];
            output::table(&header, nodes.into_iter().map(detail))?;
        } else {
            output::table(&["Node", "ID", "Address", "DC"], nodes.into_iter().map(summary))?;
        }
        SUCCESS
    }
}

fn summary(node: Node) -> Vec<String> {
    let short_id = node.id.split('-').next().unwrap_or_default().to_owned();
    vec![node.name, short_id, node.address, node.datacenter]
}

fn detail(node: Node) -> Vec<String> {
    let [addresses, meta] =
        [node.tagged_addresses, node.meta].map(|map| output::pairs(map.iter().flatten(), ", "));
    vec![node.name, node.id, node.address, node.datacenter, addresses, meta]
}

#[derive(Args)]
pub struct Services {
    /// Show only this node's services
    #[arg(long, value_name = "ID_OR_NAME")]
    node: Option<String>,
    /// Show only services on nodes with this metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    node_meta: Vec<(String, String)>,
    /// Show each service's tags
    #[arg(long)]
    tags: bool,
    /// List the services imported from this peer
    #[arg(long, hide = true)]
    peer: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Services {
    async fn run(self) -> Outcome {
        let client = self.server.client()?;
        let query =
            CatalogQuery { node_meta: self.node_meta, peer: self.peer, ..Default::default() };
        let services = match non_empty(self.node) {
            Some(node) => {
                output::idle_flag(!query.node_meta.is_empty(), "-node-meta", "beside -node");
                client.node_services(&node, &query).await
            }
            None => client.services(&query).await,
        };
        let services = services.context("Error listing services")?;
        if self.format.is_json() {
            output::json(&services)?;
        } else if services.is_empty() {
            output::warn("No services match the given query - try expanding your search.");
        } else if self.tags {
            let rows = services.into_iter();
            let rows = rows.map(|(name, tags)| vec![name, Vec::from_iter(tags).join(",")]);
            output::lines(output::align(&rows.collect::<Vec<_>>(), 6))?;
        } else {
            output::lines(services.keys())?;
        }
        SUCCESS
    }
}
