//! The `provider=…` entries that `retry_join` can have.

use std::sync::Arc;

use async_trait::async_trait;
use tribune_gossip::Discover;
use tribune_model::PodSearch;

pub fn all() -> Vec<Arc<dyn Discover>> {
    vec![Arc::new(Pods)]
}

struct Pods;

#[async_trait]
impl Discover for Pods {
    fn provider(&self) -> &str {
        PodSearch::PROVIDER
    }

    async fn discover(&self, entry: &str) -> Result<Vec<String>, String> {
        tribune_kubernetes::discover::hosts(&entry.parse()?)
            .await
            .map_err(|error| format!("{error:#}"))
    }
}
