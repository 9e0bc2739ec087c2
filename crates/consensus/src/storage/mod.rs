//! The log and its snapshot, in memory or in a directory:
//!
//! ```text
//! lock                 held while a server runs
//! manifest             the format, this server's Raft identity and cluster, the newest log chunk
//! snapshot             the latest one, once there is one
//! log/r-<offset>.wal   log chunks, each named after where it starts in the whole log
//! ```

pub(crate) mod codec;
mod directory;
mod disk;
mod inspect;
mod log;
mod memory;
mod sealed;
mod simulated;
mod snapshots;
#[cfg(test)]
mod suite;

use std::path::Path;
use std::sync::{Arc, Weak};

use bytes::Bytes;

use self::directory::Directory;
pub(crate) use self::directory::Released;
use self::disk::DiskLog;
pub(crate) use self::log::{BATCH_BYTES, Log};
use self::memory::MemoryLog;
pub(crate) use self::sealed::Image;
pub use self::simulated::SimulatedDisk;
pub(crate) use self::snapshots::Snapshots;
use crate::cluster::Charter;
use crate::error::Fault;
use crate::{RaftId, StartError, Storage};

pub(crate) struct Stores {
    pub id: RaftId,
    pub charter: Charter,
    pub home: Home,
    pub log: Log,
    pub snapshots: Arc<Snapshots>,
    pub released: Released,
}

impl Stores {
    /// This blocks.
    pub fn open(storage: &Storage, fault: &Fault) -> Result<Self, StartError> {
        let stores = match storage {
            Storage::Memory => Self {
                id: rand::random(),
                charter: Charter::default(),
                home: Home::Memory,
                log: Log::new(MemoryLog::default()),
                snapshots: Arc::new(Snapshots::in_memory(None)),
                released: Released::default(),
            },
            Storage::Disk(path) => Self::on_disk(path, fault)?,
            Storage::Simulated(disk) => disk.open(),
        };
        if let Some(covered) = stores.snapshots.current().and_then(|it| it.meta.last_log_id) {
            stores.log.yield_to_snapshot(covered).map_err(StartError::failed)?;
        }
        Ok(stores)
    }

    fn on_disk(path: &Path, fault: &Fault) -> Result<Self, StartError> {
        let directory = Arc::new(Directory::open(path)?);
        let snapshots = Snapshots::on_disk(directory.clone())?;
        let findings = inspect::log(&directory.log(), directory.newest_chunk())?;
        let covered = snapshots.current().map(|snapshot| snapshot.meta.last_log_id);
        if let Some(purged) = findings.purged {
            let gone = format!("the log no longer holds the entries up to {}", purged.index);
            match covered {
                None => return Err(StartError::missing(&directory.snapshot(), gone)),
                Some(covered) if covered < Some(purged) => {
                    let problem = format!("it is older than the log expects, and {gone}");
                    return Err(StartError::damaged(&directory.snapshot(), problem));
                }
                Some(_) => {}
            }
        }

        // Everything is accounted for, so from here on files may change.
        directory.remove_leftovers()?;
        findings.cut_torn_tail()?;
        Ok(Self {
            id: directory.raft_id(),
            charter: directory.charter(),
            home: Home::Disk(Arc::downgrade(&directory)),
            released: directory.released(),
            log: Log::new(DiskLog::open(directory, fault.clone())?),
            snapshots: Arc::new(snapshots),
        })
    }
}

/// Where the things beside the log go. It does not keep the directory locked.
#[derive(Clone)]
pub(crate) enum Home {
    Memory,
    Disk(Weak<Directory>),
    Simulated(SimulatedDisk),
}

impl Home {
    /// This blocks.
    pub fn record(&self, charter: Charter) -> Result<(), StartError> {
        match self {
            Self::Memory => {}
            Self::Disk(directory) => still_open(directory)?.record_charter(charter)?,
            Self::Simulated(disk) => disk.record(charter),
        }
        Ok(())
    }

    /// An empty image to receive a snapshot into. This blocks.
    pub fn spool(&self) -> Result<Image, StartError> {
        match self {
            Self::Memory | Self::Simulated(_) => Ok(Image::Memory(Bytes::new())),
            Self::Disk(directory) => still_open(directory)?.spool(),
        }
    }
}

fn still_open(directory: &Weak<Directory>) -> Result<Arc<Directory>, StartError> {
    directory.upgrade().ok_or_else(|| StartError::failed("the server is shutting down"))
}
