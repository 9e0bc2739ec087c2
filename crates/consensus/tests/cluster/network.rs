//! Streams between servers, with the faults that TCP shows: delay, silence and resets.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;
use tribune_consensus::{Consensus, Peer, Stream, Transport};

const BUFFER_BYTES: usize = 64 << 10;

/// Servers are known by their place in the cluster.
pub struct Conditions {
    pub listening: BTreeMap<usize, Consensus>,
    /// Bytes from the first to the second wait until the pair is taken out.
    pub blocked: BTreeSet<(usize, usize)>,
    /// The most that a buffer of bytes is held up.
    pub latency: Duration,
    /// The time that a full buffer takes on top of that.
    pub buffer_time: Duration,
    /// The chance that a buffer is held up for a retransmission. A tenth as many end the stream.
    pub loss: f64,
    pub streams_opened: u64,
    /// Streams opened before this count are silent for ever.
    pub black_holed_below: u64,
    pub buffers_carried: u64,
    rng: StdRng,
}

#[derive(Clone)]
pub struct Network(pub Arc<Mutex<Conditions>>);

impl Network {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Conditions {
            listening: BTreeMap::new(),
            blocked: BTreeSet::new(),
            latency: Duration::from_millis(2),
            buffer_time: Duration::ZERO,
            loss: 0.0,
            streams_opened: 0,
            black_holed_below: 0,
            buffers_carried: 0,
            rng: StdRng::seed_from_u64(seed),
        })))
    }

    pub fn transport(&self, from: usize) -> Arc<dyn Transport> {
        Arc::new(Endpoint { network: self.clone(), from })
    }

    pub fn block(&self, from: usize, to: usize) {
        self.0.lock().blocked.insert((from, to));
    }

    pub fn isolate(&self, server: usize) {
        self.0.lock().blocked.extend((0..10).flat_map(|other| [(server, other), (other, server)]));
    }

    pub fn heal(&self) {
        self.0.lock().blocked.clear();
    }

    async fn carry(
        &self,
        stream: u64,
        way: (usize, usize),
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> Option<()> {
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            let len = from.read(&mut buffer).await.ok()?;
            let delay = self.0.lock().delay(len)?;
            if !delay.is_zero() {
                sleep(delay).await;
            }
            while self.0.lock().blocked.contains(&way) {
                sleep(Duration::from_millis(50)).await;
            }
            if stream < self.0.lock().black_holed_below {
                std::future::pending::<()>().await;
            }
            (len > 0).then_some(())?;
            to.write_all(&buffer[..len]).await.ok()?;
        }
    }
}

impl Conditions {
    /// `None` for a reset.
    fn delay(&mut self, len: usize) -> Option<Duration> {
        self.buffers_carried += 1;
        let lost = self.rng.random_bool(self.loss);
        let retransmission = Duration::from_millis(if lost { 200 } else { 0 });
        let sending = self.buffer_time.mul_f64(len as f64 / BUFFER_BYTES as f64);
        let delay = self.latency.mul_f64(self.rng.random()) + sending + retransmission;
        (!lost || self.rng.random_bool(0.9)).then_some(delay)
    }
}

struct Endpoint {
    network: Network,
    from: usize,
}

#[async_trait]
impl Transport for Endpoint {
    async fn connect(&self, peer: &Peer) -> io::Result<Box<dyn Stream>> {
        let (from, to) = (self.from, peer.id.strip_prefix("node-").unwrap().parse().unwrap());
        let mut conditions = self.network.0.lock();
        let server = conditions.listening.get(&to).ok_or(io::ErrorKind::ConnectionRefused)?.clone();
        let stream = conditions.streams_opened;
        conditions.streams_opened += 1;

        let (caller, near) = tokio::io::duplex(BUFFER_BYTES);
        let (far, callee) = tokio::io::duplex(BUFFER_BYTES);
        let (near, far) = (tokio::io::split(near), tokio::io::split(far));
        let network = self.network.clone();
        tokio::spawn(async move { server.serve(Box::new(callee)).await });
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = network.carry(stream, (to, from), far.0, near.1) => {}
                _ = network.carry(stream, (from, to), near.0, far.1) => {}
            }
        });
        Ok(Box::new(caller))
    }
}
