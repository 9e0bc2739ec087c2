//! Logs: each event becomes a [`Record`], rendered at most once per format and handed to every output that wants it.

mod file;
mod monitor;
mod record;
mod sources;
mod syslog;

use std::io::Write;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tracing::Level;

pub use self::file::LogFileOptions;
pub use self::record::LogFormat;
pub use self::syslog::SyslogOptions;
use self::{file::LogFile, monitor::Subscriber, record::Record, syslog::Syslog};
use crate::TelemetryError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogOptions {
    pub level: Level,
    pub format: LogFormat,
    pub stdout: bool,
    pub file: Option<LogFileOptions>,
    pub syslog: Option<SyslogOptions>,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self { level: Level::INFO, format: LogFormat::Text, stdout: true, file: None, syslog: None }
    }
}

/// Reads one of Consul's names for a level, in any letter case.
pub fn parse_level(name: &str) -> Result<Level, TelemetryError> {
    match name.trim().to_ascii_lowercase().as_str() {
        "trace" => Ok(Level::TRACE),
        "debug" => Ok(Level::DEBUG),
        "info" => Ok(Level::INFO),
        "warn" | "warning" => Ok(Level::WARN),
        "err" | "error" => Ok(Level::ERROR),
        _ => Err(TelemetryError::Level(name.to_owned())),
    }
}

/// Writes on the caller's thread, so that the last lines before a crash are not lost in a queue.
pub(crate) struct Logger {
    format: LogFormat,
    stdout: bool,
    file: Option<Mutex<LogFile>>,
    syslog: Option<Syslog>,
    audience: RwLock<Audience>,
}

struct Audience {
    level: Level,
    monitors: Vec<Arc<Subscriber>>,
}

impl Logger {
    pub(crate) fn open(options: LogOptions) -> Result<Self, TelemetryError> {
        Ok(Self {
            format: options.format,
            stdout: options.stdout,
            syslog: options.syslog.map(Syslog::open).transpose()?,
            file: options.file.map(LogFile::open).transpose()?.map(Mutex::new),
            audience: RwLock::new(Audience { level: options.level, monitors: Vec::new() }),
        })
    }

    pub(crate) fn set_level(&self, level: Level) {
        self.change_audience(|audience| audience.level = level);
    }

    /// Afterwards `tracing` asks for [`Self::most_verbose`] again, and skips anything finer at its call site.
    fn change_audience(&self, change: impl FnOnce(&mut Audience)) {
        // Two rebuilds at once could finish in the wrong order and leave the older level in force.
        static REBUILD: Mutex<()> = Mutex::new(());
        let _alone = REBUILD.lock();
        change(&mut self.audience.write());
        tracing::callsite::rebuild_interest_cache();
    }

    fn most_verbose(&self) -> Level {
        let audience = self.audience.read();
        audience.monitors.iter().map(|monitor| monitor.level).fold(audience.level, Level::max)
    }

    fn publish(&self, record: &Record) {
        let (mut text, mut json) = (None, None);
        let mut line = |format| -> String {
            let rendered = if format == LogFormat::Json { &mut json } else { &mut text };
            rendered.get_or_insert_with(|| record.render(format)).clone()
        };
        let level = {
            let audience = self.audience.read();
            for monitor in audience.monitors.iter().filter(|monitor| record.level <= monitor.level)
            {
                monitor.offer(line(monitor.format));
            }
            audience.level
        };
        if record.level <= level {
            self.write(record, line(self.format).as_bytes());
        }
    }

    fn write(&self, record: &Record, line: &[u8]) {
        if self.stdout {
            // A closed pipe must not stop the agent, and leaves nowhere to report it.
            let _ = std::io::stdout().write_all(line);
        }
        if let Some(syslog) = &self.syslog {
            syslog.send(record, self.format);
        }
        // The file reports a fault only when it begins, so this recursion ends at once.
        if let Some(fault) =
            self.file.as_ref().and_then(|file| file.lock().append(line, record.time))
        {
            self.publish(&Record::new(Level::ERROR, "agent", fault));
        }
    }
}
