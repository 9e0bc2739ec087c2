//! Which cluster this server belongs to. Servers of different clusters never exchange entries:
//! their logs would have the same terms and indexes, and different contents.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::error::blocking;
use crate::recovery::Forced;
use crate::storage::Home;
use crate::{RaftId, StartError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClusterId(pub u64);

impl ClusterId {
    /// Founders that agree on who they are agree on this, without a word between them.
    pub fn founded_by<'a>(founders: impl IntoIterator<Item = &'a RaftId>) -> Self {
        Self::digest(founders.into_iter().map(|id| id.to_be_bytes()))
    }

    pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let digest = parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        Self(digest.iter().take(8).fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }
}

/// What is stored about the cluster. It means nothing while the log is pristine, so that a crash
/// in the middle of a bootstrap leaves a server free to try again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Charter {
    pub cluster: ClusterId,
    pub forced: Option<Forced>,
}

pub(crate) struct Allegiance {
    cluster: OnceLock<ClusterId>,
    home: Home,
    joining: Arc<Mutex<()>>,
}

impl Allegiance {
    pub fn new(cluster: Option<ClusterId>, home: Home) -> Self {
        let cluster = cluster.map_or_else(OnceLock::new, OnceLock::from);
        Self { cluster, home, joining: Arc::default() }
    }

    pub fn cluster(&self) -> Option<ClusterId> {
        self.cluster.get().copied()
    }

    /// Durably joins `cluster` unless this server has one. Returns whether it is now in `cluster`.
    pub async fn join(&self, cluster: ClusterId) -> Result<bool, StartError> {
        let joining = self.joining.clone().lock_owned().await;
        if let Some(ours) = self.cluster() {
            return Ok(ours == cluster);
        }
        let home = self.home.clone();
        // The lock goes with the write, which carries on if the caller gives up.
        let record = move || home.record(Charter { cluster, forced: None }).map(|()| joining);
        let _joining = blocking(record).await?;
        Ok(*self.cluster.get_or_init(|| cluster) == cluster)
    }
}
