//! Storing and removing prepared queries.

use tribune_model::{Error, PreparedQuery, Result};

use super::{Draft, Revision};
use crate::Topic;

impl Draft {
    pub(super) fn put_query(&mut self, query: PreparedQuery) -> Result<String> {
        let queries = &self.state.queries;
        let by_name = queries.namesake(&query).filter(|other| other.id != query.id);
        if let Some(other) = by_name.or(queries.get(&query.name.to_lowercase())) {
            return Err(Error::Rejected(format!(
                "name '{}' aliases an existing query name or ID: update {} or choose another name",
                query.name, other.id
            )));
        }
        if !query.session.is_empty() && self.state.sessions.get(&query.session).is_none() {
            return Err(Error::Rejected(format!("invalid session {:?}", query.session)));
        }
        let id = query.id.clone();
        if let Revision::Changed(query) = self.revise(queries.get(&id), query) {
            self.state.queries.insert(query);
            self.touch([Topic::Queries, Topic::Query(id.as_str().into())]);
        }
        Ok(id)
    }

    pub(super) fn update_query(&mut self, query: PreparedQuery) -> Result<()> {
        let old = self.state.queries.get(&query.id).ok_or_else(|| unknown(&query.id))?;
        if old.is_template() && !query.is_template() {
            return Err(Error::Rejected(
                "cannot change a prepared query from a template to a regular query: keep its \
                 Template, or delete it and create another"
                    .into(),
            ));
        }
        self.put_query(query).map(drop)
    }

    pub(super) fn delete_query(&mut self, id: &str) -> Result<()> {
        if self.remove_query(id) { Ok(()) } else { Err(unknown(id)) }
    }

    pub(super) fn remove_query(&mut self, id: &str) -> bool {
        let removed = self.state.queries.remove(id);
        if removed {
            self.touch([Topic::Queries, Topic::Query(id.into())]);
        }
        removed
    }
}

fn unknown(id: &str) -> Error {
    Error::Rejected(format!("Cannot modify non-existent prepared query: '{id}'; give its ID"))
}
