//! Nodes, the services on them, and the checks of both.

use std::net::IpAddr;
use std::sync::Arc;

use imbl::OrdMap;
use tribune_model::{Check, Node, NodeName, Placement, Service, ServiceKind, ServiceName, Status};

use super::{Id, Marks, MultiMap, ServiceTags, with_first};

/// A service or a check: its node, and its ID there.
type OnNode = (NodeName, Id);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Catalog {
    nodes: OrdMap<NodeName, Arc<Node>>,
    nodes_by_id: OrdMap<Id, NodeName>,
    nodes_by_address: MultiMap<IpAddr, NodeName>,
    services: OrdMap<OnNode, Arc<Service>>,
    services_by_name: MultiMap<ServiceName, OnNode>,
    services_by_address: MultiMap<IpAddr, OnNode>,
    /// Proxies and native instances, by the service that the mesh reaches there.
    services_in_mesh: MultiMap<ServiceName, OnNode>,
    /// By [`ServiceKind`], of which `ApiGateway` is the last.
    kind_counts: [usize; ServiceKind::ApiGateway as usize + 1],
    tags: ServiceTags,
    marks: Marks,
    checks: OrdMap<OnNode, Arc<Check>>,
    /// A node's own checks are under the empty service ID.
    checks_by_service: MultiMap<OnNode, Id>,
    checks_by_status: MultiMap<Status, OnNode>,
    /// Checks of type `session`, by their node and the name of the session that they follow.
    checks_by_session: MultiMap<OnNode, Id>,
}

fn on(node: &NodeName, id: &str) -> OnNode {
    (node.clone(), id.into())
}

