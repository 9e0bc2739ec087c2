//! The directory on disk: its lock, its manifest and the names within it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::sealed::{self, Image};
use crate::cluster::Charter;
use crate::error::At;
use crate::{RaftId, StartError};

const LOCK: &str = "lock";
const MANIFEST: &str = "manifest";
const SNAPSHOT: &str = "snapshot";
const INCOMING: &str = "incoming";
const LOG: &str = "log";
/// What Consul keeps in its `raft` directory.
const CONSUL_FILES: [&str; 3] = ["raft.db", "wal", "peers.info"];

#[derive(Clone, Serialize, Deserialize)]
struct Manifest {
    raft_id: RaftId,
    charter: Charter,
    /// Without this, a log that has lost its last chunk would look whole.
    newest_chunk: Option<u64>,
}

impl Manifest {
    fn load(path: &Path) -> Result<Option<Self>, StartError> {
        let Some(image) = Image::open(path)? else { return Ok(None) };
        let manifest = rmp_serde::from_read(image.unseal(MANIFEST)?);
        manifest.map(Some).map_err(|error| StartError::damaged(path, error))
    }

    fn save(&self, path: &Path) -> Result<(), StartError> {
        let body = rmp_serde::to_vec_named(self).map_err(io::Error::other).at(path)?;
        sealed::replace(path, MANIFEST, |to| to.write_all(&body)).map(drop)
    }
}

pub(crate) struct Directory {
    path: PathBuf,
    manifest: Mutex<Manifest>,
    _lock: Lock,
    /// Declared after the lock, so that it is dropped after it.
    held: watch::Sender<()>,
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let path = std::path::absolute(path).at(path)?;
        if let Some(file) =
            CONSUL_FILES.iter().map(|name| path.join(name)).find(|file| file.exists())
        {
            return Err(StartError::Consul(file));
        }
        create_durably(&path).at(&path)?;
        let lock = Lock::take(&path)?;

        let manifest_path = path.join(MANIFEST);
        let manifest = match Manifest::load(&manifest_path)? {
            Some(manifest) => manifest,
            None if path.join(LOG).exists() || path.join(SNAPSHOT).exists() => {
                return Err(StartError::missing(&manifest_path, "there is data beside it"));
            }
            None => {
                let manifest = Manifest {
                    raft_id: rand::random(),
                    charter: Charter::default(),
                    newest_chunk: None,
                };
                manifest.save(&manifest_path)?;
                manifest
            }
        };
        Ok(Self { path, manifest: Mutex::new(manifest), _lock: lock, held: watch::Sender::new(()) })
    }

    pub fn log(&self) -> PathBuf {
        self.path.join(LOG)
    }

    pub fn snapshot(&self) -> PathBuf {
        self.path.join(SNAPSHOT)
    }

    pub fn raft_id(&self) -> RaftId {
        self.manifest.lock().raft_id
    }

    pub fn charter(&self) -> Charter {
        self.manifest.lock().charter.clone()
    }

    pub fn record_charter(&self, charter: Charter) -> Result<(), StartError> {
        let mut manifest = self.manifest.lock();
        let updated = Manifest { charter, ..*manifest };
        updated.save(&self.path.join(MANIFEST))?;
        *manifest = updated;
        Ok(())
    }

    /// A file for a snapshot on its way in. It loses its name at once, so it vanishes when dropped.
    pub fn spool(&self) -> Result<Image, StartError> {
        let path = sealed::draft_of(&self.path.join(INCOMING));
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).truncate(true).open(&path);
        let image = file.and_then(|file| Image::of(file, &path)).at(&path)?;
        fs::remove_file(&path).at(&path)?;
        Ok(image)
    }

    pub fn newest_chunk(&self) -> Option<u64> {
        self.manifest.lock().newest_chunk
    }

    /// To be called once the chunk's first record is durable, and before any in it is acknowledged.
    pub fn record_newest_chunk(&self, offset: u64) -> Result<(), StartError> {
        let mut manifest = self.manifest.lock();
        if manifest.newest_chunk < Some(offset) {
            let updated = Manifest { newest_chunk: Some(offset), ..manifest.clone() };
            updated.save(&self.path.join(MANIFEST))?;
            *manifest = updated;
        }
        Ok(())
    }

    /// Removes the files that a crash left half written.
    pub fn remove_leftovers(&self) -> Result<(), StartError> {
        let drafts =
            [MANIFEST, SNAPSHOT, INCOMING].map(|name| sealed::draft_of(&self.path.join(name)));
        drafts
            .iter()
            .filter(|draft| draft.exists())
            .try_for_each(|draft| fs::remove_file(draft).at(draft))
    }

    pub fn released(&self) -> Released {
        Released(Some(self.held.subscribe()))
    }
}

/// Creates a directory and any missing parents, private to this user: the log holds secrets.
pub(super) fn create_durably(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|path| !path.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    missing.into_iter().try_for_each(sealed::sync_parent)
}

/// Tells when the last user of the directory, a snapshot being written perhaps, has let go of it.
#[derive(Default)]
pub(crate) struct Released(Option<watch::Receiver<()>>);

impl Released {
    pub async fn wait(self) {
        if let Some(mut held) = self.0 {
            let _ = held.changed().await;
        }
    }
}

struct Lock(File);

impl Lock {
    fn take(directory: &Path) -> Result<Self, StartError> {
        let path = directory.join(LOCK);
        let file = File::options().append(true).create(true).open(&path).at(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(StartError::InUse(directory.to_owned())),
            Err(TryLockError::Error(error)) => Err(StartError::io(&path, error)),
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough: a child process shares the lock between its fork and its exec.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
