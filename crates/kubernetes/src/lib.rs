//! tribune on Kubernetes. It reaches the servers only over the public HTTP API.

pub mod discover;
mod lease;
mod mirror;
mod notices;
mod servers;
pub mod setup;
pub mod sync;

use anyhow::{Context, Result};

pub use servers::{Credential, ServerSettings};

/// Of every annotation and label that Consul's users know.
const PREFIX: &str = "consul.hashicorp.com/";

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
