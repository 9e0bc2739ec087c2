//! Putting an archive through the log, in batches that count for nothing until it has all passed.

use std::io::{self, Read};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tribune_model::{Error, Result};
use tribune_rpc::Upload;
use tribune_seam::{Archive, Caller};
use tribune_snapshot::{Losses, Meta, Target};
use tribune_store::{Change, RestoreStep};

use crate::{Server, new_id};

/// Other writes queue behind one batch at most.
const BATCH_BYTES: usize = 512 << 10;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

impl Server {
    pub(crate) async fn restore_here(&self, caller: &Caller, upload: &Upload<'_>) -> Result<()> {
        self.require_management(&caller.token)?;
        let Ok(_turn) = self.snapshots.restoring.try_lock() else {
            return Err(Error::Rejected("Another restore is under way: wait for it to end".into()));
        };
        let id = new_id();
        self.take_step(&id, RestoreStep::Begin).await?;
        let restored = upload.spend(|archive| async {
            let target = Target { datacenter: self.settings.datacenter.clone(), loss: upload.loss };
            let (meta, losses) = self.stage(&id, archive, target).await?;
            self.take_step(&id, RestoreStep::Finish).await?;
            if !losses.is_empty() {
                tracing::warn!(losses = ?losses.to_string(), "left records out of a restore");
            }
            tracing::info!(snapshot = ?meta.id, "restored a snapshot");
            Ok(())
        });
        restored.await
    }

    async fn stage(
        &self,
        id: &str,
        mut archive: Archive<'_>,
        target: Target,
    ) -> Result<(Meta, Losses)> {
        let ((chunks, arrived), (batches, mut unpacked)) = (mpsc::channel(1), mpsc::channel(1));
        // It stops once either channel is dropped.
        let unpacking =
            spawn_blocking(move || unpack(Inlet(arrived, Bytes::new()), &target, &batches));
        let feed = async move {
            while let Some(chunk) = archive.try_next().await?
                && chunks.send(chunk).await.is_ok()
            {}
            Ok(())
        };
        let load = async {
            while let Some(batch) = unpacked.recv().await {
                self.take_step(id, RestoreStep::Load(batch)).await?;
            }
            let meta = unpacking.await.unwrap_or_else(|panic| Err(panic.into()));
            meta.map_err(|error| Error::Rejected(format!("Nothing was restored: {error}")))
        };
        tokio::try_join!(feed, load).map(|((), meta)| meta)
    }

    async fn take_step(&self, id: &str, step: RestoreStep) -> Result<()> {
        self.commit(None, Change::Restore { id: id.into(), step }).await.map(drop)
    }
}

/// The leader's duty: frees what a restore staged before it failed, or lost its caller or leader.
pub(crate) async fn abort_abandoned(server: &Server) {
    loop {
        let staged = server.published.state.load().staged_restore().map(String::from);
        if let Some(id) = staged
            && server.snapshots.restoring.try_lock().is_ok()
            && let Err(error) = server.take_step(&id, RestoreStep::Abort).await
        {
            tracing::warn!(%error, "failed to discard an unfinished restore");
        }
        sleep(SWEEP_INTERVAL).await;
    }
}

fn unpack(
    archive: Inlet,
    target: &Target,
    batches: &mpsc::Sender<Bytes>,
) -> io::Result<(Meta, Losses)> {
    let send = |batch: Vec<u8>| batches.blocking_send(batch.into()).map_err(io::Error::other);
    let mut batch = Vec::new();
    let read = tribune_snapshot::read(archive, target, |record| {
        if batch.len() + record.len() > BATCH_BYTES {
            send(std::mem::take(&mut batch))?;
        }
        batch.extend_from_slice(record);
        Ok(())
    })?;
    send(batch).map(|()| read)
}

/// The chunks to come, and what is left of the last.
struct Inlet(mpsc::Receiver<Bytes>, Bytes);

impl Read for Inlet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(chunks, chunk) = self;
        while chunk.is_empty()
            && let Some(next) = chunks.blocking_recv()
        {
            *chunk = next;
        }
        chunk.reader().read(buffer)
    }
}
