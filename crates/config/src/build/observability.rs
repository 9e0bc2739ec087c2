//! Logs and metrics.

use std::time::Duration;

use super::Builder;
use crate::{LogConfig, LogFile, LogLevel, TelemetryConfig};

const DAY: Duration = Duration::from_secs(24 * 3600);

impl Builder<'_> {
    pub(super) fn log(&mut self) -> LogConfig {
        let settings = self.settings;
        let level =
            match settings.text("log_level").unwrap_or(if self.dev { "debug" } else { "info" }) {
                "trace" => LogLevel::Trace,
                "debug" => LogLevel::Debug,
                "info" => LogLevel::Info,
                "warn" | "warning" => LogLevel::Warn,
                _ => LogLevel::Error,
            };
        let file = settings.text("log_file").map(|path| LogFile {
            path: path.into(),
            rotate_bytes: settings.int("log_rotate_bytes").unwrap_or(0),
            rotate_duration: settings
                .duration("log_rotate_duration")
                .filter(|age| !age.is_zero())
                .unwrap_or(DAY),
            rotate_max_files: settings.int("log_rotate_max_files").unwrap_or(0),
        });
        if file.is_none() {
            self.unused(
                &["log_rotate_bytes", "log_rotate_duration", "log_rotate_max_files"],
                "`log_file` is not set",
            );
        }
        let syslog = settings.is_on("enable_syslog");
        if !syslog {
            self.unused(&["syslog_facility"], "`enable_syslog` is off");
        }
        let syslog_facility =
            syslog.then(|| settings.text("syslog_facility").unwrap_or("local0").to_uppercase());
        LogConfig { level, json: settings.is_on("log_json"), file, syslog_facility }
    }

    pub(super) fn telemetry(&mut self) -> TelemetryConfig {
        let settings = self.settings;
        let (mut allowed_prefixes, mut blocked_prefixes) = (Vec::new(), Vec::new());
        for rule in settings.items("telemetry.prefix_filter") {
            match rule.text().split_at_checked(1) {
                Some(("+", prefix)) => allowed_prefixes.push(prefix.to_owned()),
                Some(("-", prefix)) => blocked_prefixes.push(prefix.to_owned()),
                _ => {
                    let message =
                        format!("{:?} in `telemetry.prefix_filter` has no effect", rule.text());
                    self.findings.warn(
                        &rule.at,
                        message,
                        "start it with + to allow that prefix, or - to block it",
                    );
                }
            }
        }
        let dogstatsd_addr = self.sink("telemetry.dogstatsd_addr");
        if dogstatsd_addr.is_none() {
            self.unused(&["telemetry.dogstatsd_tags"], "`telemetry.dogstatsd_addr` is not set");
        }
        TelemetryConfig {
            prometheus_retention_time: settings
                .duration("telemetry.prometheus_retention_time")
                .unwrap_or_default(),
            // An empty prefix is a choice of its own.
            metrics_prefix: settings
                .get("telemetry.metrics_prefix")
                .map_or("consul", |prefix| prefix.text())
                .to_owned(),
            disable_hostname: settings.is_on("telemetry.disable_hostname"),
            allowed_prefixes,
            blocked_prefixes,
            filter_default: settings.bool("telemetry.filter_default").unwrap_or(true),
            statsd_address: self.sink("telemetry.statsd_address"),
            dogstatsd_addr,
            dogstatsd_tags: settings.texts("telemetry.dogstatsd_tags"),
        }
    }

    fn sink(&mut self, path: &str) -> Option<String> {
        let address = self.settings.text(path)?.trim();
        let has_port =
            address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if !has_port || address.contains("://") {
            self.findings.error(
                self.settings.at(path),
                format!("`{path}` is not a host and a port"),
                "write it like \"127.0.0.1:8125\"",
            );
        }
        Some(address.to_owned())
    }
}
