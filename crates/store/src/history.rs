//! When each topic last changed. It is replicated, so every server gives the same index.

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use tribune_model::{AclKind, EntryKind, Index, NodeName, ServiceName, Status};
use tribune_routing::Entries as _;

use crate::State;
use crate::tables::{Id, with_prefix};

/// A part of the state. A write names those it changed, and a query those it read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// Any node's own record.
    Nodes,
    /// One node's record, or a service on it.
    Node(NodeName),
    NodeChecks(NodeName),
    /// Which services exist, and their tags.
    ServiceTags,
    /// Any instance of any service.
    Services,
    /// One service's instances, or the nodes that they are on.
    Service(ServiceName),
    /// The checks of one service's instances, or of the nodes that they are on.
    ServiceChecks(ServiceName),
    /// The checks that are in this status, or have just left it.
    Checks(Status),
    Key(Arc<str>),
    /// Read, and never written: it changes with each [`Topic::Key`] that starts with it.
    Prefix(Arc<str>),
    Sessions,
    Session(Arc<str>),
    NodeSessions(NodeName),
    Queries,
    Query(Arc<str>),
    Coordinates,
    Authority,
    Autopilot,
    /// Any ACL record of this kind.
    AclKind(AclKind),
    /// One ACL record, by its ID in lower case.
    AclRecord(AclKind, Arc<str>),
    /// Which instances and terminating gateways the mesh reaches a service at. Under the wildcard,
    /// which gateways take any service.
    MeshMembers(ServiceName),
    /// Any config entry of this kind.
    Entries(EntryKind),
    Entry(EntryKind, ServiceName),
    DefaultIntention,
    /// Any service's virtual IP or cluster IPs, or whether it has instances to dial directly.
    MeshAddresses,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct History {
    pub index: Index,
    /// The index of whatever has no record: it never changed, or its deletion has been forgotten.
    pub floor: Index,
    /// When a snapshot was last restored, or 0. Every topic but a key that exists changed then.
    pub restored_at: Index,
    /// Keys and sessions are not here: one that exists has its `ModifyIndex`. Sessions that have
    /// ended are many and never come back, so they go by [`Topic::Sessions`].
    pub changes: OrdMap<Topic, Index>,
    pub deleted_keys: OrdMap<Id, Index>,
}

impl Default for History {
    /// Clients take an index of 0 to mean "do not wait", so even an empty store is at 1.
    fn default() -> Self {
        let (changes, deleted_keys) = Default::default();
        Self { index: 1, floor: 1, restored_at: 0, changes, deleted_keys }
    }
}

impl History {
    /// Carries a restored history on from `index`.
    pub fn resume_at(&mut self, index: Index) {
        (self.index, self.floor, self.restored_at) = (index, index, index);
        self.deleted_keys.clear();
    }
}

impl State {
    /// When any of `topics` last changed.
    pub fn last_change(&self, topics: &[Topic]) -> Index {
        let floor = self.history.floor;
        topics.iter().map(|topic| self.recorded(topic).unwrap_or(floor)).max().unwrap_or(floor)
    }

    fn recorded(&self, topic: &Topic) -> Option<Index> {
        let History { floor, restored_at, changes, deleted_keys, .. } = &self.history;
        match topic {
            Topic::Key(key) => match self.kv.get(key) {
                Some(entry) => Some(entry.modify_index),
                None => deleted_keys.get(key).copied(),
            },
            Topic::Prefix(prefix) => {
                let written = self.kv.tree(prefix).map(|entry| entry.modify_index);
                written.chain(with_prefix(deleted_keys, prefix).copied()).chain([*floor]).max()
            }
            Topic::Session(id) => match self.sessions.get(id) {
                Some(session) => Some(session.modify_index.max(*restored_at)),
                None => self.recorded(&Topic::Sessions),
            },
            other => changes.get(other).map(|changed| *changed.max(restored_at)),
        }
    }

    /// Moves to `index`, at which `topics` changed.
    pub(crate) fn record<'a>(&mut self, index: Index, topics: impl Iterator<Item = &'a Topic>) {
        let history = &mut self.history;
        history.index = index;
        for topic in topics {
            match topic {
                Topic::Key(key) if self.kv.get(key).is_none() => {
                    history.deleted_keys.insert(key.clone(), index);
                }
                Topic::Key(key) => {
                    history.deleted_keys.remove(key);
                }
                Topic::Session(_) => {}
                other => {
                    history.changes.insert(other.clone(), index);
                }
            }
        }
    }

    /// Drops the record of what was deleted up to an index, and raises the floor to cover it.
    pub(crate) fn forget_deletions(&mut self, up_to: Index) -> bool {
        let History { changes, deleted_keys, .. } = self.history.clone();
        let mut newest = None;
        for (topic, &index) in &changes {
            if index <= up_to && !self.has_subject(topic) {
                self.history.changes.remove(topic);
                newest = newest.max(Some(index));
            }
        }
        for (key, &index) in deleted_keys.iter().filter(|(_, index)| **index <= up_to) {
            self.history.deleted_keys.remove(key);
            newest = newest.max(Some(index));
        }
        self.history.floor = self.history.floor.max(newest.unwrap_or_default());
        newest.is_some()
    }

    fn has_subject(&self, topic: &Topic) -> bool {
        match topic {
            Topic::Node(node) | Topic::NodeChecks(node) | Topic::NodeSessions(node) => {
                self.catalog.node(node).is_some()
            }
            Topic::Service(name) | Topic::ServiceChecks(name) => {
                self.catalog.placements(name).next().is_some()
            }
            Topic::Query(id) => self.queries.get(id).is_some(),
            Topic::Key(key) => self.kv.get(key).is_some(),
            Topic::AclRecord(kind, id) => self.acl.get(*kind, id).is_some(),
            Topic::MeshMembers(name) => self.catalog.mesh_placements(name).next().is_some(),
            Topic::Entry(kind, name) => self.entries.get(*kind, name).is_some(),
            Topic::AclKind(_)
            | Topic::Entries(_)
            | Topic::DefaultIntention
            | Topic::MeshAddresses
            | Topic::Nodes
            | Topic::ServiceTags
            | Topic::Services
            | Topic::Checks(_)
            | Topic::Prefix(_)
            | Topic::Sessions
            | Topic::Session(_)
            | Topic::Queries
            | Topic::Coordinates
            | Topic::Authority
            | Topic::Autopilot => true,
        }
    }
}
