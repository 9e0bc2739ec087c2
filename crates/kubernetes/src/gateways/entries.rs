//! Keeps the controller's config entries as they are planned, and leaves all others alone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures_util::future::{select_all, try_join_all};
use tribune_client::{Client, Error, Since};
use tribune_model::{ConfigEntry, EntryKind, Meta, ServiceName};

use crate::resources::Owner;

const KINDS: [EntryKind; 4] = [
    EntryKind::FileSystemCertificate,
    EntryKind::ApiGateway,
    EntryKind::HttpRoute,
    EntryKind::TcpRoute,
];

pub struct Entries<'a> {
    client: &'a Client,
    /// Of those that are the controller's.
    meta: Meta,
    found: BTreeMap<(EntryKind, ServiceName), ConfigEntry>,
    read_at: Vec<Since>,
    kept: BTreeSet<(EntryKind, ServiceName)>,
}

impl<'a> Entries<'a> {
    pub async fn read(client: &'a Client, owner: Owner<'_>) -> Result<Self> {
        let now = Since::default();
        let lists = try_join_all(KINDS.map(|kind| client.follow_entries(kind, &now))).await?;
        let read_at = lists.iter().map(|list| list.since()).collect();
        let found = lists
            .into_iter()
            .flat_map(|list| list.value)
            .map(|entry| (entry.key(), entry))
            .collect();
        Ok(Self { client, meta: owner.meta(), found, read_at, kept: BTreeSet::new() })
    }

    /// The inner error is for the object that wanted it.
    pub async fn keep(&mut self, wanted: &ConfigEntry) -> Result<Result<(), String>> {
        let index = match self.found.get(&wanted.key()) {
            Some(found) if !self.is_own(found) => {
                return Ok(Err(format!(
                    "the entry {wanted} is managed elsewhere: delete that, or rename this"
                )));
            }
            found
                if !self.kept.insert(wanted.key())
                    || found.is_some_and(|it| it.body == wanted.body) =>
            {
                return Ok(Ok(()));
            }
            found => found.map_or(0, |it| it.modify_index),
        };
        let entry = ConfigEntry { meta: self.meta.clone(), ..wanted.clone() };
        match self.client.set_entry_at(&entry, index).await {
            Err(error @ Error::Status { .. }) if !error.is_leaderless() => {
                Ok(Err(error.to_string()))
            }
            other => Ok(Ok(other?)),
        }
    }

    /// The names of the API gateways that something else manages.
    pub fn foreign_gateways(&self) -> BTreeSet<ServiceName> {
        let foreign = self
            .found
            .iter()
            .filter(|((kind, _), it)| *kind == EntryKind::ApiGateway && !self.is_own(it));
        foreign.map(|((_, name), _)| name.clone()).collect()
    }

    pub async fn remove_others(&self) -> Result<()> {
        let others = self
            .found
            .iter()
            .filter(|(key, entry)| self.is_own(entry) && !self.kept.contains(*key));
        for ((kind, name), entry) in others {
            self.client.delete_entry_at(*kind, name, entry.modify_index).await?;
        }
        Ok(())
    }

    /// Resolves once any of them differs from what was read.
    pub async fn changed(&self) -> Result<()> {
        let watches = KINDS
            .iter()
            .zip(&self.read_at)
            .map(|(kind, since)| Box::pin(self.client.follow_entries(*kind, since)));
        Ok(select_all(watches).await.0.map(drop)?)
    }

    fn is_own(&self, entry: &ConfigEntry) -> bool {
        self.meta.iter().all(|(key, value)| entry.meta.get(key) == Some(value))
    }
}
