//! A disk for simulations: it outlives its server, takes virtual time to flush, and loses what was
//! not flushed when the power is cut.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use openraft::storage::IOFlushed;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::log::{Change, Entries, Marks, Store};
use super::memory::MemoryLog;
use super::{Home, Log, Released, Snapshots, Stores};
use crate::RaftId;
use crate::cluster::Charter;
use crate::types::Types;

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Platter>>);

struct Platter {
    id: RaftId,
    charter: Charter,
    log: MemoryLog,
    snapshots: Arc<Snapshots>,
    flush_time: Duration,
    /// Writes from before the last power cut never land.
    power_cuts: u64,
}

impl SimulatedDisk {
    pub fn new(id: RaftId) -> Self {
        Self(Arc::new(Mutex::new(Platter {
            id,
            charter: Charter::default(),
            log: MemoryLog::default(),
            snapshots: Arc::new(Snapshots::in_memory(None)),
            flush_time: Duration::ZERO,
            power_cuts: 0,
        })))
    }

    pub fn set_flush_time(&self, time: Duration) {
        self.0.lock().flush_time = time;
    }

    /// The server that has the disk open changes it no more, and should be shut down.
    pub fn cut_power(&self) {
        let mut platter = self.0.lock();
        platter.power_cuts += 1;
        platter.snapshots = Arc::new(Snapshots::in_memory(platter.snapshots.current()));
    }

    pub(super) fn record(&self, charter: Charter) {
        self.0.lock().charter = charter;
    }

    pub(super) fn open(&self) -> Stores {
        self.cut_power();
        let platter = self.0.lock();
        let (flushes, queue) = mpsc::unbounded_channel();
        tokio::spawn(self.clone().write_out(queue, platter.power_cuts));
        Stores {
            id: platter.id,
            charter: platter.charter.clone(),
            home: Home::Simulated(self.clone()),
            log: Log::new(Cached { log: platter.log.clone(), unflushed: Vec::new(), flushes }),
            snapshots: platter.snapshots.clone(),
            released: Released::default(),
        }
    }

    /// Ends when the log is dropped. Raft's own limits on what is in flight bound the queue.
    async fn write_out(self, mut queue: mpsc::UnboundedReceiver<Flush>, power_cuts: u64) {
        let mut group = Vec::new();
        while queue.recv_many(&mut group, usize::MAX).await > 0 {
            let flush_time = self.0.lock().flush_time;
            tokio::time::sleep(flush_time).await;
            let mut platter = self.0.lock();
            for (changes, done) in group.drain(..) {
                done.io_completed(if platter.power_cuts == power_cuts {
                    changes.into_iter().try_for_each(|change| platter.log.write(change))
                } else {
                    Err(io::Error::other("the power was cut"))
                });
            }
        }
    }
}

impl fmt::Debug for SimulatedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SimulatedDisk").field(&self.0.lock().id).finish()
    }
}

type Flush = (Vec<Change>, IOFlushed<Types>);

struct Cached {
    log: MemoryLog,
    unflushed: Vec<Change>,
    flushes: mpsc::UnboundedSender<Flush>,
}

impl Store for Cached {
    fn marks(&self) -> Marks {
        self.log.marks()
    }

    fn read(&self, indexes: Range<u64>) -> Entries<'_> {
        self.log.read(indexes)
    }

    fn write(&mut self, change: Change) -> io::Result<()> {
        self.unflushed.push(change.clone());
        self.log.write(change)
    }

    fn flush(&mut self, done: IOFlushed<Types>) -> io::Result<()> {
        let sent = self.flushes.send((std::mem::take(&mut self.unflushed), done));
        sent.map_err(|_| io::Error::other("the simulation has ended"))
    }

    /// Blocking would stop the virtual clock, so even a clean shutdown is a power cut.
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
