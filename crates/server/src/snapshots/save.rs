//! Streaming this server's copy of the state.

use std::io::{self, Write};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tribune_consensus::Member;
use tribune_model::{Error, Result};
use tribune_rpc::STALL_TIMEOUT;
use tribune_seam::{Archive, Caller, Freshness, Provenance};
use tribune_snapshot::Occasion;

use super::CONCURRENT_SAVES;
use crate::{Server, consensus_error, since_epoch};

const CHUNKS_AHEAD: usize = 4;

impl Server {
    pub(crate) async fn save_here(
        &self,
        caller: &Caller,
    ) -> Result<(Provenance, Archive<'static>)> {
        self.require_management(&caller.token)?;
        let turn = self.snapshots.saving.clone().acquire_owned();
        let Ok(Ok(turn)) = timeout(self.settings.hold_timeout, turn).await else {
            return Err(Error::Failed(format!(
                "This server is already saving {CONCURRENT_SAVES} snapshots: try again later"
            )));
        };
        // A backup is worth a round trip, to be sure that it lacks no acknowledged write.
        if !matches!(caller.freshness, Freshness::Stale { .. }) {
            self.consensus.barrier().await.map_err(consensus_error)?;
        }
        let (state, occasion) = (self.published.state.load_full(), self.occasion());
        let provenance = Provenance {
            index: state.index(),
            known_leader: self.knows_leader(),
            last_contact: self.last_contact(),
        };
        let (chunks, mut packed) = mpsc::channel(CHUNKS_AHEAD);
        // It stops at its next write once the archive is dropped.
        let packing = spawn_blocking(move || {
            let _turn = turn;
            tribune_snapshot::write(&state, occasion, Outlet(Some(chunks)))
        });
        let failure = stream::once(packing).filter_map(|ended| async {
            let error = ended.unwrap_or_else(|panic| Err(panic.into())).err()?;
            tracing::warn!(%error, "failed to save a snapshot");
            Some(Err(Error::Failed(format!("Failed to save the snapshot: {error}"))))
        });
        let chunks = stream::poll_fn(move |context| packed.poll_recv(context));
        Ok((provenance, chunks.map(Ok).chain(failure).boxed()))
    }

    pub(super) fn occasion(&self) -> Occasion {
        let status = self.consensus.status();
        let server = |Member { peer, voter, .. }| tribune_snapshot::Server {
            suffrage: u8::from(!voter),
            id: peer.id,
            address: peer.address,
        };
        Occasion {
            unix_ms: u64::try_from(since_epoch().as_millis()).unwrap_or(u64::MAX),
            term: status.term,
            servers: status.members.into_iter().map(server).collect(),
            configuration_index: status.membership_index,
        }
    }
}

/// `None` after a failure, since writers that are dropped try again to flush.
struct Outlet(Option<mpsc::Sender<Bytes>>);

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_taken = |chunks: &mpsc::Sender<Bytes>| {
            let sent = chunks.send_timeout(Bytes::copy_from_slice(bytes), STALL_TIMEOUT);
            Handle::current().block_on(sent).is_ok()
        };
        self.0 = self.0.take().filter(is_taken);
        self.0.as_ref().map(|_| bytes.len()).ok_or_else(|| io::Error::other("its reader stopped"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
