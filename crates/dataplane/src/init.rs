//! The init container.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tribune_kubernetes::pods::SHARED_DIRECTORY;
use tribune_kubernetes::{ServerSettings, Servers};
use tribune_mesh::redirection::{BEACON, Redirection};
use tribune_model::Service;

use crate::{Pod, iptables};

/// What is written here shows in the pod's status.
const TERMINATION_LOG: &str = "/dev/termination-log";
const BEACON_PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(pod: &Pod, servers: ServerSettings) -> Result<()> {
    let outcome = prepare(pod, servers).await;
    let message = outcome.as_ref().map_or_else(|error| format!("{error:#}"), String::clone);
    fs::write(TERMINATION_LOG, message).ok();
    outcome.map(drop)
}

/// Returns the name of the pod's Service, from which the controller knows that it is no client.
async fn prepare(pod: &Pod, settings: ServerSettings) -> Result<String> {
    let brief = &pod.brief;
    if let Some(by_plugin) = &brief.by_plugin {
        require_in_force(by_plugin).await?;
    } else if brief.redirection.is_some() && iptables::is_applied() {
        // The kubelet has run it again, and now its own traffic would be redirected too.
        return Ok(String::new());
    }
    let servers = Servers::new(settings);
    let service = pod.registered(&servers).await;
    servers.log_out().await;
    let service = service?;

    let suffix = brief.service.as_ref().map(|name| format!("-{name}")).unwrap_or_default();
    fs::write(Path::new(SHARED_DIRECTORY).join(format!("proxyid{suffix}")), &service.id)?;
    if let Ok(ca) = std::env::var("CONSUL_CACERT_PEM") {
        fs::write(Path::new(SHARED_DIRECTORY).join("consul-ca.pem"), ca)?;
    }
    if let Some(redirection) = &brief.redirection {
        redirect(redirection.clone(), &service, brief.by_plugin.as_ref())?;
    }
    tracing::info!(id = service.id, "The pod is in the mesh");
    Ok(service.meta.and_then(|mut meta| meta.remove("k8s-service-name")).unwrap_or_default())
}

fn redirect(
    mut wanted: Redirection,
    service: &Service,
    by_plugin: Option<&Redirection>,
) -> Result<()> {
    wanted.adopt(service).map_err(|fault| anyhow!(fault))?;
    let Some(applied) = by_plugin else {
        iptables::apply(&wanted, None)?.iter().for_each(|warning| tracing::warn!("{warning}"));
        return Ok(());
    };
    let cause = "the CNI plugin's rules were fixed when the pod was admitted, without what the config entries now say";
    let ports = |it: &Redirection| (it.proxy_inbound_port, it.outbound_port());
    ensure!(
        ports(&wanted) == ports(applied),
        "the proxy's ports are not those that traffic is sent to, since {cause}: set ports in proxy-defaults, and delete the pod"
    );
    if wanted != *applied {
        tracing::warn!(
            "Exposed paths may be closed, since {cause}: list their ports in transparent-proxy-exclude-inbound-ports"
        );
    }
    Ok(())
}

/// A pod that starts on a node before the plugin is there would be open to everybody.
async fn require_in_force(redirection: &Redirection) -> Result<()> {
    // If the port is taken, the sidecar is listening there.
    let _listener = TcpListener::bind((Ipv4Addr::LOCALHOST, redirection.outbound_port())).await;
    let connected = timeout(BEACON_PATIENCE, TcpStream::connect(BEACON)).await;
    connected.ok().and_then(Result::ok).map(drop).context("the CNI plugin has not redirected this pod's traffic: check that its pod on this node is ready, and then delete this one")
}
