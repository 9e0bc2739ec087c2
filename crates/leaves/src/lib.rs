//! Certificates from the mesh's authority, kept current for as long as somebody asks for them.
//!
//! There is no background task: whoever waits for the next certificate renews it when it is due.

mod holding;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use quick_cache::sync::Cache;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use tribune_model::{Error, Index, Leaf, Result, Subject};
use tribune_seam::{Cluster, Leaves, Token};

pub use holding::{Certified, Holding};

/// One that is pushed out is signed anew when it is next asked for.
const CAPACITY: usize = 16_384;

/// By token too, so that each token's right to a certificate has been checked by a server.
type Key = (Token, Subject);

pub struct LeafCache {
    cluster: Arc<dyn Cluster>,
    holdings: Cache<Key, Arc<Mutex<Holding>>>,
}

impl LeafCache {
    pub fn new(cluster: Arc<dyn Cluster>) -> Self {
        let options = quick_cache::OptionsBuilder::new()
            .estimated_items_capacity(16)
            .weight_capacity(CAPACITY as u64)
            .shards(1)
            .build()
            .expect("the options are constants");
        let (weigher, hasher, lifecycle) =
            (quick_cache::UnitWeighter, Default::default(), Default::default());
        Self { cluster, holdings: Cache::with_options(options, weigher, hasher, lifecycle) }
    }
}

#[async_trait]
impl Leaves for LeafCache {
    async fn leaf(
        &self,
        token: &Token,
        subject: &Subject,
        seen: Index,
        wait: Duration,
    ) -> Result<Arc<Leaf>> {
        let (key, deadline) = ((token.clone(), subject.clone()), Instant::now() + wait);
        let new = async {
            Ok::<_, Error>(Arc::new(Mutex::new(Holding::new(subject.clone(), Vec::new()))))
        };
        let holding = self.holdings.get_or_insert_async(&key, new).await?;
        loop {
            let current = holding.lock().await.current(&*self.cluster, token).await;
            // Refusals must not push out the certificates of others.
            let current = current.inspect_err(|_| drop(self.holdings.remove(&key)))?;
            if current.leaf.modify_index != seen
                || timeout_at(deadline, current.outdated(&*self.cluster)).await.is_err()
            {
                return Ok(current.leaf);
            }
        }
    }
}
