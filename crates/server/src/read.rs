//! Reads and watches, answered from this server's own copy of the store.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tribune_model::{Error, Index, MeshQuery, Query, Result};
use tribune_seam::{Cached, Caller, Freshness, Reply};
use tribune_store::{Topic, query_needs};

use crate::acl::Identity;
use crate::cache::Entry;
use crate::{Server, consensus_error};

/// For an index that a restored state has never reached. It is from the history that was lost,
/// unless this server is a moment behind.
const LOST_INDEX_WAIT: Duration = Duration::from_millis(250);

/// A query's answer as one caller may see it.
struct View {
    entry: Arc<Cached<Entry>>,
    /// The entry's, or when the caller's permissions last changed if that can change the answer.
    index: Index,
    reused: bool,
    identity: Option<Identity>,
}

impl View {
    /// Whether a client that was last given the index `seen` has missed something.
    fn is_news_after(&self, seen: Index) -> bool {
        let Entry { restored_at, same_at, .. } = &**self.entry;
        // A restore can take a key's index back.
        let has_moved = self.index > seen || (self.index < seen && seen < *restored_at);
        let had_these_rights = self.identity.as_ref().is_none_or(|it| it.grants.index <= seen);
        has_moved && !(had_these_rights && same_at.contains(&seen))
    }

    fn topics(&self) -> impl Iterator<Item = &Topic> {
        self.entry.topics.iter().chain(self.identity.iter().flat_map(|it| &it.grants.topics))
    }
}

impl Server {
    pub(crate) fn read_now(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        let View { entry, index, reused, identity } = self.view(caller, query)?;
        Ok(Reply {
            index,
            shared: entry.shared.clone(),
            reused,
            filtered: entry.filtered && identity.is_some_and(|it| !it.principal.is_anonymous()),
            known_leader: self.knows_leader(),
            last_contact: self.last_contact(),
        })
    }

    pub(crate) async fn read_here(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.confirm_freshness(caller).await?;
        self.read_now(caller, query)
    }

    pub(crate) async fn watch_here(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        deadline: Instant,
    ) -> Result<Reply> {
        let known = self.view(caller, query)?;
        let is_lost = known.entry.restored_at > 0 && seen > self.published.state.load().index();
        let deadline =
            if is_lost { deadline.min(Instant::now() + LOST_INDEX_WAIT) } else { deadline };
        if !known.is_news_after(seen)
            && let Ok(changed) =
                timeout_at(deadline, self.next_answer(caller, query, seen, known)).await
        {
            changed?;
        }
        self.read_here(caller, query).await
    }

    pub(crate) async fn confirm_freshness(&self, caller: &Caller) -> Result<()> {
        match caller.freshness {
            // Boxed, because a watch keeps its future for minutes.
            Freshness::Consistent => {
                Box::pin(self.consensus.barrier()).await.map_err(consensus_error)
            }
            Freshness::Stale { .. } | Freshness::Leader => Ok(()),
        }
    }

    /// How long this server's copy may have been falling behind.
    pub(crate) fn last_contact(&self) -> Duration {
        self.consensus.last_contact().unwrap_or_else(|| self.started.elapsed())
    }

    /// Every read and every wake-up comes through here, and so resolves its token afresh.
    fn view(&self, caller: &Caller, query: &Query) -> Result<View> {
        let state = self.published.state.load();
        let identity = self.identify(&state, &caller.token)?;
        match identity.as_ref().zip(self.settings.acl.as_ref()) {
            Some((identity, acl)) => identity.require(&query_needs(query, acl.key_list_policy))?,
            None if matches!(query, Query::Acl(_)) => return Err(Error::AclDisabled),
            None => {}
        }
        if matches!(query, Query::CaRoots | Query::Mesh(MeshQuery::CaConfig)) {
            self.authority(&state)?;
        }
        let (entry, reused) = self.cache.answer(&state, self.viewer(identity.as_ref()), query)?;
        // A key is seen whole or not at all, and clients take its index for its `ModifyIndex`.
        let rights = identity.as_ref().filter(|_| !matches!(query, Query::Key(_)));
        let index = entry.index.max(rights.map_or(0, |it| it.grants.index));
        Ok(View { entry, index, reused, identity })
    }

    /// Resolves once the answer is newer than `seen`, and differs from the `known` one, or
    /// once a snapshot has been restored.
    async fn next_answer(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        mut known: View,
    ) -> Result<()> {
        let subscribe =
            |view: &View| self.published.watchers.subscribe(view.topics().cloned().collect());
        let mut subscription = subscribe(&known);
        loop {
            // Looking after subscribing leaves no moment at which a change is missed.
            let latest = self.view(caller, query)?;
            let has_changed = latest.index > seen && !latest.entry.has_answer_of(&known.entry);
            if has_changed || latest.entry.restored_at != known.entry.restored_at {
                return Ok(());
            }
            known = latest;
            if known.topics().eq(&subscription.topics) {
                subscription.changed().await;
            } else {
                subscription = subscribe(&known);
            }
        }
    }
}
