//! Runs the feeds that one proxy needs, and merges what they bring.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, AbortHandle, SelectAll};
use tribune_model::Principal;

use crate::feeds::{Event, Events, Source};
use crate::inputs::Feed;

/// It spawns nothing, so dropping it ends every watch.
pub struct Follower {
    source: Arc<Source>,
    events: SelectAll<Events>,
    running: HashMap<Feed, AbortHandle>,
}

impl Follower {
    /// Starts with the token's rights and the registration, which says what else is needed.
    pub fn new(source: Arc<Source>, principal: Option<Arc<Principal>>) -> Self {
        let lasting = [source.clone().rights(principal), source.clone().registration()];
        Self { source, events: stream::select_all(lasting), running: HashMap::new() }
    }

    /// Starts those of `wanted` that are not running, and stops all others.
    pub fn keep(&mut self, wanted: &HashSet<Feed>) {
        self.running.extract_if(|feed, _| !wanted.contains(feed)).for_each(|(_, it)| it.abort());
        for feed in wanted {
            self.running.entry(feed.clone()).or_insert_with(|| {
                let (events, handle) = stream::abortable(self.source.clone().feed(feed.clone()));
                self.events.push(events.boxed());
                handle
            });
        }
    }

    /// Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Event {
        match self.events.next().await {
            Some(event) => event,
            None => std::future::pending().await,
        }
    }
}
