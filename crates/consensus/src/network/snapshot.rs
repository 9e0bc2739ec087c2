//! Streams a snapshot from one disk to another, a chunk at a time.

use std::io;
use std::time::Duration;

use super::frames::{Connection, malformed, within};
use super::remote::Remote;
use super::wire::{Ballot, Chunk, Installing, Lane, Offer};
use crate::error::blocking;
use crate::storage::{Home, Image, Snapshots};
use crate::types::{Raft, Snapshot, SnapshotMeta, Vote};

const CHUNK_BYTES: u64 = 256 << 10;
pub(super) const FRAME_BYTES: usize = 2 * CHUNK_BYTES as usize;
/// More than a connection buffers.
const TAIL_BYTES: u64 = 16 << 20;
/// Well inside the sender's patience at any `raft_multiplier`.
const WORKING_INTERVAL: Duration = Duration::from_millis(500);

/// Returns the follower's vote.
pub(super) async fn send(
    remote: &Remote,
    vote: Vote,
    Snapshot { meta, snapshot: image }: Snapshot,
    is_announced: &mut bool,
) -> io::Result<Vote> {
    let mut connection = remote.open(Lane::Snapshot).await?;
    let (server, index, bytes) = (remote.name(), meta.last_log_id.map(|id| id.index), image.len());
    let is_retry = std::mem::replace(is_announced, true);
    if !is_retry {
        tracing::info!(server, index, bytes, "sending a snapshot");
    }
    let offer = Offer::of(vote, &meta, bytes);
    let sent = transmit(&mut connection, &offer, &image, remote.local.timing.stall).await;
    match &sent {
        Ok(_) => tracing::info!(server, index, bytes, "sent a snapshot"),
        Err(error) if is_retry => tracing::debug!(server, "cannot send a snapshot: {error}"),
        Err(error) => {
            tracing::warn!(server, "cannot send a snapshot, and will keep trying: {error}")
        }
    }
    sent
}

async fn transmit(
    connection: &mut Connection,
    offer: &Offer,
    image: &Image,
    stall: Duration,
) -> io::Result<Vote> {
    within(stall, connection.writer.send(offer)).await?;
    for offset in (0..image.len()).step_by(CHUNK_BYTES as usize) {
        let image = image.clone();
        let chunk = blocking(move || image.chunk(offset, CHUNK_BYTES)).await;
        let chunk = Chunk::from(chunk.map_err(io::Error::other)?);
        within(stall, connection.writer.send(&chunk)).await?;
    }
    loop {
        if let Installing::Done(ballot) = within(stall, connection.reader.next()).await? {
            return ballot.into_vote();
        }
    }
}

pub(super) async fn receive(
    connection: &mut Connection,
    home: Home,
    bytes: u64,
    stall: Duration,
) -> io::Result<Image> {
    let mut image = blocking(move || home.spool()).await.map_err(io::Error::other)?;
    while image.len() < bytes {
        let chunk: Chunk = within(stall, connection.reader.next()).await?;
        if chunk.is_empty() || chunk.len() as u64 > bytes - image.len() {
            return Err(malformed("the snapshot is not of the size announced"));
        }
        image = blocking(move || image.extended(&chunk)).await.map_err(io::Error::other)?;
        // What the buffers on the way still hold can take longer to arrive than the sender waits.
        if bytes - image.len() < TAIL_BYTES {
            within(stall, connection.writer.send(&Installing::Working)).await?;
        }
    }
    Ok(image)
}

pub(super) async fn install(
    connection: &mut Connection,
    raft: &Raft,
    vote: Vote,
    meta: SnapshotMeta,
    image: Image,
    stall: Duration,
) -> io::Result<()> {
    let (index, bytes) = (meta.last_log_id.map(|id| id.index), image.len());
    let mut installed = std::pin::pin!(async {
        // A bad image would stop this server if it got as far as the machine.
        let verified = blocking(move || {
            let applied = Snapshots::unpack(&image)?.0.last_log_id;
            Ok((applied, image))
        });
        let (applied, image) = verified.await.map_err(io::Error::other)?;
        if applied != meta.last_log_id {
            return Err(malformed("the snapshot is not the one announced"));
        }
        let installed = raft.install_full_snapshot(vote, Snapshot { meta, snapshot: image }).await;
        Ok(installed.map_err(io::Error::other)?.vote)
    });
    let ours = loop {
        match tokio::time::timeout(WORKING_INTERVAL, &mut installed).await {
            Ok(ours) => break ours?,
            Err(_) => within(stall, connection.writer.send(&Installing::Working)).await?,
        }
    };
    if ours == vote {
        tracing::info!(index, bytes, "installed a snapshot from the leader");
    }
    within(stall, connection.writer.send(&Installing::Done(Ballot::of(ours)))).await
}
