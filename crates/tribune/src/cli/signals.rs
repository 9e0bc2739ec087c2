//! Signals, as values to wait for.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use tokio::signal::unix::{self, SignalKind};

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// The requests to stop.
    pub fn stopping() -> io::Result<Self> {
        Self::listen([SIGINT, SIGTERM])
    }

    /// The requests to stop and to reload, and the two user signals, which do not end Consul.
    pub fn for_agent() -> io::Result<Self> {
        Self::listen([SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2])
    }

    /// All that people send, each of which would otherwise end this process but not its child.
    pub fn fatal() -> io::Result<Self> {
        let hangup = (!is_under_nohup()).then_some(SIGHUP);
        Self::listen([SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2].into_iter().chain(hangup))
    }

    fn listen(signals: impl IntoIterator<Item = Signal>) -> io::Result<Self> {
        let listen = |signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
        signals.into_iter().map(listen).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            let arrived = |(signal, stream): &mut (Signal, unix::Signal)| {
                stream.poll_recv(context).is_ready().then_some(*signal)
            };
            self.0.iter_mut().find_map(arrived).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The result of `work`, unless a signal comes first.
    pub async fn interrupt<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Signal> {
        tokio::select! {
            biased;
            signal = self.next() => Err(signal),
            result = work => Ok(result),
        }
    }
}

/// Listening for an ignored SIGHUP would stop it being ignored, here and in every child.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & (1 << (SIGHUP as u32 - 1)) != 0)
}
