//! What each pod should have in the catalog, what is there, and the writes between the two.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::{Entry, Id};
use crate::mirror::Key;
use crate::notices::Notice;

#[derive(Default)]
pub struct Ledger {
    wanted: BTreeMap<Key, Vec<Entry>>,
    /// The pods that want each ID, in the order in which they came to. The first has it.
    claims: BTreeMap<Id, Vec<Key>>,
    listed: BTreeMap<Id, Entry>,
    /// The IDs in which the two may differ.
    doubtful: BTreeSet<Id>,
    /// Those whose write would take a healthy instance away.
    withdrawals: BTreeSet<Id>,
    refused: BTreeMap<Id, String>,
    /// The services of which a healthy instance was refused, and has yet to be tried again.
    awaited: BTreeSet<String>,
    /// Those that may have lost their last entry.
    nodes: BTreeSet<String>,
}

impl Ledger {
    pub fn want(&mut self, pod: &Key, entries: Vec<Entry>) {
        let new = Vec::from_iter(entries.iter().map(Entry::id));
        for id in
            self.wanted.remove(pod).iter().flatten().map(Entry::id).filter(|id| !new.contains(id))
        {
            let mut claims = self.claims.remove(&id).unwrap_or_default();
            claims.retain(|it| it != pod);
            self.claims.extend((!claims.is_empty()).then(|| (id.clone(), claims)));
            self.doubtful.insert(id);
        }
        for id in new {
            let claims = self.claims.entry(id.clone()).or_default();
            claims.extend((!claims.contains(pod)).then(|| pod.clone()));
            self.doubtful.insert(id);
        }
        self.wanted.extend((!entries.is_empty()).then(|| (pod.clone(), entries)));
    }

    /// What keeps the pod's entries out of the catalog.
    pub fn obstacle(&self, pod: &Key) -> Option<Notice> {
        self.wanted.get(pod)?.iter().map(Entry::id).find_map(|id| match self.claims.get(&id)?.first()? {
            first if first != pod => Some(Notice::warning(
                "DuplicateInstance",
                format!("The pod {first} has the same name, node and service, and the mesh has no namespaces: give one another connect-service"),
            )),
            _ => Some(Notice::warning("Refused", format!("The catalog refused it: {}", self.refused.get(&id)?))),
        })
    }

    /// Takes what the catalog holds. What it refused is due again.
    pub fn observe(&mut self, nodes: Vec<String>, entries: Vec<Entry>) {
        self.listed = entries.into_iter().map(|entry| (entry.id(), entry)).collect();
        self.doubtful.extend(self.listed.keys().chain(self.claims.keys()).cloned());
        self.nodes.extend(nodes);
    }

    pub fn retry(&mut self) {
        self.doubtful.extend(self.refused.keys().cloned());
        self.awaited.clear();
    }

    /// They may land in any order. So withdrawals come only once all else is written, or a rollout
    /// would leave a service without an instance for a moment. A server may only have been busy, so
    /// they also wait for a second try of an instance that was refused.
    pub fn next_writes(&mut self, limit: usize) -> Vec<(Id, Option<Entry>)> {
        let is_healthy = |entry: Option<&Entry>| entry.is_some_and(|it| it.trouble.is_none());
        let mut due = Vec::new();
        while due.len() < limit
            && let Some(id) = self.doubtful.pop_first()
        {
            let (wanted, listed) = (self.wanted_at(&id), self.listed.get(&id));
            let (differs, withdraws) =
                (wanted != listed, is_healthy(listed) && !is_healthy(wanted));
            self.withdrawals.remove(&id);
            match (differs, withdraws) {
                (false, _) => drop(self.refused.remove(&id)),
                (true, false) => due.push(id),
                (true, true) => drop(self.withdrawals.insert(id)),
            }
        }
        if due.is_empty() {
            let waits = |id: &Id| {
                self.listed.get(id).is_some_and(|it| self.awaited.contains(&it.service.name))
            };
            due.extend(self.withdrawals.extract_if(.., |id| !waits(id)).take(limit));
        }
        due.into_iter().map(|id| (id.clone(), self.wanted_at(&id).cloned())).collect()
    }

    /// Returns the pod that it concerns.
    pub fn settle(
        &mut self,
        id: Id,
        entry: Option<Entry>,
        outcome: Result<(), String>,
    ) -> Option<Key> {
        let pod = self.winner(&id).cloned();
        match (outcome, entry) {
            (Err(cause), entry) => {
                let is_first = self.refused.insert(id, cause).is_none();
                let offer = entry.filter(|it| is_first && it.trouble.is_none());
                self.awaited.extend(offer.map(|it| it.service.name));
            }
            (Ok(()), Some(entry)) => {
                self.refused.remove(&id);
                self.listed.insert(id, entry);
            }
            (Ok(()), None) => {
                self.refused.remove(&id);
                self.listed.remove(&id);
                self.nodes.insert(id.0);
            }
        }
        pod
    }

    /// Those on which it knows of no entry any more.
    pub fn take_emptied_nodes(&mut self) -> Vec<String> {
        let is_empty = |node: &String| {
            self.listed
                .range((node.clone(), String::new())..)
                .next()
                .is_none_or(|(id, _)| id.0 != *node)
        };
        std::mem::take(&mut self.nodes).into_iter().filter(is_empty).collect()
    }

    fn wanted_at(&self, id: &Id) -> Option<&Entry> {
        self.wanted.get(self.winner(id)?)?.iter().find(|it| it.id() == *id)
    }

    fn winner(&self, id: &Id) -> Option<&Key> {
        self.claims.get(id)?.first()
    }
}
