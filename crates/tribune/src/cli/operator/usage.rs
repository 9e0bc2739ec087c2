//! `operator usage`

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use tribune_client::ServiceUsage;

use crate::cli::api::ServerFlags;
use crate::cli::output::{self, FormatFlag};
use crate::cli::{Outcome, SUCCESS};

const COLUMN_GAP: usize = 6;

type ByDatacenter = BTreeMap<String, ServiceUsage>;

#[derive(Subcommand)]
pub enum Usage {
    /// Counts services and their instances
    Instances(Instances),
}

#[derive(Args)]
pub struct Instances {
    /// Show only ordinary services, without proxies, gateways and the servers' own
    #[arg(long)]
    billable: bool,
    /// Show only the mesh's services
    #[arg(long)]
    connect: bool,
    /// Show each datacenter, and the total
    #[arg(long)]
    all_datacenters: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Instances {
    pub async fn run(self) -> Outcome {
        ensure!(
            !(self.billable && self.connect),
            "Cannot specify both -billable and -connect flags"
        );
        let usage = self.server.client()?.usage(self.all_datacenters).await;
        let usage = usage.context("Error fetching usage information")?;
        if self.format.is_json() {
            return output::json(&usage).and(SUCCESS);
        }
        if !self.connect {
            print_billable(&usage, self.all_datacenters)?;
        }
        if !self.billable {
            print_mesh(&usage, self.all_datacenters)?;
        }
        SUCCESS
    }
}

fn print_billable(usage: &ByDatacenter, by_datacenter: bool) -> Result<()> {
    let services: usize = usage.values().map(|counts| counts.services).sum();
    let instances: usize = usage.values().map(|counts| counts.billable_service_instances).sum();
    output::line(format_args!("Billable Service Instances Total: {instances}"))?;
    let mut rows = Vec::new();
    for (datacenter, counts) in usage {
        let billable = counts.billable_service_instances;
        output::line(format_args!("{datacenter} Billable Service Instances: {billable}"))?;
        rows.push([datacenter.clone(), counts.services.to_string(), billable.to_string()]);
    }
    output::line("\nBillable Services")?;
    print_table("Services", rows, by_datacenter.then(|| (services.to_string(), instances)))?;
    output::line("")
}

fn print_mesh(usage: &ByDatacenter, by_datacenter: bool) -> Result<()> {
    let (mut rows, mut instances) = (Vec::new(), 0);
    for (datacenter, counts) in usage {
        for (kind, count) in &counts.connect_service_instances {
            rows.push([datacenter.clone(), kind.clone(), count.to_string()]);
            instances += count;
        }
    }
    output::line("Connect Services")?;
    print_table("Type", rows, by_datacenter.then(|| (String::new(), instances)))
}

/// Each row starts with its datacenter, which is shown only if there is a total.
fn print_table(
    subject: &str,
    rows: Vec<[String; 3]>,
    total: Option<(String, usize)>,
) -> Result<()> {
    let first_column = usize::from(total.is_none());
    let header = ["Datacenter", subject, "Service instances"].map(String::from);
    let footer = total.map(|(subjects, instances)| {
        [Default::default(), ["Total".into(), subjects, instances.to_string()]]
    });
    let rows = [header].into_iter().chain(rows).chain(footer.into_iter().flatten());
    let rows: Vec<_> = rows.map(|row| row[first_column..].to_vec()).collect();
    output::lines(output::align(&rows, COLUMN_GAP).iter().map(|line| line.trim_end()))
}
