//! The statsd and DogStatsD sinks. Each second they send counters' sums, gauges that were set, and timings:
//! all of them, or a sample with its rate when there are many.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::time::{Instant, MissedTickBehavior};

use super::series::{Kind, Series};
use super::{MetricsOptions, Registry};
use crate::TelemetryError;

const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// Follows a collector whose name has moved to another address.
const RESOLVE_EVERY: Duration = Duration::from_secs(30);
/// Fits an Ethernet frame.
pub(super) const MAX_DATAGRAM: usize = 1400;

pub(crate) struct Sink {
    host: String,
    port: u16,
    dialect: Dialect,
    socket: Option<(UdpSocket, Instant)>,
    warned: Option<Instant>,
}

enum Dialect {
    Statsd,
    DogStatsd { tags: Vec<String> },
}

/// What one series has to send.
struct Update {
    series: Arc<Series>,
    values: Vec<f64>,
    sample_rate: f64,
}

impl Sink {
    pub(crate) fn configured(options: &MetricsOptions) -> Result<Vec<Self>, TelemetryError> {
        let tags = options.dogstatsd_tags.iter().map(|tag| tag_text(tag)).collect();
        let sinks = [
            ("statsd_address", &options.statsd_address, Dialect::Statsd),
            ("dogstatsd_addr", &options.dogstatsd_addr, Dialect::DogStatsd { tags }),
        ];
        sinks
            .into_iter()
            .filter_map(|(key, address, dialect)| Some(Self::new(key, address.as_ref()?, dialect)))
            .collect()
    }

    fn new(key: &'static str, address: &str, dialect: Dialect) -> Result<Self, TelemetryError> {
        let parts = address.trim().rsplit_once(':').filter(|(host, _)| !host.contains('/'));
        let Some((host, Ok(port))) =
            parts.map(|(host, port)| (host.trim_matches(['[', ']']), port.parse()))
        else {
            return Err(TelemetryError::SinkAddress { key, address: address.to_owned() });
        };
        let host = if host.is_empty() { "127.0.0.1" } else { host }.to_owned();
        Ok(Self { host, port, dialect, socket: None, warned: None })
    }

    pub(crate) async fn feed(mut sinks: Vec<Self>, registry: Arc<Registry>) {
        let mut ticks = tokio::time::interval(FLUSH_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !sinks.is_empty() {
            ticks.tick().await;
            Self::flush(&mut sinks, &registry).await;
        }
    }

    pub(super) async fn flush(sinks: &mut [Self], registry: &Registry) {
        // Blocked series are drained too, or unblocking one would send its whole past as one second.
        let mut updates: Vec<_> = registry.all().into_iter().filter_map(take_update).collect();
        updates.retain(|update| registry.allows(&update.series));
        for sink in sinks {
            if let Err(error) = sink.send(&updates).await
                && sink.warned.is_none_or(|last| last.elapsed() > Duration::from_mins(10))
            {
                sink.warned = Some(Instant::now());
                tracing::warn!(host = sink.host, port = sink.port, %error, "Cannot send metrics to the statsd collector");
            }
        }
    }

    async fn send(&mut self, updates: &[Update]) -> io::Result<()> {
        let (socket, since) = match self.socket.take() {
            Some((socket, since)) if since.elapsed() < RESOLVE_EVERY => (socket, since),
            _ => (self.connect().await?, Instant::now()),
        };
        let (socket, _) = self.socket.insert((socket, since));
        for datagram in pack(updates.iter().flat_map(|update| self.dialect.lines(update))) {
            socket.send(datagram.as_bytes()).await?;
        }
        Ok(())
    }

    async fn connect(&self) -> io::Result<UdpSocket> {
        // Collectors at `localhost` commonly listen on IPv4 alone.
        let addresses = tokio::net::lookup_host((self.host.as_str(), self.port)).await?;
        let address =
            addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = match address {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?,
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).await?,
        };
        socket.connect(address).await?;
        Ok(socket)
    }
}

fn take_update(series: Arc<Series>) -> Option<Update> {
    let (value, unsent) = {
        let mut state = series.state.lock();
        (state.value, std::mem::take(state.unsent.as_mut().filter(|unsent| unsent.count > 0)?))
    };
    let (sample_rate, values) = match series.kind {
        Kind::Gauge => (1.0, vec![value]),
        Kind::Counter => (1.0, vec![unsent.sum]),
        Kind::Histogram => (unsent.samples.len() as f64 / unsent.count as f64, unsent.samples),
    };
    Some(Update { series, values, sample_rate })
}

impl Dialect {
    fn lines(&self, Update { series, values, sample_rate }: &Update) -> Vec<String> {
        let (name, tags) = match self {
            // Plain statsd has no labels, so their values extend the name.
            Self::Statsd => (
                series.labels.values().fold(series.name.clone(), |name, value| name + "." + value),
                vec![],
            ),
            Self::DogStatsd { tags } => {
                let labels =
                    series.labels.iter().map(|(key, value)| tag_text(&format!("{key}:{value}")));
                (series.name_without_host.clone(), tags.iter().cloned().chain(labels).collect())
            }
        };
        let name = name.replace(
            |c: char| c.is_whitespace() || c.is_control() || matches!(c, ':' | '|' | '@'),
            "_",
        );
        let unit = match series.kind {
            Kind::Gauge => "g",
            Kind::Counter => "c",
            Kind::Histogram => "ms",
        };
        let rate = if *sample_rate < 1.0 { format!("|@{sample_rate}") } else { String::new() };
        let tags = if tags.is_empty() { String::new() } else { format!("|#{}", tags.join(",")) };
        values.iter().map(|value| format!("{name}:{value}|{unit}{rate}{tags}\n")).collect()
    }
}

fn tag_text(tag: &str) -> String {
    tag.replace(|c: char| c.is_control() || matches!(c, ',' | '|'), "_")
}

fn pack(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut datagrams: Vec<String> = Vec::new();
    for line in lines {
        match datagrams.last_mut() {
            Some(last) if last.len() + line.len() <= MAX_DATAGRAM => last.push_str(&line),
            _ => datagrams.push(line),
        }
    }
    datagrams
}
