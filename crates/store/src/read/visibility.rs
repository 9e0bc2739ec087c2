//! Which rows a viewer may see. This is asked before any filter of the viewer's own, so that no
//! filter can probe what is hidden.

use std::cell::Cell;
use std::sync::Arc;

use tribune_model::{
    Access, Check, Error, HIDDEN, Node, PreparedQuery, Resource, Result, Secret, Service,
};

use super::Reader;
use crate::Viewer;
use crate::acl::is_named;

impl Reader<'_> {
    pub(crate) fn allows(&self, resource: Resource, access: Access, name: &str) -> bool {
        let authorizer = self.viewer.and_then(|viewer| viewer.authorizer);
        authorizer.is_none_or(|authorizer| authorizer.allows(resource, access, name))
    }

    pub(crate) fn sees(&self, resource: Resource, name: &str) -> bool {
        let allowed = self.allows(resource, Access::Read, name);
        self.filtered.update(|filtered| filtered || !allowed);
        allowed
    }

    pub(super) fn sees_placement(&self, node: &Node, service: &Service) -> bool {
        self.sees(Resource::Service, &service.name) && self.sees(Resource::Node, &node.name)
    }

    pub(super) fn sees_check(&self, check: &Check) -> bool {
        self.sees(Resource::Node, &check.node)
            && (check.service_id.is_empty() || self.sees(Resource::Service, &check.service_name))
    }

    /// A query with no name is guarded only by its ID, which a list would give away.
    pub(super) fn lists_query(&self, query: &PreparedQuery) -> bool {
        is_named(query) || self.sees_secrets()
    }

    pub(super) fn shown_query(&self, query: &Arc<PreparedQuery>) -> Option<Arc<PreparedQuery>> {
        if self.sees_secrets() {
            return Some(query.clone());
        }
        let token = if query.token.is_empty() { "" } else { HIDDEN };
        (!is_named(query) || self.sees(Resource::Query, &query.name))
            .then(|| Arc::new(PreparedQuery { token: token.into(), ..PreparedQuery::clone(query) }))
    }

    /// A query that was stored with a token sees what that token sees, whoever runs it.
    pub(super) fn as_token_of<T>(
        &mut self,
        query: &PreparedQuery,
        read: impl FnOnce(&mut Reader) -> T,
    ) -> Result<T> {
        let Some(viewer) = self.viewer.filter(|_| !query.token.is_empty()) else {
            return Ok(read(self));
        };
        let gone = || {
            Error::Forbidden(
                "ACL not found: the token stored with this query is gone; update the query".into(),
            )
        };
        let principal =
            self.grants_of(&Secret(query.token.clone()))?.ok_or_else(gone)?.principal()?;
        let viewer = Some(Viewer { authorizer: Some(&principal.authorizer), ..viewer });
        let mut reader =
            Reader { state: self.state, viewer, topics: Vec::new(), filtered: Cell::new(false) };
        let result = read(&mut reader);
        self.topics.append(&mut reader.topics);
        self.filtered.update(|filtered| filtered || reader.filtered.get());
        Ok(result)
    }
}