impl Catalog {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes.values()
    }

    pub fn node(&self, name: &NodeName) -> Option<&Arc<Node>> {
        self.nodes.get(name)
    }

    pub fn node_by_id(&self, id: &str) -> Option<&Arc<Node>> {
        self.node(self.nodes_by_id.get(id.to_lowercase().as_str())?)
    }

    pub fn node_at(&self, address: IpAddr) -> Option<&Arc<Node>> {
        self.node(self.nodes_by_address.get(address).next()?)
    }

    pub fn insert_node(&mut self, node: Arc<Node>) {
        let name = node.key();
        self.remove_node(&name);
        if !node.id.is_empty() {
            self.nodes_by_id.insert(node.id.to_lowercase().into(), name.clone());
        }
        if let Ok(address) = node.address.parse() {
            self.nodes_by_address.insert(address, name.clone());
        }
        self.nodes.insert(name, node);
    }

    pub fn remove_node(&mut self, name: &NodeName) {
        let Some(node) = self.nodes.remove(name) else { return };
        self.nodes_by_id.remove(node.id.to_lowercase().as_str());
        if let Ok(address) = node.address.parse() {
            self.nodes_by_address.remove(address, name.clone());
        }
    }

    /// The table's own copy of a name, so that a node's many rows share one allocation.
    fn interned(&self, node: &NodeName) -> NodeName {
        self.nodes.get_key_value(node).map_or(node, |(name, _)| name).clone()
    }

    pub fn service_count(&self) -> usize {
        self.services.len()
    }

    pub fn service(&self, node: &NodeName, id: &str) -> Option<&Arc<Service>> {
        self.services.get(&on(node, id))
    }

    pub fn services_on<'a>(
        &'a self,
        node: &NodeName,
    ) -> impl Iterator<Item = &'a Arc<Service>> + use<'a> {
        with_first(&self.services, node.clone())
    }

    pub fn tags(&self) -> &ServiceTags {
        &self.tags
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    pub fn service_at(&self, address: IpAddr) -> Option<&Arc<Service>> {
        self.services.get(self.services_by_address.get(address).next()?)
    }

    pub fn placements(&self, name: &ServiceName) -> impl Iterator<Item = Placement> {
        self.services_by_name.get(name.clone()).filter_map(|key| self.placement(key))
    }

    pub fn mesh_placements(&self, name: &ServiceName) -> impl Iterator<Item = Placement> {
        self.services_in_mesh.get(name.clone()).filter_map(|key| self.placement(key))
    }

    fn placement(&self, key: &OnNode) -> Option<Placement> {
        let (node, service) = (self.node(&key.0)?, self.services.get(key)?);
        Some(Placement { node: node.clone(), service: service.clone() })
    }

    pub fn mesh_count(&self) -> usize {
        self.services_in_mesh.0.len()
    }

    pub fn count_of(&self, kind: ServiceKind) -> usize {
        self.kind_counts[kind as usize]
    }

    pub fn insert_service(&mut self, node: &NodeName, service: Arc<Service>) {
        self.remove_service(node, &service.id);
        let key = on(&self.interned(node), &service.id);
        self.services_by_name.insert(service.key(), key.clone());
        if let Ok(address) = service.address.parse() {
            self.services_by_address.insert(address, key.clone());
        }
        if let Some(name) = service.mesh_name() {
            self.services_in_mesh.insert(ServiceName::new(name), key.clone());
        }
        self.kind_counts[service.kind as usize] += 1;
        self.tags.add(&service);
        self.marks.add(&service);
        self.services.insert(key, service);
    }

    pub fn remove_service(&mut self, node: &NodeName, id: &str) -> Option<Arc<Service>> {
        let key = on(node, id);
        let service = self.services.remove(&key)?;
        if let Ok(address) = service.address.parse() {
            self.services_by_address.remove(address, key.clone());
        }
        if let Some(name) = service.mesh_name() {
            self.services_in_mesh.remove(ServiceName::new(name), key.clone());
        }
        self.kind_counts[service.kind as usize] -= 1;
        self.services_by_name.remove(service.key(), key);
        self.tags.remove(&service);
        self.marks.remove(&service);
        Some(service)
    }

    pub fn checks(&self) -> impl Iterator<Item = &Arc<Check>> {
        self.checks.values()
    }

    pub fn check(&self, node: &NodeName, id: &str) -> Option<&Arc<Check>> {
        self.checks.get(&on(node, id))
    }

    pub fn checks_on(&self, node: &NodeName) -> impl Iterator<Item = &Arc<Check>> {
        with_first(&self.checks, node.clone())
    }

    /// The checks of one instance or, for an empty `service_id`, of the node itself.
    pub fn checks_of<'a>(
        &'a self,
        node: &NodeName,
        service_id: &str,
    ) -> impl Iterator<Item = &'a Arc<Check>> + use<'a> {
        let ids = self.checks_by_service.get(on(node, service_id));
        let node = node.clone();
        ids.filter_map(move |id| self.checks.get(&(node.clone(), id.clone())))
    }

    pub fn checks_following(
        &self,
        node: &NodeName,
        session_name: &str,
    ) -> impl Iterator<Item = &Arc<Check>> {
        self.checks_by_session.get(on(node, session_name)).filter_map(|id| self.check(node, id))
    }

    pub fn checks_in(&self, status: Status) -> impl Iterator<Item = &Arc<Check>> {
        self.checks_by_status.get(status).filter_map(|key| self.checks.get(key))
    }

    pub fn insert_check(&mut self, check: Arc<Check>) {
        let node = self.interned(&NodeName::new(&check.node));
        self.remove_check(&node, &check.id);
        let key = on(&node, &check.id);
        self.checks_by_service.insert(on(&node, &check.service_id), key.1.clone());
        self.checks_by_status.insert(check.status, key.clone());
        if let Some(name) = check.session_name() {
            self.checks_by_session.insert(on(&node, name), key.1.clone());
        }
        self.checks.insert(key, check);
    }

    pub fn remove_check(&mut self, node: &NodeName, id: &str) -> Option<Arc<Check>> {
        let key = on(node, id);
        let check = self.checks.remove(&key)?;
        self.checks_by_service.remove(on(node, &check.service_id), key.1.clone());
        if let Some(name) = check.session_name() {
            self.checks_by_session.remove(on(node, name), key.1.clone());
        }
        self.checks_by_status.remove(check.status, key);
        Some(check)
    }
}
