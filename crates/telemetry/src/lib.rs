//! Logs and metrics, in Consul's formats.
//!
//! Other crates use the `tracing` and `metrics` macros and do not depend on this one. They name metrics without
//! the prefix (`raft.apply`), record timings in milliseconds, and keep the handle of any metric on a hot path.

mod logs;
mod metrics;

pub mod pages;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use jiff::Timestamp;
use tokio::task::JoinSet;
pub use tracing::Level;
use tribune_seam::Diagnostics;

use crate::logs::Logger;
pub use crate::logs::{LogFileOptions, LogFormat, LogOptions, SyslogOptions, parse_level};
pub use crate::metrics::{MetricsFilter, MetricsOptions};
use crate::metrics::{Registry, Sink};

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    #[error("Unknown log level: {0}; use trace, debug, info, warn or error")]
    Level(String),
    #[error(
        "cannot open log_file {path:?}: {cause}; its directory must exist and be writable by this user"
    )]
    LogFile { path: PathBuf, cause: io::Error },
    #[error(
        "cannot reach syslog at {path:?}: {cause}; start a syslog daemon or turn off enable_syslog"
    )]
    Syslog { path: PathBuf, cause: io::Error },
    #[error(
        "syslog_facility {0:?} is unknown; use LOCAL0 to LOCAL7, or a standard one such as DAEMON"
    )]
    SyslogFacility(String),
    #[error(
        "telemetry.{key} is {address:?}, but must be the host:port of a UDP collector, such as 127.0.0.1:8125"
    )]
    SinkAddress { key: &'static str, address: String },
    #[error("this process already has a destination for its logs and metrics")]
    AlreadyInstalled,
}

/// A handle on the logs and metrics. Dropping the last clone stops the tasks that end intervals and feed sinks.
#[derive(Clone)]
pub struct Telemetry {
    logger: Arc<Logger>,
    registry: Arc<Registry>,
    _tasks: Arc<JoinSet<()>>,
}

impl Telemetry {
    /// Receives the whole process's logs and metrics from now on. Call it once, inside the runtime.
    pub fn install(logs: LogOptions, metrics: MetricsOptions) -> Result<Self, TelemetryError> {
        let telemetry = Self::detached(logs, metrics)?;
        ::metrics::set_global_recorder(telemetry.registry.clone())
            .map_err(|_| TelemetryError::AlreadyInstalled)?;
        telemetry.logger.install()?;
        Ok(telemetry)
    }

    /// Reports the process's gauges but receives nothing, for a process that runs several agents.
    pub fn detached(logs: LogOptions, metrics: MetricsOptions) -> Result<Self, TelemetryError> {
        let sinks = Sink::configured(&metrics)?;
        let logger = Arc::new(Logger::open(logs)?);
        let hostname = nix::unistd::gethostname().unwrap_or_default();
        let registry =
            Arc::new(Registry::new(&metrics, &hostname.to_string_lossy(), Timestamp::now()));
        registry.measure_process();

        let mut tasks = JoinSet::new();
        tasks.spawn(metrics::keep_time(registry.clone()));
        tasks.spawn(Sink::feed(sinks, registry.clone()));
        Ok(Self { logger, registry, _tasks: Arc::new(tasks) })
    }

    pub fn set_log_level(&self, level: Level) {
        self.logger.set_level(level);
    }

    pub fn set_metrics_filter(&self, filter: MetricsFilter) {
        self.registry.set_filter(filter);
    }
}

impl Diagnostics for Telemetry {
    fn metrics_json(&self) -> serde_json::Value {
        serde_json::json!(self.registry.summary())
    }

    fn metrics_prometheus(&self) -> Option<String> {
        self.registry.prometheus()
    }

    fn monitor(
        &self,
        level: &str,
        json: bool,
    ) -> tribune_model::Result<BoxStream<'static, String>> {
        let level =
            parse_level(level).map_err(|error| tribune_model::Error::Invalid(error.to_string()))?;
        Ok(self.logger.monitor(level, if json { LogFormat::Json } else { LogFormat::Text }).boxed())
    }
}
