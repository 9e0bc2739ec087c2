//! Catalog sync, in both directions.
//!
//! `objects` mirrors the cluster, `plan` says which instances each Service should have, and `ledger`
//! how the catalog differs from that. `to_catalog` and `to_kubernetes` act.

mod catalog;
mod ledger;
mod objects;
mod options;
mod plan;
mod to_catalog;
mod to_kubernetes;

use futures_util::future::OptionFuture;
use tokio::sync::watch;

pub(crate) use self::objects::{Objects, Update};
pub use self::options::{IngressAddress, NodeAddresses, ToCatalog, ToKubernetes};
pub(crate) use self::plan::plan;
use crate::ServerSettings;
use crate::lease::Election;
use crate::servers::Servers;

pub struct Options {
    pub servers: ServerSettings,
    pub to_catalog: Option<ToCatalog>,
    pub to_kubernetes: Option<ToKubernetes>,
    /// The Lease whose holder syncs. Without one, this process does.
    pub lease: Option<String>,
}

/// Syncs until `stop`, which leaves everything in place. It is ready, and stands for election, only
/// once it has reached the servers, so that a replica with wrong settings displaces none that works.
pub async fn run(
    client: kube::Client,
    options: Options,
    is_ready: &watch::Sender<bool>,
    stop: impl Future,
) {
    let servers = Servers::new(options.servers);
    let work = async || {
        let out = options.to_catalog.as_ref().map(|it| to_catalog::run(&client, &servers, it));
        let back =
            options.to_kubernetes.as_ref().map(|it| to_kubernetes::run(&client, &servers, it));
        tokio::join!(OptionFuture::from(out), OptionFuture::from(back));
    };
    let mut election = options.lease.map(|name| Election::new(client.clone(), name));
    let working = async {
        servers.reached().await;
        is_ready.send_replace(true);
        match &mut election {
            Some(election) => election.lead(work).await,
            None => work().await,
        }
    };
    tokio::select! {
        () = Box::pin(working) => {}
        _ = stop => {}
    }
    tokio::join!(OptionFuture::from(election.as_ref().map(Election::resign)), servers.log_out());
}

/// Removes a node from the catalog, with all that is on it.
pub async fn purge(servers: ServerSettings, node: &str) -> anyhow::Result<()> {
    let servers = Servers::new(servers);
    let body = serde_json::json!({"Node": node}).to_string();
    let removed = servers.connect().await?.put("catalog/deregister").body(body).send().await;
    servers.log_out().await;
    Ok(removed?)
}
