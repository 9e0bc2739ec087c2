//! `k8s setup`

use std::net::SocketAddr;

use anyhow::Context;
use clap::Args;
use tribune_kubernetes::setup::{self, Plan};
use tribune_model::parse_bind_address;

use super::pages;
use super::servers::ServerFlags;
use crate::cli::daemon::LogFlags;
use crate::cli::{Outcome, SUCCESS, Signals};

#[derive(Args)]
pub struct Setup {
    /// What to set up, as the chart writes it
    #[arg(long, value_name = "JSON")]
    plan: String,
    /// Where to serve /health/ready, which passes once all has been done
    #[arg(long, value_name = "ADDRESS", default_value = ":8080", value_parser = parse_bind_address)]
    listen: SocketAddr,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

impl Setup {
    pub async fn run(self) -> Outcome {
        drop(self.log.start()?);
        let plan: Plan = serde_json::from_str(&self.plan)
            .context("Error reading -plan; is the chart of another version than the image?")?;
        let client =
            tribune_kubernetes::connect(None).await.context("Error connecting to Kubernetes")?;
        let (is_done, _page) = pages::readiness(self.listen).await?;
        Signals::stopping()?
            .interrupt(setup::run(client, &plan, self.servers.settings()?, &is_done))
            .await
            .ok();
        SUCCESS
    }
}
