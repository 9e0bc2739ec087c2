//! `maint`

use anyhow::{Context, ensure};
use clap::Args;
use tribune_client::Client;
use tribune_model::Check;

use super::api::{AgentFlags, non_empty};
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS};

#[derive(Args)]
pub struct Maint {
    /// Take the node or service out of DNS and healthy listings, until -disable
    #[arg(long)]
    enable: bool,
    /// Put it back
    #[arg(long)]
    disable: bool,
    /// With -enable: why, for other operators to see
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Act on this service, not the whole node
    #[arg(long, value_name = "ID")]
    service: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Maint {
    pub async fn run(self) -> Outcome {
        let (service, reason) = (non_empty(self.service), non_empty(self.reason));
        ensure!(!(self.enable && self.disable), "Only one of -enable or -disable may be provided");
        ensure!(self.enable || reason.is_none(), "Reason may only be provided with -enable");
        if !self.enable && !self.disable {
            ensure!(service.is_none(), "Service requires either -enable or -disable");
            return list(&self.agent.client()?, &self.format).await;
        }

        self.format.warn_that_nothing_is_listed();
        let (doing, done) =
            if self.enable { ("enabling", "enabled") } else { ("disabling", "disabled") };
        let subject = if service.is_some() { "service" } else { "node" };
        let client = self.agent.client()?;
        let change = client.set_maintenance(service.as_deref(), self.enable, reason.as_deref());
        change.await.with_context(|| format!("Error {doing} {subject} maintenance"))?;
        match service {
            Some(id) => output::line(format_args!("Service maintenance is now {done} for {id:?}"))?,
            None => output::line(format_args!("Node maintenance is now {done}"))?,
        }
        SUCCESS
    }
}

async fn list(client: &Client, format: &FormatFlag) -> Outcome {
    let mut checks = client.agent_checks().await.context("Error getting checks")?;
    checks.retain(Check::is_maintenance);
    if format.is_json() {
        output::json(&checks)
    } else {
        output::lines(checks.iter().map(describe))
    }
    .and(SUCCESS)
}

fn describe(Check { node, service_id, notes, .. }: &Check) -> String {
    if service_id.is_empty() {
        format!("Node:\n  Name:   {node}\n  Reason: {notes}\n")
    } else {
        format!("Service:\n  ID:     {service_id}\n  Reason: {notes}\n")
    }
}
