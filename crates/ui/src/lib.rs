//! The web UI's files. The page is plain JavaScript, and knows the agent only by its HTTP API.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use rust_embed::Embed;
use tribune_seam::{Page, Site};

#[derive(Embed)]
#[folder = "assets"]
struct Assets;

#[derive(Debug)]
pub enum Ui {
    BuiltIn,
    /// `ui_config.dir`.
    Directory(PathBuf),
}

#[async_trait]
impl Site for Ui {
    async fn page(&self, name: &str) -> Option<Page> {
        let name = if name.is_empty() { "index.html" } else { name };
        if !Path::new(name).components().all(|it| matches!(it, Component::Normal(_))) {
            return None;
        }
        let body = match self {
            Self::BuiltIn => match Assets::get(name)?.data {
                Cow::Borrowed(bytes) => Bytes::from_static(bytes),
                Cow::Owned(bytes) => bytes.into(),
            },
            Self::Directory(directory) => tokio::fs::read(directory.join(name)).await.ok()?.into(),
        };
        let content_type = mime_guess::from_path(name).first_raw();
        Some(Page { content_type: content_type.unwrap_or("application/octet-stream"), body })
    }
}
