//! Which registered proxy a command is to be.

use anyhow::{Context, Result, ensure};
use clap::Args;
use tribune_client::{Client, Since};
use tribune_model::Service;

use crate::cli::api::non_empty;

#[derive(Args)]
pub struct SidecarFlags {
    /// The ID of the service whose sidecar this is
    #[arg(long, value_name = "ID", env = "CONNECT_SIDECAR_FOR")]
    sidecar_for: Option<String>,
    /// The ID of the proxy's own registration
    #[arg(long, value_name = "ID", env = "CONNECT_PROXY_ID")]
    proxy_id: Option<String>,
    /// With -proxy-id: the node in the catalog that has it, for a proxy without an agent
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
}

pub struct Registered {
    pub id: String,
    pub node: Option<String>,
}

impl Registered {
    /// With its central defaults.
    pub async fn read(&self, client: &Client) -> Result<Service> {
        let (Self { id, node }, now) = (self, Since::default());
        let found = match node {
            Some(node) => client.follow_node_service(node, id, &now).await.map(|it| it.value),
            None => client.follow_service(id, &now).await.map(|it| Some(it.value)),
        };
        (found.with_context(|| format!("Error reading the proxy {id:?}"))?)
            .with_context(|| format!("The node has no service {id:?} that the token can read"))
    }
}

impl SidecarFlags {
    /// `None` if the flags name no proxy.
    pub async fn find(self, client: &Client) -> Result<Option<Registered>> {
        let [service, id, node] = [self.sidecar_for, self.proxy_id, self.node_name].map(non_empty);
        ensure!(node.is_none() || id.is_some(), "-node-name needs -proxy-id");
        ensure!(service.is_none() || id.is_none(), "Give only one of -sidecar-for and -proxy-id");
        let id = match service {
            Some(service) => Some(sidecar_of(client, &service).await?),
            None => id,
        };
        Ok(id.map(|id| Registered { id, node }))
    }
}

async fn sidecar_of(client: &Client, service: &str) -> Result<String> {
    let mut ids = client.sidecar_ids(service).await.context("Error looking up the sidecar")?;
    ensure!(
        ids.len() < 2,
        "More than one sidecar proxy registered for {service}: name one of {} with -proxy-id",
        ids.join(", ")
    );
    ids.pop().with_context(|| {
        format!(
            "No sidecar proxy registered for {service}: give the ID of a service that has \
             `connect {{ sidecar_service {{}} }}`, and a token that can read it"
        )
    })
}
