//! Registering and removing nodes and services.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tribune_model::{
    AGENT_ALIVE_CHECK, Check, Error, Node, NodeName, Registration, Result, Service, ServiceAddress,
    ServiceName, Status, VIRTUAL_ADDRESS,
};

use super::{Draft, Revision, missing_node};
use crate::Topic;
use crate::tables::{Marks, ServiceTags};

impl Draft {
    pub(super) fn register(&mut self, registration: Registration) -> Result<()> {
        let Registration { node, skip_node_update, service, checks } = registration;
        let name = node.key();
        if !skip_node_update || self.state.catalog.node(&name).is_none() {
            self.put_node(node)?;
        }
        if let Some(service) = service {
            self.put_service(&name, service)?;
        }
        checks.into_iter().try_for_each(|check| self.put_check(check).map(drop))
    }

    pub(super) fn put_node(&mut self, node: Node) -> Result<Arc<Node>> {
        let name = node.key();
        self.refuse_taken_name(&node)?;
        let same_id = self.state.catalog.node_by_id(&node.id).cloned();
        if let Some(renamed) = same_id.as_ref().filter(|known| known.key() != name) {
            self.delete_node(&renamed.key());
        }
        let node = match self.revise(same_id.as_ref().or(self.state.catalog.node(&name)), node) {
            Revision::Same(node) => return Ok(node),
            Revision::Changed(node) => node,
        };
        let respelled = self.state.catalog.node(&name).is_some_and(|old| old.name != node.name);
        self.state.catalog.insert_node(node.clone());
        if respelled {
            // Checks carry a copy of their node's name.
            let checks: Vec<_> = self.state.catalog.checks_on(&name).cloned().collect();
            for check in checks {
                self.store_check(&name, Check { node: node.name.clone(), ..Check::clone(&check) });
            }
        }
        let services = self.state.catalog.services_on(&name);
        self.touched.extend(services.map(|service| Topic::Service(service.key())));
        self.touch([Topic::Nodes, Topic::Node(name)]);
        Ok(node)
    }

    /// A name belongs to its node's ID for as long as that node's agent is alive.
    fn refuse_taken_name(&self, node: &Node) -> Result<()> {
        let catalog = &self.state.catalog;
        let name = node.key();
        let Some(holder) = catalog.node(&name) else { return Ok(()) };
        let rivals = !node.id.is_empty()
            && !holder.id.is_empty()
            && !holder.id.eq_ignore_ascii_case(&node.id);
        let alive = catalog.check(&name, AGENT_ALIVE_CHECK);
        if rivals && alive.is_some_and(|check| check.status != Status::Critical) {
            return Err(Error::Rejected(format!(
                "Node name {} is reserved by node {} at {}, which is alive: choose another name",
                node.name, holder.id, holder.address
            )));
        }
        Ok(())
    }

    pub(super) fn delete_node(&mut self, node: &NodeName) {
        if self.state.catalog.node(node).is_none() {
            return;
        }
        let before = self.state.clone();
        for session in before.sessions.on(node) {
            self.end_session(&session.id);
        }
        for service in before.catalog.services_on(node) {
            self.delete_service(node, &service.id);
        }
        for check in before.catalog.checks_of(node, "") {
            self.delete_check(node, &check.id);
        }
        if self.state.coordinates.remove(node).is_some() {
            self.touch([Topic::Coordinates]);
        }
        self.state.catalog.remove_node(node);
        self.touch([Topic::Nodes, Topic::Node(node.clone())]);
    }

    pub(super) fn put_service(
        &mut self,
        node: &NodeName,
        mut service: Service,
    ) -> Result<Arc<Service>> {
        self.state.catalog.node(node).ok_or_else(|| missing_node(node.as_str()))?;
        self.give_virtual_address(&mut service);
        let old = self.state.catalog.service(node, &service.id).cloned();
        let service = match self.revise(old.as_ref(), service) {
            Revision::Same(service) => return Ok(service),
            Revision::Changed(service) => service,
        };
        let before = self.summaries();
        self.state.catalog.insert_service(node, service.clone());
        if self.state.has_terminating_wildcard() {
            self.address_if_reachable(service.key());
        }
        for version in old.iter().chain([&service]) {
            self.touch_service(node, version, &before);
        }
        if old.is_none_or(|old| old.name != service.name || old.tags != service.tags) {
            // Checks carry a copy of their service's name and tags.
            let checks: Vec<_> = self.state.catalog.checks_of(node, &service.id).cloned().collect();
            for check in checks {
                self.put_check(Check::clone(&check))?;
            }
        }
        Ok(service)
    }

    fn give_virtual_address(&mut self, service: &mut Service) {
        let Some(name) = service.mesh_name().map(ServiceName::new) else { return };
        let address =
            ServiceAddress { address: self.virtual_ip(name).to_string(), port: service.port };
        service.tagged_addresses.insert(VIRTUAL_ADDRESS.into(), address);
    }

    pub(crate) fn address_if_reachable(&mut self, name: ServiceName) {
        if self.state.is_reachable(&name) {
            self.virtual_ip(name);
        }
    }

    fn virtual_ip(&mut self, name: ServiceName) -> Ipv4Addr {
        self.state.virtual_ips.get(&name).unwrap_or_else(|| {
            self.touch([Topic::MeshAddresses]);
            self.state.virtual_ips.assign(name)
        })
    }

    pub(super) fn delete_service(&mut self, node: &NodeName, id: &str) {
        let before = self.summaries();
        let Some(service) = self.state.catalog.remove_service(node, id) else { return };
        let checks: Vec<_> = self.state.catalog.checks_of(node, id).cloned().collect();
        for check in checks {
            self.delete_check(node, &check.id);
        }
        self.touch_service(node, &service, &before);
    }

    fn summaries(&self) -> (ServiceTags, Marks) {
        (self.state.catalog.tags().clone(), self.state.catalog.marks().clone())
    }

    fn touch_service(&mut self, node: &NodeName, service: &Service, before: &(ServiceTags, Marks)) {
        if self.state.catalog.tags().differs_on(&before.0, service) {
            self.touch([Topic::ServiceTags]);
        }
        if self.state.catalog.marks().differs_on(&before.1, service) {
            self.touch([Topic::MeshAddresses]);
        }
        self.touch(service.mesh_name().map(|name| Topic::MeshMembers(ServiceName::new(name))));
        let name = service.key();
        self.touch([
            Topic::Services,
            Topic::Node(node.clone()),
            Topic::Service(name.clone()),
            Topic::ServiceChecks(name),
        ]);
    }
}
