//! What the commands that run for long, other than the agent, have in common.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tribune_seam::Diagnostics;
use tribune_telemetry::{LogFormat, LogOptions, MetricsOptions, Telemetry, parse_level};

use crate::agent::raise_open_file_limit;

#[derive(Args)]
pub struct LogFlags {
    /// trace, debug, info, warn or error
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: String,
    /// Log as JSON
    #[arg(long)]
    log_json: bool,
}

impl LogFlags {
    /// Returns what renders the process's metrics for Prometheus.
    pub fn start(&self) -> Result<impl Fn() -> Option<String> + Send + Sync + use<>> {
        let format = if self.log_json { LogFormat::Json } else { LogFormat::Text };
        let logs =
            LogOptions { level: parse_level(&self.log_level)?, format, ..Default::default() };
        let metrics = MetricsOptions {
            disable_hostname: true,
            prometheus_retention_time: Duration::MAX,
            ..MetricsOptions::default()
        };
        let telemetry = Telemetry::install(logs, metrics)?;
        raise_open_file_limit();
        Ok(move || Some(telemetry.metrics_prometheus().unwrap_or_default()))
    }
}
