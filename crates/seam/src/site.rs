//! The web UI's files.

use async_trait::async_trait;
use bytes::Bytes;

#[async_trait]
pub trait Site: std::fmt::Debug + Send + Sync {
    /// By its path within the site. The empty one is the front page.
    async fn page(&self, name: &str) -> Option<Page>;
}

pub struct Page {
    pub content_type: &'static str,
    pub body: Bytes,
}
