//! The local syslog daemon, which adds the time and the host itself.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use tracing::Level;

use super::{LogFormat, Record};
use crate::TelemetryError;

/// Names and codes from RFC 5424.
const FACILITIES: [&str; 12] = [
    "KERN", "USER", "MAIL", "DAEMON", "AUTH", "SYSLOG", "LPR", "NEWS", "UUCP", "CRON", "AUTHPRIV",
    "FTP",
];
const LOCAL0: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyslogOptions {
    /// Such as `LOCAL0` or `daemon`.
    pub facility: String,
    pub socket: PathBuf,
}

impl SyslogOptions {
    /// The system's own daemon.
    pub fn local(facility: impl Into<String>) -> Self {
        let socket = if cfg!(target_os = "macos") { "/var/run/syslog" } else { "/dev/log" };
        Self { facility: facility.into(), socket: socket.into() }
    }
}

pub(super) struct Syslog {
    socket: UnixDatagram,
    path: PathBuf,
    facility: usize,
}

impl Syslog {
    pub(super) fn open(options: SyslogOptions) -> Result<Self, TelemetryError> {
        let facility = facility_code(&options.facility)
            .ok_or(TelemetryError::SyslogFacility(options.facility))?;
        match connect(&options.socket) {
            Ok(socket) => Ok(Self { socket, path: options.socket, facility }),
            Err(cause) => Err(TelemetryError::Syslog { path: options.socket, cause }),
        }
    }

    pub(super) fn send(&self, record: &Record, format: LogFormat) {
        let severity = match record.level {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 5,
            Level::DEBUG => 6,
            Level::TRACE => 7,
        };
        let body = if format == LogFormat::Json { record.json() } else { record.text() };
        let message =
            format!("<{}>consul[{}]: {body}", self.facility * 8 + severity, std::process::id());
        // A restarted daemon has a new socket at the same path. A stalled one loses the line.
        if self.socket.send(message.as_bytes()).is_err() && self.socket.connect(&self.path).is_ok()
        {
            let _ = self.socket.send(message.as_bytes());
        }
    }
}

fn connect(path: &Path) -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::unbound()?;
    socket.connect(path)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

fn facility_code(name: &str) -> Option<usize> {
    let name = name.trim().to_ascii_uppercase();
    match name.strip_prefix("LOCAL") {
        Some(number) => {
            number.parse::<usize>().ok().filter(|&number| number < 8).map(|number| LOCAL0 + number)
        }
        None => FACILITIES.iter().position(|&known| known == name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_reach_the_daemon_even_after_it_restarts() {
        let directory = tempfile::tempdir().unwrap();
        let socket = directory.path().join("log");
        let open = |facility: &str| {
            Syslog::open(SyslogOptions { facility: facility.into(), socket: socket.clone() })
        };
        assert!(matches!(open("local3"), Err(TelemetryError::Syslog { .. })));

        let first = UnixDatagram::bind(&socket).unwrap();
        assert!(matches!(open("local8"), Err(TelemetryError::SyslogFacility(_))));
        let (local3, daemon) = (open("local3").unwrap(), open("DAEMON").unwrap());
        drop(first);
        std::fs::remove_file(&socket).unwrap();
        let second = UnixDatagram::bind(&socket).unwrap();
        second.set_nonblocking(true).unwrap();

        for (syslog, priority) in [(local3, 156), (daemon, 28)] {
            syslog.send(&Record::new(Level::WARN, "agent", "hello".into()), LogFormat::Text);
            let mut buffer = [0; 100];
            let length = second.recv(&mut buffer).unwrap();
            let expected = format!("<{priority}>consul[{}]: agent: hello", std::process::id());
            assert_eq!(String::from_utf8_lossy(&buffer[..length]), expected);
        }
    }
}
