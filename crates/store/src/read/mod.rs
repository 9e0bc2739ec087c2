//! Answering a query, and noting which topics the answer rests on.

mod catalog;
mod nearness;
mod prepared;
mod summary;
mod visibility;

use std::cell::Cell;
use std::sync::Arc;

use tribune_model::{
    Answer, Check, Index, Node, NodeName, Query, Resource, Result, Service, Session, SessionScope,
};

use crate::{State, Topic, Viewer};

#[derive(Debug)]
pub struct Reading {
    pub answer: Answer,
    /// The answer holds until one of these changes.
    pub topics: Vec<Topic>,
    /// When one of them last did.
    pub index: Index,
    /// Whether anything was left out because the viewer may not see it.
    pub filtered: bool,
}

impl State {
    /// With ACLs off.
    pub fn read(&self, query: &Query) -> Result<Reading> {
        self.read_as(None, query)
    }

    pub fn read_as(&self, viewer: Option<Viewer>, query: &Query) -> Result<Reading> {
        let mut reader =
            Reader { state: self, viewer, topics: Vec::new(), filtered: Cell::new(false) };
        let answer = reader.answer(query)?;
        let (index, filtered) = (self.last_change(&reader.topics), reader.filtered.get());
        // Many rows may each have rested on the same one.
        reader.topics.sort();
        reader.topics.dedup();
        Ok(Reading { answer, topics: reader.topics, index, filtered })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.catalog.nodes().map(AsRef::as_ref)
    }

    pub fn node(&self, name: &NodeName) -> Option<&Node> {
        self.catalog.node(name).map(AsRef::as_ref)
    }

    pub fn service(&self, node: &NodeName, id: &str) -> Option<&Service> {
        self.catalog.service(node, id).map(AsRef::as_ref)
    }

    pub fn check(&self, node: &NodeName, id: &str) -> Option<&Check> {
        self.catalog.check(node, id).map(AsRef::as_ref)
    }

    pub fn session(&self, id: &str) -> Option<&Arc<Session>> {
        self.sessions.get(id)
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.sessions.all()
    }
}

pub(crate) struct Reader<'a> {
    pub state: &'a State,
    pub viewer: Option<Viewer<'a>>,
    topics: Vec<Topic>,
    filtered: Cell<bool>,
}

impl Reader<'_> {
    pub fn rests_on(&mut self, topics: impl IntoIterator<Item = Topic>) {
        self.topics.extend(topics);
    }

    fn answer(&mut self, query: &Query) -> Result<Answer> {
        let state = self.state;
        Ok(match query {
            Query::Nodes(selection) => Answer::Nodes(self.nodes(selection)?),
            Query::Node(name) => Answer::Nodes(self.node(name).into_iter().collect()),
            Query::NodeServices { node, filter, central_defaults } => {
                let mut found = self.node_services(node, filter)?;
                for service in
                    found.iter_mut().filter(|_| *central_defaults).flat_map(|it| &mut it.services)
                {
                    *service = self.with_defaults(service.clone());
                }
                Answer::NodeServices(found)
            }
            Query::Services(selection) => Answer::ServiceTags(self.service_tags(selection)?),
            Query::Summaries => Answer::Summaries(self.summaries()),
            Query::Placements { service, tags, selection } => {
                Answer::Placements(self.placements(service, tags, selection)?)
            }
            Query::Instances { service, tags, worst, selection } => {
                Answer::Instances(self.instances(service, tags, *worst, selection)?)
            }
            Query::Checks(scope, selection) => Answer::Checks(self.checks(scope, selection)?),
            Query::AddressOwner(address) => Answer::AddressOwner(self.address_owner(*address)),
            Query::Key(key) => {
                self.rests_on([Topic::Key(key.as_str().into())]);
                Answer::Entries(state.kv.get(key).cloned().into_iter().collect())
            }
            Query::Tree(prefix) => {
                self.rests_on([Topic::Prefix(prefix.as_str().into())]);
                Answer::Entries(
                    state
                        .kv
                        .tree(prefix)
                        .filter(|it| self.sees(Resource::Key, &it.key))
                        .cloned()
                        .collect(),
                )
            }
            Query::Keys { prefix, separator } => Answer::Keys(self.keys(prefix, separator)),
            Query::Sessions(scope) => Answer::Sessions(self.sessions(scope)),
            Query::PreparedQueries(None) => {
                self.rests_on([Topic::Queries]);
                let listed = state.queries.all().filter(|query| self.lists_query(query));
                Answer::PreparedQueries(
                    listed.filter_map(|query| self.shown_query(query)).collect(),
                )
            }
            Query::PreparedQueries(Some(id)) => {
                self.rests_on([Topic::Query(id.as_str().into())]);
                Answer::PreparedQueries(
                    state.queries.get(id).and_then(|it| self.shown_query(it)).into_iter().collect(),
                )
            }
            Query::Explain(name) => Answer::PreparedQueries(
                self.explain(name)?.and_then(|it| self.shown_query(&it)).into_iter().collect(),
            ),
            Query::Execute { name, source } => Answer::QueryResult(self.execute(name, source)?),
            Query::Coordinates(node) => {
                self.rests_on([Topic::Coordinates]);
                let mut found: Vec<_> = match node {
                    Some(node) => state.coordinates.get(node).cloned().into_iter().collect(),
                    None => state.coordinates.values().cloned().collect(),
                };
                found.retain(|coordinate| self.sees(Resource::Node, &coordinate.node));
                Answer::Coordinates(found)
            }
            Query::Acl(query) => self.acl(query)?,
            Query::CaRoots => Answer::CaRoots(self.authority()?.roots.clone()),
            Query::Mesh(query) => self.mesh(query)?,
        })
    }

    fn keys(&mut self, prefix: &str, separator: &str) -> Vec<String> {
        self.rests_on([Topic::Prefix(prefix.into())]);
        let mut keys: Vec<String> = Vec::new();
        for entry in self.state.kv.tree(prefix).filter(|it| self.sees(Resource::Key, &it.key)) {
            let found = entry.key[prefix.len()..].find(separator).filter(|_| !separator.is_empty());
            let end = found.map_or(entry.key.len(), |at| prefix.len() + at + separator.len());
            if keys.last().is_none_or(|last| *last != entry.key[..end]) {
                keys.push(entry.key[..end].to_owned());
            }
        }
        keys
    }

    fn sessions(&mut self, scope: &SessionScope) -> Vec<Arc<Session>> {
        let sessions = &self.state.sessions;
        let (topic, mut found): (_, Vec<_>) = match scope {
            SessionScope::All => (Topic::Sessions, sessions.all().cloned().collect()),
            SessionScope::Node(node) => {
                (Topic::NodeSessions(node.clone()), sessions.on(node).cloned().collect())
            }
            SessionScope::Id(id) => match sessions.get(id) {
                Some(session) => (Topic::Session(id.as_str().into()), vec![session.clone()]),
                None => (Topic::Sessions, Vec::new()),
            },
        };
        self.rests_on([topic]);
        found.retain(|session| self.sees(Resource::Session, &session.node));
        found
    }
}
