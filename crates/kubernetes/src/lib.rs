//! tribune on Kubernetes. It reaches the servers only over the public HTTP API.

pub mod cni;
mod directory;
pub mod discover;
mod endpoints;
mod gateways;
pub mod inject;
mod lease;
mod mirror;
mod notices;
pub mod pods;
mod resources;
mod retry;
mod servers;
pub mod setup;
pub mod survey;
pub mod sync;

use anyhow::{Context, Result};

pub use endpoints::virtual_node;
pub use retry::{Complaint, persist};
pub use servers::{Credential, Server, ServerSettings, Servers};

/// Of every annotation and label that Consul's users know.
const PREFIX: &str = "consul.hashicorp.com/";

/// Of `service-tags`, where `\,` is a comma within a tag.
fn split_tags(text: &str) -> Vec<String> {
    let text = text.replace("\\,", "\0");
    text.split(',').map(|tag| tag.trim().replace('\0', ",")).filter(|tag| !tag.is_empty()).collect()
}

/// From `kubeconfig`, or else as `kubectl` would, or else as the pod that this runs in.
pub async fn connect(kubeconfig: Option<&std::path::Path>) -> Result<kube::Client> {
    let config = match kubeconfig {
        Some(path) => {
            let file = kube::config::Kubeconfig::read_from(path)?;
            kube::Config::from_custom_kubeconfig(file, &Default::default()).await?
        }
        None => {
            kube::Config::infer().await.context("no kubeconfig was found, and this is not a pod")?
        }
    };
    Ok(config.try_into()?)
}
