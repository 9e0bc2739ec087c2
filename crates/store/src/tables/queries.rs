//! Prepared queries, by ID and by name. Names match in any case.

use std::sync::Arc;

use imbl::OrdMap;
use tribune_model::PreparedQuery;

use super::{Id, MultiMap};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Queries {
    by_id: OrdMap<Id, Arc<PreparedQuery>>,
    by_name: OrdMap<Id, Arc<PreparedQuery>>,
    by_session: MultiMap<Id, Id>,
}

/// An empty name is no name, except for a template: that one matches everything.
fn name_key(query: &PreparedQuery) -> Option<Id> {
    (query.is_template() || !query.name.is_empty()).then(|| query.name.to_lowercase().into())
}

impl Queries {
    pub fn all(&self) -> impl Iterator<Item = &Arc<PreparedQuery>> {
        self.by_id.values()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<PreparedQuery>> {
        self.by_id.get(id)
    }

    pub fn bound_to(&self, session: &str) -> impl Iterator<Item = &Id> {
        self.by_session.get(session.into())
    }

    /// The query, this one or another, that has this one's name.
    pub fn namesake(&self, query: &PreparedQuery) -> Option<&Arc<PreparedQuery>> {
        self.by_name.get(&name_key(query)?)
    }

    /// The query of exactly this name, or else the template with the longest prefix of it.
    pub fn matching(&self, name: &str) -> Option<&Arc<PreparedQuery>> {
        let name = name.to_lowercase();
        let prefixes = name.char_indices().rev().map(|(end, _)| &name[..end]);
        let mut by_prefix = prefixes.filter_map(|prefix| self.by_name.get(prefix));
        self.by_name.get(name.as_str()).or_else(|| by_prefix.find(|query| query.is_template()))
    }

    pub fn insert(&mut self, query: Arc<PreparedQuery>) {
        self.remove(&query.id);
        let id = Id::from(query.id.as_str());
        if let Some(name) = name_key(&query) {
            self.by_name.insert(name, query.clone());
        }
        self.by_session.insert(query.session.as_str().into(), id.clone());
        self.by_id.insert(id, query);
    }

    pub fn remove(&mut self, id: &str) -> bool {
        let Some((id, query)) = self.by_id.remove_with_key(id) else { return false };
        if let Some(name) = name_key(&query) {
            self.by_name.remove(&name);
        }
        self.by_session.remove(query.session.as_str().into(), id);
        true
    }
}
