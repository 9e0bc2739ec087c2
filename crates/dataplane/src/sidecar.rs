//! The sidecar container, from its login to the end of its drain.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::sleep;
use tribune_kubernetes::{Server, ServerSettings, Servers, persist};
use tribune_proxy::Uplink;

use crate::pages::Pages;
use crate::proxy::{Proxy, Status};
use crate::{Pod, dns};

/// Between two searches for a server.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Options {
    pub servers: ServerSettings,
    pub grpc_port: u16,
    /// Renders this process's metrics, which are the built-in proxy's.
    pub metrics: Box<dyn Fn() -> Option<String> + Send + Sync>,
}

/// Runs until `stop`. It also ends if the pod's name in the mesh changes, for the kubelet to start
/// it again under the new one.
pub async fn run(pod: Pod, options: Options, stop: impl Future) -> Result<()> {
    let servers = Servers::new(options.servers.clone());
    let outcome = serve(Arc::new(pod), &servers, options, stop).await;
    servers.log_out().await;
    outcome
}

async fn serve(
    pod: Arc<Pod>,
    servers: &Servers,
    options: Options,
    stop: impl Future,
) -> Result<()> {
    let mut stop = pin!(stop);
    let starting = async {
        (
            pod.registered(servers).await,
            persist("reach the servers", async || servers.find(None).await).await,
        )
    };
    let (service, server) = tokio::select! {
        (service, server) = starting => (service?, server),
        _ = &mut stop => return Ok(()),
    };
    let uplink = Uplink::new(server.client.clone());
    let server = watch::Sender::new(server);
    let status = Arc::new(Status::new(&pod.brief, options.metrics)?);
    let pages = Pages {
        pod: pod.clone(),
        proxy: service.clone(),
        uplink: uplink.clone(),
        status: status.clone(),
    };
    let _pages = pages.serve().await?;
    let _dns = dns::serve(&pod.brief, &uplink).await?;

    let ending = async {
        tokio::select! {
            _ = stop => {}
            id = pod.renamed(&uplink, &service.id) => tracing::warn!(id, "The pod is now registered as another service, so the sidecar starts again"),
        }
    };
    let proxy = Proxy {
        pod: &pod,
        service: &service,
        uplink: &uplink,
        status: &status,
        server: server.subscribe(),
        grpc_port: options.grpc_port,
    };
    tokio::select! {
        outcome = proxy.run(ending) => outcome,
        () = fail_over(servers, &uplink, &server) => Ok(()),
    }
}

/// After any failed request, makes sure of a server that answers and a token that it knows.
async fn fail_over(servers: &Servers, uplink: &Uplink, current: &watch::Sender<Server>) {
    loop {
        uplink.troubled().await;
        let address = current.borrow().address;
        let found = persist("reach the servers", async || servers.find(Some(address)).await).await;
        if found.address != address || found.client.token() != uplink.client().token() {
            tracing::info!(server = %found.address, "Following another server, or with another token");
            uplink.replace(found.client.clone());
            current.send_replace(found);
        }
        sleep(PAUSE).await;
    }
}
