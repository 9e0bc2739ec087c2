//! Live copies of the log for `/v1/agent/monitor`. A slow reader loses lines and never holds up the agent.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use futures_util::Stream;
use tokio::sync::mpsc;
use tracing::Level;

use super::{LogFormat, Logger, Record};

const QUEUE_LINES: usize = 512;

/// The logger's end of a monitor.
pub(super) struct Subscriber {
    pub level: Level,
    pub format: LogFormat,
    queue: mpsc::Sender<String>,
    dropped: AtomicU64,
}

impl Subscriber {
    pub(super) fn offer(&self, line: String) {
        if self.queue.try_send(line).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// A stream of log lines, each with its newline. Once it catches up after losing lines, it says how many.
pub(crate) struct Monitor {
    logger: Arc<Logger>,
    subscriber: Arc<Subscriber>,
    queue: mpsc::Receiver<String>,
    reported: u64,
}

impl Logger {
    pub(crate) fn monitor(self: &Arc<Self>, level: Level, format: LogFormat) -> Monitor {
        let (sender, queue) = mpsc::channel(QUEUE_LINES);
        let subscriber =
            Arc::new(Subscriber { level, format, queue: sender, dropped: AtomicU64::new(0) });
        self.change_audience(|audience| audience.monitors.push(subscriber.clone()));
        Monitor { logger: self.clone(), subscriber, queue, reported: 0 }
    }
}

impl Monitor {
    /// How many lines did not fit in the queue.
    fn dropped(&self) -> u64 {
        self.subscriber.dropped.load(Ordering::Relaxed)
    }
}

impl Stream for Monitor {
    type Item = String;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<String>> {
        let unreported = self.dropped() - self.reported;
        if unreported > 0 && self.queue.is_empty() {
            self.reported += unreported;
            let notice = Record::new(Level::WARN, "agent", loss(unreported));
            return Poll::Ready(Some(notice.render(self.subscriber.format)));
        }
        self.queue.poll_recv(context)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.logger.change_audience(|audience| {
            audience.monitors.retain(|other| !Arc::ptr_eq(other, &self.subscriber))
        });
        if self.dropped() > 0 {
            self.logger.publish(&Record::new(Level::WARN, "agent", loss(self.dropped())));
        }
    }
}

fn loss(lines: u64) -> String {
    format!("Dropped {lines} log lines that a monitor read too slowly")
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, StreamExt};

    use super::*;
    use crate::LogOptions;

    #[test]
    fn a_slow_reader_keeps_the_oldest_lines_and_is_told_of_the_rest() {
        let logger =
            Arc::new(Logger::open(LogOptions { stdout: false, ..LogOptions::default() }).unwrap());
        let mut monitor = logger.monitor(Level::INFO, LogFormat::Text);
        for number in 0..QUEUE_LINES + 3 {
            logger.publish(&Record::new(Level::INFO, "agent", number.to_string()));
        }
        let lines: Vec<_> =
            std::iter::from_fn(|| monitor.next().now_or_never().flatten()).collect();
        assert_eq!((lines.len(), monitor.dropped()), (QUEUE_LINES + 1, 3));
        assert!(lines[QUEUE_LINES - 1].ends_with("agent: 511\n"));
        assert!(
            lines[QUEUE_LINES].ends_with("Dropped 3 log lines that a monitor read too slowly\n")
        );
    }
}
