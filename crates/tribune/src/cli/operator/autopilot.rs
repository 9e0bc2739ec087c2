//! `operator autopilot`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use tribune_client::{AutopilotServer, AutopilotSettings};
use tribune_gostyle::GoDuration;
use tribune_model::ServerHealth;

use crate::cli::api::ServerFlags;
use crate::cli::output::{self, FormatFlag};
use crate::cli::{Outcome, SUCCESS};

const UNHEALTHY: u8 = 2;
const CANNOT_READ: &str = "Error querying Autopilot configuration";

#[derive(Subcommand)]
pub enum Autopilot {
    /// Shows the configuration
    GetConfig(Listing),
    /// Lists the servers' health, and exits with 2 unless all are healthy
    Health(Listing),
    /// Changes the settings that are given, and keeps the rest
    SetConfig(SetConfig),
    /// Shows all that autopilot knows of each server
    State(Listing),
}

impl Autopilot {
    pub async fn run(self) -> Outcome {
        match self {
            Self::GetConfig(listing) => listing.config().await,
            Self::Health(listing) => listing.health().await,
            Self::SetConfig(command) => command.run().await,
            Self::State(listing) => listing.state().await,
        }
    }
}

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Listing {
    async fn config(self) -> Outcome {
        let settings = self.server.client()?.autopilot_settings().await.context(CANNOT_READ)?;
        if self.format.is_json() {
            return output::json(&settings).and(SUCCESS);
        }
        let config = &settings.config;
        output::lines([
            format!("CleanupDeadServers = {}", config.cleanup_dead_servers),
            format!("LastContactThreshold = {}", config.last_contact_threshold),
            format!("MaxTrailingLogs = {}", config.max_trailing_logs),
            format!("MinQuorum = {}", config.min_quorum),
            format!("ServerStabilizationTime = {}", config.server_stabilization_time),
            format!("RedundancyZoneTag = {:?}", settings.redundancy_zone_tag),
            format!("DisableUpgradeMigration = {}", settings.disable_upgrade_migration),
            format!("UpgradeVersionTag = {:?}", settings.upgrade_version_tag),
        ])?;
        SUCCESS
    }

    async fn health(self) -> Outcome {
        let health = self.server.client()?.autopilot_health().await;
        let health = health.context("Error querying Autopilot health")?;
        if self.format.is_json() {
            output::json(&health)?;
        } else {
            output::line(format_args!("Healthy:           {}", health.healthy))?;
            output::line(format_args!("Failure Tolerance: {}\n", health.failure_tolerance))?;
            output::table(&HEALTH, health.servers.into_iter().map(health_row))?;
        }
        if health.healthy { SUCCESS } else { Ok(ExitCode::from(UNHEALTHY)) }
    }

    async fn state(self) -> Outcome {
        let state = self.server.client()?.autopilot_state().await;
        let state = state.context("Error querying Autopilot state")?;
        if self.format.is_json() {
            return output::json(&state).and(SUCCESS);
        }
        let summary = [
            ("Healthy:", state.healthy.to_string()),
            ("Failure Tolerance:", state.failure_tolerance.to_string()),
            ("Optimistic Failure Tolerance:", state.optimistic_failure_tolerance.to_string()),
            ("Leader:", state.leader),
        ];
        output::lines(summary.map(|(label, value)| format!("{label:30}{value}")))?;
        output::line("Voters:")?;
        output::lines(state.voters.iter().map(|id| format!("   {id}")))?;
        output::line("Servers:")?;
        state.servers.into_values().try_for_each(print_server)?;
        output::line("").and(SUCCESS)
    }
}

const HEALTH: [&str; 9] =
    ["Node", "ID", "Address", "Status", "Leader", "Voter", "Healthy", "LastContact", "LastIndex"];

fn health_row(server: ServerHealth) -> Vec<String> {
    let mut row = vec![server.name, server.id, server.address, server.serf_status];
    row.extend([server.leader, server.voter, server.healthy].map(|is| is.to_string()));
    row.extend([server.last_contact.to_string(), server.last_index.to_string()]);
    row
}

fn print_server(server: AutopilotServer) -> Result<()> {
    let fields = [
        ("Name:", server.name),
        ("Address:", server.address),
        ("Version:", server.version),
        ("Status:", server.status),
        ("Node Type:", server.node_type),
        ("Node Status:", server.node_status),
        ("Healthy:", server.healthy.to_string()),
        ("Last Contact:", server.last_contact.to_string()),
        ("Last Term:", server.last_term.to_string()),
        ("Last Index:", server.last_index.to_string()),
    ];
    output::line(format_args!("   {}", server.id))?;
    output::lines(fields.map(|(label, value)| format!("      {label:17}{value}")))?;
    output::lines((!server.meta.is_empty()).then_some("      Meta"))?;
    output::lines(server.meta.iter().map(|(key, value)| format!("         {key:?}: {value:?}")))
}

#[derive(Args)]
pub struct SetConfig {
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Args)]
struct Changes {
    /// Whether dead servers are removed, while the quorum is safe
    #[arg(long, value_name = "BOOL")]
    cleanup_dead_servers: Option<bool>,
    /// How long a healthy server may go without hearing from the leader
    #[arg(long, value_name = "DURATION")]
    last_contact_threshold: Option<GoDuration>,
    /// How many log entries a healthy server may be behind the leader
    #[arg(long, value_name = "COUNT")]
    max_trailing_logs: Option<u64>,
    /// The fewest voters that removing dead servers may leave
    #[arg(long, value_name = "COUNT")]
    min_quorum: Option<usize>,
    /// How long a new server must be healthy before it votes
    #[arg(long, value_name = "DURATION")]
    server_stabilization_time: Option<GoDuration>,
    /// Only for Consul Enterprise
    #[arg(long, hide = true)]
    redundancy_zone_tag: Option<String>,
    /// Only for Consul Enterprise
    #[arg(long, hide = true)]
    disable_upgrade_migration: Option<bool>,
    /// Only for Consul Enterprise
    #[arg(long, hide = true)]
    upgrade_version_tag: Option<String>,
}

impl SetConfig {
    async fn run(self) -> Outcome {
        let client = self.server.client()?.with_stale(false);
        let mut settings = client.autopilot_settings().await.context(CANNOT_READ)?;
        self.changes.apply(&mut settings);
        let stored = client.set_autopilot(&settings).await;
        ensure!(
            stored.context("Error setting Autopilot configuration")?,
            "Configuration could not be atomically updated: it changed meanwhile, so try again"
        );
        output::line("Configuration updated!").and(SUCCESS)
    }
}

impl Changes {
    fn apply(self, settings: &mut AutopilotSettings) {
        fn set<T>(setting: &mut T, flag: Option<T>) {
            if let Some(value) = flag {
                *setting = value;
            }
        }
        let config = &mut settings.config;
        set(&mut config.cleanup_dead_servers, self.cleanup_dead_servers);
        set(&mut config.last_contact_threshold, self.last_contact_threshold);
        set(&mut config.max_trailing_logs, self.max_trailing_logs);
        set(&mut config.min_quorum, self.min_quorum);
        set(&mut config.server_stabilization_time, self.server_stabilization_time);
        set(&mut settings.redundancy_zone_tag, self.redundancy_zone_tag);
        set(&mut settings.disable_upgrade_migration, self.disable_upgrade_migration);
        set(&mut settings.upgrade_version_tag, self.upgrade_version_tag);
    }
}
