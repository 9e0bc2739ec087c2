//! `k8s inject-connect` and `k8s install-cni`

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use tokio::net::TcpListener;
use tribune_kubernetes::cni::Installer;
use tribune_kubernetes::inject::{self, Options};
use tribune_model::parse_bind_address;

use super::pages;
use super::servers::ServerFlags;
use crate::cli::daemon::LogFlags;
use crate::cli::{Outcome, SUCCESS, Signals};

#[derive(Args)]
pub struct InjectConnect {
    /// What pods are given, as the chart writes it
    #[arg(long, value_name = "JSON")]
    settings: String,
    /// Where to serve the webhooks
    #[arg(long, value_name = "ADDRESS", default_value = ":8443", value_parser = parse_bind_address)]
    webhook_listen: SocketAddr,
    /// Where to serve /health/ready, which passes once pods can be admitted
    #[arg(long, value_name = "ADDRESS", default_value = ":8080", value_parser = parse_bind_address)]
    listen: SocketAddr,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

#[derive(Args)]
pub struct InstallCni {
    /// The node's directory of plugins
    #[arg(long, value_name = "DIRECTORY")]
    cni_bin_dir: PathBuf,
    /// And that of its networks
    #[arg(long, value_name = "DIRECTORY")]
    cni_net_dir: PathBuf,
    #[command(flatten)]
    log: LogFlags,
}

impl InjectConnect {
    pub async fn run(self) -> Outcome {
        drop(self.log.start()?);
        let address = self.webhook_listen;
        let options = Options {
            settings: serde_json::from_str(&self.settings).context(
                "Error reading -settings; is the chart of another version than the image?",
            )?,
            servers: self.servers.settings()?,
            listener: TcpListener::bind(address)
                .await
                .with_context(|| format!("Error listening on {address}"))?,
            resolvers: tribune_dataplane::resolvers()?.iter().map(ToString::to_string).collect(),
        };
        let client =
            tribune_kubernetes::connect(None).await.context("Error connecting to Kubernetes")?;
        let (is_ready, _page) = pages::readiness(self.listen).await?;
        inject::run(client, options, &is_ready, Signals::stopping()?.next()).await;
        SUCCESS
    }
}

impl InstallCni {
    pub async fn run(self) -> Outcome {
        drop(self.log.start()?);
        let installer = Installer { programs: self.cni_bin_dir, networks: self.cni_net_dir };
        installer
            .run(Signals::stopping()?.next())
            .await
            .context("Error installing the CNI plugin")
            .and(SUCCESS)
    }
}
