//! Saving and restoring the whole state, as a stream of any length.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};
use tribune_model::{Index, Loss, Result};

use crate::Caller;

/// An archive in pieces. One that is cut short ends with an error, and never just ends.
pub type Archive<'a> = BoxStream<'a, Result<Bytes>>;

#[async_trait]
pub trait Snapshots: Send + Sync {
    async fn save(&self, caller: &Caller) -> Result<(Provenance, Archive<'static>)>;

    /// Replaces the whole state, or none of it. A refusal may leave the archive unread.
    async fn restore(&self, caller: &Caller, archive: Archive<'_>, loss: Loss) -> Result<()>;
}

/// How recent a snapshot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub index: Index,
    pub known_leader: bool,
    pub last_contact: Duration,
}
