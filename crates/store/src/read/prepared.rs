//! Finding and running prepared queries.

use std::sync::Arc;

use tribune_model::{
    Error, Instance, NodeName, PreparedQuery, QueryResult, QuerySource, Result, Selection,
    ServiceName, ServiceQuery, Status, Via, has_meta,
};

use super::Reader;
use crate::{Topic, template};

impl Reader<'_> {
    pub(super) fn explain(&mut self, name_or_id: &str) -> Result<Option<Arc<PreparedQuery>>> {
        self.rests_on([Topic::Queries]);
        let queries = &self.state.queries;
        match (queries.get(&name_or_id.to_lowercase()), queries.matching(name_or_id)) {
            (Some(query), _) if query.is_template() => Err(Error::Rejected(
                "a prepared query template has no meaning without a name: ask by name, not ID"
                    .into(),
            )),
            (None, Some(query)) if query.is_template() => {
                template::render(query, name_or_id).map(|query| Some(Arc::new(query)))
            }
            (by_id, by_name) => Ok(by_id.or(by_name).cloned()),
        }
    }

    pub(super) fn execute(
        &mut self,
        name: &str,
        source: &QuerySource,
    ) -> Result<Option<QueryResult>> {
        let Some(query) = self.explain(name)? else { return Ok(None) };
        let wanted = &query.service;
        let service = ServiceName::new(&wanted.service);
        let via = if wanted.connect || source.mesh { Via::Mesh } else { Via::Direct };
        let selection = Selection { via, ..Selection::default() };
        let mut instances =
            self.as_token_of(&query, |reader| reader.all_instances(&service, &selection))?;
        instances.retain(|instance| satisfies(instance, wanted));
        let tiers = match self.origin(wanted, source) {
            Some(origin) => self.tiers(instances, &origin, |instance| &instance.node.name),
            None => vec![instances],
        };
        Ok(Some(QueryResult { service: wanted.service.clone(), tiers, dns: query.dns.clone() }))
    }

    fn origin(&mut self, query: &ServiceQuery, source: &QuerySource) -> Option<NodeName> {
        match if source.near.is_empty() { &query.near } else { &source.near }.as_str() {
            "" => None,
            "_agent" => Some(NodeName::new(&source.agent)),
            "_ip" => {
                self.rests_on([Topic::Nodes]);
                self.state.catalog.node_at(source.ip?).map(|node| node.key())
            }
            node => Some(NodeName::new(node)),
        }
    }
}

fn satisfies(instance: &Instance, query: &ServiceQuery) -> bool {
    let heeded = instance.checks.iter().filter(|check| !query.ignore_check_ids.contains(&check.id));
    let worst = if query.only_passing { Status::Passing } else { Status::Warning };
    let suits = |tag: &String| match tag.strip_prefix('!') {
        Some(forbidden) => !instance.service.has_tag(forbidden),
        None => instance.service.has_tag(tag),
    };
    Status::worst(heeded.map(|check| check.status)) <= worst
        && query.tags.iter().all(suits)
        && has_meta(instance.node.meta.as_ref(), &query.node_meta)
        && has_meta(instance.service.meta.as_ref(), &query.service_meta)
}
