//! The latest snapshot: a sealed file holding its place in the log, then the machine's bytes.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::codec;
use super::directory::Directory;
use super::sealed::{self, Image};
use crate::StartError;
use crate::error::At;
use crate::recovery::Forced;
use crate::types::{Snapshot, SnapshotMeta, StoredMembership};

const KIND: &str = "snapshot";

pub(crate) struct Snapshots {
    directory: Option<Arc<Directory>>,
    current: Mutex<Option<Snapshot>>,
    /// One built here and one sent by a leader may be saved at the same time.
    saving: Mutex<()>,
}

impl Snapshots {
    pub(super) fn in_memory(current: Option<Snapshot>) -> Self {
        Self { directory: None, current: Mutex::new(current), saving: Mutex::default() }
    }

    pub(super) fn on_disk(directory: Arc<Directory>) -> Result<Self, StartError> {
        let current = Image::open(&directory.snapshot())?.map(|image| {
            let meta = Self::unpack(&image)?.0;
            Ok(Snapshot { meta, snapshot: image })
        });
        let current = Mutex::new(current.transpose()?);
        Ok(Self { directory: Some(directory), current, saving: Mutex::default() })
    }

    pub fn current(&self) -> Option<Snapshot> {
        self.current.lock().clone()
    }

    /// Shows the stored snapshot with the forced membership, if it is from before the recovery.
    pub fn force(&self, forced: &Forced) {
        if let Some(Snapshot { meta, .. }) = &mut *self.current.lock()
            && let Some(since) = meta.last_membership.log_id().filter(|id| forced.covers(id))
        {
            meta.last_membership = StoredMembership::new(Some(since), forced.membership.clone());
        }
    }

    /// Verifies an image, and splits it into its place in the log and the machine's bytes.
    pub fn unpack(image: &Image) -> Result<(SnapshotMeta, impl Read), StartError> {
        let mut body = image.unseal(KIND)?;
        let meta = codec::read_snapshot_meta(&mut body);
        Ok((meta.map_err(|error| StartError::damaged(image.path(), error))?, body))
    }

    /// Returns the latest snapshot, which is this one unless a later one got there first.
    pub fn save(
        &self,
        meta: SnapshotMeta,
        state: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Snapshot, StartError> {
        let _saving = self.saving.lock();
        if let Some(later) = self.current().filter(|it| it.meta.last_log_id > meta.last_log_id) {
            return Ok(later);
        }
        let body = |to: &mut dyn Write| {
            codec::write_snapshot_meta(&meta, to)?;
            state(to)
        };
        let image = match &self.directory {
            Some(directory) => sealed::replace(&directory.snapshot(), KIND, body)?,
            None => {
                let bytes = sealed::write(Vec::new(), KIND, body).at(Path::new(KIND))?;
                Image::Memory(bytes.into_boxed_slice().into())
            }
        };
        let saved = Snapshot { meta, snapshot: image };
        *self.current.lock() = Some(saved.clone());
        Ok(saved)
    }
}
