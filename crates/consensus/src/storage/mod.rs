//! The log and its snapshot, in memory or in a directory:
//!
//! ```text
//! lock                 held while a server runs
//! manifest             the format, this server's Raft identity, the newest log chunk
//! snapshot             the latest one, once there is one
//! log/r-<offset>.wal   log chunks, each named after where it starts in the whole log
//! ```

mod codec;
mod directory;
mod disk;
mod inspect;
mod log;
mod memory;
mod sealed;
mod snapshots;
#[cfg(test)]
mod suite;

use std::path::Path;
use std::sync::Arc;

use self::directory::Directory;
pub(crate) use self::directory::Released;
use self::disk::DiskLog;
pub(crate) use self::log::Log;
use self::memory::MemoryLog;
pub(crate) use self::sealed::Image;
pub(crate) use self::snapshots::Snapshots;
use crate::error::Fault;
use crate::types::RaftId;
use crate::{StartError, Storage};

pub(crate) struct Stores {
    pub id: RaftId,
    pub log: Log,
    pub snapshots: Arc<Snapshots>,
    pub released: Released,
}

impl Stores {
    /// This blocks.
    pub fn open(storage: &Storage, fault: &Fault) -> Result<Self, StartError> {
        match storage {
            Storage::Memory => Ok(Self {
                id: rand::random(),
                log: Log::new(MemoryLog::default()),
                snapshots: Arc::new(Snapshots::in_memory()),
                released: Released::default(),
            }),
            Storage::Disk(path) => Self::on_disk(path, fault),
        }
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
            released: directory.released(),
            log: Log::new(DiskLog::open(directory, fault.clone())?),
            snapshots: Arc::new(snapshots),
        })
    }
}
