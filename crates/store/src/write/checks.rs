//! Recording check results, and ending the sessions that depend on them.

use std::sync::Arc;

use tribune_model::{Check, Error, NodeName, Result, ServiceName, Status};

use super::{Draft, Revision, missing_node};
use crate::Topic;

impl Draft {
    pub(super) fn put_check(&mut self, mut check: Check) -> Result<Arc<Check>> {
        let catalog = &self.state.catalog;
        let node = NodeName::new(&check.node);
        check.node = catalog.node(&node).ok_or_else(|| missing_node(&check.node))?.name.clone();
        if !check.service_id.is_empty() {
            let service = catalog.service(&node, &check.service_id).ok_or_else(|| {
                Error::Rejected(format!(
                    "Missing service registration: check {:?} names the service ID {:?}, which \
                     node {:?} does not have",
                    check.id, check.service_id, check.node
                ))
            })?;
            check.service_name.clone_from(&service.name);
            check.service_tags.clone_from(&service.tags);
        }
        let check = self.store_check(&node, check);
        if check.status == Status::Critical {
            self.end_sessions_bound_to(&node, &check.id);
        }
        Ok(check)
    }

    /// Stores a check as it is, with no consequence for sessions.
    pub(super) fn store_check(&mut self, node: &NodeName, check: Check) -> Arc<Check> {
        let old = self.state.catalog.check(node, &check.id).cloned();
        match self.revise(old.as_ref(), check) {
            Revision::Same(check) => check,
            Revision::Changed(check) => {
                self.state.catalog.insert_check(check.clone());
                for version in old.iter().chain([&check]) {
                    self.touch_check(node, version);
                }
                check
            }
        }
    }

    pub(super) fn delete_check(&mut self, node: &NodeName, id: &str) {
        if let Some(check) = self.state.catalog.remove_check(node, id) {
            self.touch_check(node, &check);
            self.end_sessions_bound_to(node, id);
        }
    }

    fn touch_check(&mut self, node: &NodeName, check: &Check) {
        self.touch([Topic::NodeChecks(node.clone()), Topic::Checks(check.status)]);
        if check.service_id.is_empty() {
            let services = self.state.catalog.services_on(node);
            self.touched.extend(services.map(|service| Topic::ServiceChecks(service.key())));
        } else {
            self.touch([Topic::ServiceChecks(ServiceName::new(&check.service_name))]);
        }
    }

    fn end_sessions_bound_to(&mut self, node: &NodeName, check_id: &str) {
        let sessions: Vec<_> = self.state.sessions.bound_to(node, check_id).cloned().collect();
        for session in sessions {
            self.end_session(&session.id);
        }
    }
}
