//! The audit log's file. Requests never wait for it, and what it loses it counts.

use std::fs::{OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tribune_model::Timestamp;

use super::FORMAT_VERSION;

const QUEUED_LINES: usize = 8192;
const LINES_PER_WRITE: usize = 256;
const FLUSH_TIME: Duration = Duration::from_secs(5);
const OWNER_ONLY: u32 = 0o600;

/// An open file. Its writing thread ends with the last clone.
#[derive(Clone, Debug)]
pub struct AuditLog {
    queue: mpsc::Sender<Message>,
    /// Lines that were lost, and that the file does not yet say were.
    lost: Arc<AtomicU64>,
}

enum Message {
    Line(Vec<u8>),
    /// Dropped once all before it is written.
    Flush(oneshot::Sender<()>),
}

impl AuditLog {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().create(true).append(true).mode(OWNER_ONLY).open(path)?;
        // Rotation may have made the file. A device, such as /dev/stdout, is not ours to change.
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        }
        Self::writing_to(file)
    }

    fn writing_to(out: impl Write + Send + 'static) -> io::Result<Self> {
        let (queue, messages) = mpsc::channel(QUEUED_LINES);
        let log = Self { queue, lost: Arc::default() };
        let lost = log.lost.clone();
        std::thread::Builder::new()
            .name("audit".into())
            .spawn(move || write(out, messages, &lost))?;
        Ok(log)
    }

    pub(super) fn append(&self, line: &impl Serialize) {
        let line = serde_json::to_vec(line).ok();
        if line.is_none_or(|line| self.queue.try_send(Message::Line(line)).is_err()) {
            lose(&self.lost, 1, "the disk does not keep up");
        }
    }

    pub(crate) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let flush = async {
            drop(self.queue.send(Message::Flush(done)).await);
            drop(flushed.await);
        };
        if tokio::time::timeout(FLUSH_TIME, flush).await.is_err() {
            tracing::error!("the audit log's last lines were not written in {FLUSH_TIME:?}");
        }
    }
}

fn lose(lost: &AtomicU64, lines: u64, cause: impl std::fmt::Display) {
    metrics::counter!("audit.lost").increment(lines);
    if lost.fetch_add(lines, Relaxed) == 0 {
        tracing::error!(%cause, "the audit log is losing lines");
    }
}

fn write(mut out: impl Write, mut messages: mpsc::Receiver<Message>, lost: &AtomicU64) {
    let (mut batch, mut may_be_torn) = (Vec::new(), false);
    while messages.blocking_recv_many(&mut batch, LINES_PER_WRITE) > 0 {
        let mut text = if may_be_torn { vec![b'\n'] } else { Vec::new() };
        let (missing, mut lines, mut waiting) = (lost.load(Relaxed), 0, Vec::new());
        if missing > 0 {
            let gap = json!({"version": FORMAT_VERSION, "time": Timestamp::now(), "lost": missing});
            text.extend(format!("{gap}\n").into_bytes());
        }
        for message in batch.drain(..) {
            match message {
                Message::Line(line) => {
                    text.extend(line);
                    text.push(b'\n');
                    lines += 1;
                }
                Message::Flush(done) => waiting.push(done),
            }
        }
        let written = out.write_all(&text);
        may_be_torn = written.is_err();
        match written {
            Ok(()) => drop(lost.fetch_sub(missing, Relaxed)),
            Err(error) => lose(lost, lines, error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use serde_json::Value;

    use super::*;

    #[test]
    fn every_line_is_written_or_counted_when_the_disk_stalls() {
        let (mut unread, pipe) = io::pipe().unwrap();
        let log = AuditLog::writing_to(pipe).unwrap();
        let sent = 3 * QUEUED_LINES as u64;
        (0..sent).for_each(|_| log.append(&json!({"path": "x".repeat(100)})));
        drop(log);

        let mut text = String::new();
        unread.read_to_string(&mut text).unwrap();
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let counts: Vec<_> = lines.map(|line| line["lost"].as_u64()).collect();
        assert!(counts.iter().any(Option::is_some));
        assert_eq!(counts.iter().map(|lost| lost.unwrap_or(1)).sum::<u64>(), sent);
    }
}
