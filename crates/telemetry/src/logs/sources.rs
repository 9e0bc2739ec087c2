//! Where records come from: `tracing` events, and the `log` records of libraries.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{Logger, Record};
use crate::TelemetryError;

impl Logger {
    /// Makes this the destination of the whole process's logs.
    pub(crate) fn install(self: &Arc<Self>) -> Result<(), TelemetryError> {
        let subscriber = tracing_subscriber::registry().with(Source(self.clone()));
        tracing::subscriber::set_global_default(subscriber)
            .map_err(|_| TelemetryError::AlreadyInstalled)?;
        log::set_logger(Box::leak(Box::new(Source(self.clone()))))
            .map_err(|_| TelemetryError::AlreadyInstalled)?;
        log::set_max_level(log::LevelFilter::Warn);
        Ok(())
    }
}

struct Source(Arc<Logger>);

impl<S: Subscriber> Layer<S> for Source {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_wanted(metadata) { Interest::always() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        is_wanted(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0.most_verbose().into())
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut record = Record::new(
            *event.metadata().level(),
            module(event.metadata().target()),
            String::new(),
        );
        event.record(&mut record);
        self.0.publish(&record);
    }
}

impl log::Log for Source {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, entry: &log::Record<'_>) {
        let level = if entry.level() == log::Level::Error { Level::ERROR } else { Level::WARN };
        if log::Log::enabled(self, entry.metadata()) && level <= ceiling(entry.target()) {
            self.0.publish(&Record::new(level, module(entry.target()), entry.args().to_string()));
        }
    }

    fn flush(&self) {}
}

fn is_wanted(metadata: &Metadata<'_>) -> bool {
    !metadata.is_span() && *metadata.level() <= ceiling(metadata.target())
}

/// The most verbose level at which a source tells an operator anything.
fn ceiling(target: &str) -> Level {
    match crate_name(target) {
        own if own.starts_with("tribune") || own.starts_with("agent") => Level::TRACE,
        // These warn about ordinary elections and about what any client may send; their callers report what matters.
        "openraft" | "h2" | "hyper" | "hyper_util" | "rustls" | "hickory_proto" => Level::ERROR,
        _ => Level::WARN,
    }
}

/// Consul's name for the subsystem. A target such as `agent.server.raft` is taken as written.
fn module(target: &str) -> Cow<'static, str> {
    match crate_name(target) {
        "tribune" | "tribune_agent" => "agent".into(),
        "tribune_consensus" | "openraft" | "raft_log" | "chunked_wal" => "agent.server.raft".into(),
        named if named.starts_with("agent") => named.to_owned().into(),
        other => format!("agent.{}", other.trim_start_matches("tribune_")).into(),
    }
}

fn crate_name(target: &str) -> &str {
    target.split_once("::").map_or(target, |(name, _)| name)
}

impl Record {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        match (field.name(), value.into()) {
            ("message", Value::String(message)) => self.message = message,
            (name, value) => self.fields.push((name, value)),
        }
    }
}

impl Visit for Record {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }
}
