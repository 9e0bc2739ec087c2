//! Sessions, by ID and by what they depend on.

use std::sync::Arc;

use imbl::OrdMap;
use tribune_model::{NodeName, Session};

use super::{Id, MultiMap};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sessions {
    by_id: OrdMap<Id, Arc<Session>>,
    by_node: MultiMap<NodeName, Id>,
    by_check: MultiMap<(NodeName, Id), Id>,
}

impl Sessions {
    pub fn all(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.by_id.values()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Session>> {
        self.by_id.get(id)
    }

    pub fn on(&self, node: &NodeName) -> impl Iterator<Item = &Arc<Session>> {
        self.by_node.get(node.clone()).filter_map(|id| self.get(id))
    }

    pub fn bound_to(&self, node: &NodeName, check: &str) -> impl Iterator<Item = &Arc<Session>> {
        self.by_check.get((node.clone(), check.into())).filter_map(|id| self.get(id))
    }

    /// Sessions never change, so there is no older one to replace.
    pub fn insert(&mut self, session: Arc<Session>) {
        let (id, node) = (Id::from(session.id.as_str()), NodeName::new(&session.node));
        for check in session.check_ids() {
            self.by_check.insert((node.clone(), check.into()), id.clone());
        }
        self.by_node.insert(node, id.clone());
        self.by_id.insert(id, session);
    }

    pub fn remove(&mut self, id: &str) -> Option<Arc<Session>> {
        let (id, session) = self.by_id.remove_with_key(id)?;
        let node = NodeName::new(&session.node);
        for check in session.check_ids() {
            self.by_check.remove((node.clone(), check.into()), id.clone());
        }
        self.by_node.remove(node, id);
        Some(session)
    }
}
