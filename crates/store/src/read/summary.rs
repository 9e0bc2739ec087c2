//! One row for each service, so that a list of them need not fetch every instance.

use std::collections::BTreeMap;

use tribune_model::{ProxyMode, ServiceSummary, Status};

use super::Reader;
use crate::Topic;

impl Reader<'_> {
    pub(super) fn summaries(&mut self) -> Vec<ServiceSummary> {
        self.rests_on([Topic::Services, Topic::Nodes]);
        self.rests_on([Status::Warning, Status::Critical].map(Topic::Checks));
        let catalog = &self.state.catalog;
        let mut rows = BTreeMap::new();
        for node in catalog.nodes() {
            let name = node.key();
            let worst = |id| catalog.checks_of(&name, id).map(|it| it.status).max();
            let of_node = worst("");
            for service in catalog.services_on(&name) {
                if !self.sees_placement(node, service) {
                    continue;
                }
                let row = rows.entry(service.key()).or_insert_with(|| {
                    let running = self.with_defaults(service.clone());
                    ServiceSummary {
                        name: service.name.clone(),
                        kind: service.kind,
                        transparent_proxy: running
                            .sidecar()
                            .is_some_and(|it| it.mode == ProxyMode::Transparent),
                        ..ServiceSummary::default()
                    }
                });
                row.count(service, of_node.max(worst(&service.id)).unwrap_or(Status::Passing));
            }
        }
        rows.into_values().collect()
    }
}
