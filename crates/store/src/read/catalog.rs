//! Reading nodes, services and checks.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use tribune_model::{
    AddressOwner, Check, CheckScope, Instance, Node, NodeName, NodeServices, Placement, Resource,
    Result, Selection, Service, ServiceName, Status, Via, compile_filter, has_meta, is_uuid,
};

use super::Reader;
use crate::Topic;

impl Reader<'_> {
    pub(super) fn nodes(&mut self, selection: &Selection) -> Result<Vec<Arc<Node>>> {
        let filter = compile_filter::<Node>(&selection.filter)?;
        self.rests_on([Topic::Nodes]);
        let nodes = self.state.catalog.nodes().filter(|node| self.sees(Resource::Node, &node.name));
        let nodes = nodes.filter(|node| is_selected(node, selection) && filter.matches(node));
        Ok(self.sorted(nodes.cloned().collect(), selection, |node| &node.name))
    }

    pub(super) fn node(&mut self, name_or_id: &NodeName) -> Option<Arc<Node>> {
        let catalog = &self.state.catalog;
        self.rests_on([Topic::Node(name_or_id.clone())]);
        let mut node = catalog.node(name_or_id);
        if node.is_none() && is_uuid(name_or_id.as_str()) {
            node = catalog.node_by_id(name_or_id.as_str());
            self.rests_on([node.map_or(Topic::Nodes, |node| Topic::Node(node.key()))]);
        }
        node.filter(|node| self.sees(Resource::Node, &node.name)).cloned()
    }

    pub(super) fn node_services(
        &mut self,
        name: &NodeName,
        filter: &str,
    ) -> Result<Option<NodeServices>> {
        let filter = compile_filter::<Service>(filter)?;
        Ok(self.node(name).map(|node| {
            let name = node.key();
            let services = self
                .state
                .catalog
                .services_on(&name)
                .filter(|it| self.sees(Resource::Service, &it.name));
            let services = services.filter(|service| filter.matches(service)).cloned().collect();
            NodeServices { node, services }
        }))
    }

    pub(super) fn service_tags(
        &mut self,
        selection: &Selection,
    ) -> Result<BTreeMap<String, Vec<String>>> {
        let filter = compile_filter::<Placement>(&selection.filter)?;
        if selection.filter.is_empty() && selection.node_meta.is_empty() {
            self.rests_on([Topic::ServiceTags]);
            let mut list = self.state.catalog.tags().list();
            list.retain(|name, _| self.sees(Resource::Service, name));
            return Ok(list);
        }
        self.rests_on([Topic::Services, Topic::Nodes]);
        let catalog = &self.state.catalog;
        let mut tags = BTreeMap::<&str, BTreeSet<&str>>::new();
        for node in catalog.nodes() {
            let name = node.key();
            for service in catalog.services_on(&name) {
                // The selection can ask about the node, so the node must be visible too.
                if self.sees_placement(node, service)
                    && is_selected(node, selection)
                    && filter.matches(&Placement { node: node.clone(), service: service.clone() })
                {
                    tags.entry(&service.name)
                        .or_default()
                        .extend(service.tags.iter().map(String::as_str));
                }
            }
        }
        let owned = |tags: BTreeSet<&str>| tags.into_iter().map(String::from).collect();
        Ok(tags.into_iter().map(|(name, tags)| (name.into(), owned(tags))).collect())
    }

    pub(super) fn placements(
        &mut self,
        name: &ServiceName,
        tags: &[String],
        selection: &Selection,
    ) -> Result<Vec<Placement>> {
        let filter = compile_filter::<Placement>(&selection.filter)?;
        let mut placements = self.all_placements(name, selection, &[Topic::Service]);
        placements.retain(|placement| {
            is_wanted(&placement.node, &placement.service, tags, selection)
                && filter.matches(placement)
        });
        Ok(self.sorted(placements, selection, |placement| &placement.node.name))
    }

    /// Those that may be seen. The answer rests on `topics` of each service that is among them.
    fn all_placements(
        &mut self,
        name: &ServiceName,
        selection: &Selection,
        topics: &[fn(ServiceName) -> Topic],
    ) -> Vec<Placement> {
        let catalog = &self.state.catalog;
        let (names, mut found) = match selection.via {
            Via::Direct => ([name.clone()].into(), catalog.placements(name).collect()),
            _ if !self.sees(Resource::Service, name.as_str()) => {
                self.rests_on([Topic::MeshMembers(name.clone())]);
                Default::default()
            }
            Via::Mesh => self.mesh_placements(name),
            Via::Ingress => self.ingress_gateways(name),
        };
        self.rests_on(names.iter().flat_map(|name| topics.iter().map(|topic| topic(name.clone()))));
        found.retain(|at| self.sees_placement(&at.node, &at.service));
        for at in found.iter_mut().filter(|_| selection.central_defaults) {
            at.service = self.with_defaults(at.service.clone());
        }
        found
    }

    /// With the names of the services that they are, or could be, instances of.
    fn mesh_placements(&mut self, name: &ServiceName) -> (BTreeSet<ServiceName>, Vec<Placement>) {
        self.rests_on([Topic::MeshMembers(name.clone())]);
        let (mut names, gateways) = self.terminating_gateways(name);
        let mut found: Vec<_> = self.state.catalog.mesh_placements(name).collect();
        names.extend(found.iter().map(|at| at.service.key()));
        found.retain(|at| !at.service.is_outbound_only());
        found.extend(gateways);
        (names, found)
    }

    pub(super) fn instances(
        &mut self,
        name: &ServiceName,
        tags: &[String],
        worst: Status,
        selection: &Selection,
    ) -> Result<Vec<Instance>> {
        let filter = compile_filter::<Instance>(&selection.filter)?;
        let mut instances = self.all_instances(name, selection);
        instances.retain(|instance| {
            is_wanted(&instance.node, &instance.service, tags, selection)
                && instance.status() <= worst
                && filter.matches(instance)
        });
        Ok(self.sorted(instances, selection, |instance| &instance.node.name))
    }

    pub(super) fn all_instances(
        &mut self,
        name: &ServiceName,
        selection: &Selection,
    ) -> Vec<Instance> {
        let visible = self.all_placements(name, selection, &[Topic::Service, Topic::ServiceChecks]);
        let catalog = &self.state.catalog;
        let with_checks = |Placement { node, service }| {
            let key = node.key();
            let checks = catalog.checks_of(&key, "").chain(catalog.checks_of(&key, &service.id));
            Instance { checks: checks.cloned().collect(), node, service }
        };
        visible.into_iter().map(with_checks).collect()
    }

    pub(super) fn checks(
        &mut self,
        scope: &CheckScope,
        selection: &Selection,
    ) -> Result<Vec<Arc<Check>>> {
        let filter = compile_filter::<Check>(&selection.filter)?;
        let mut checks = self.checks_in_scope(scope);
        checks.retain(|check| self.sees_check(check) && filter.matches(check));
        if !selection.node_meta.is_empty() {
            self.rests_on([Topic::Nodes]);
            let node_of = |check: &Check| self.state.catalog.node(&NodeName::new(&check.node));
            checks.retain(|check| node_of(check).is_some_and(|node| is_selected(node, selection)));
        }
        Ok(self.sorted(checks, selection, |check| &check.node))
    }

    fn checks_in_scope(&mut self, scope: &CheckScope) -> Vec<Arc<Check>> {
        let catalog = &self.state.catalog;
        match scope {
            CheckScope::All => {
                self.rests_on(
                    [Status::Passing, Status::Warning, Status::Critical].map(Topic::Checks),
                );
                catalog.checks().cloned().collect()
            }
            CheckScope::Status(status) => {
                self.rests_on([Topic::Checks(*status)]);
                catalog.checks_in(*status).cloned().collect()
            }
            CheckScope::Node(node) => {
                self.rests_on([Topic::NodeChecks(node.clone())]);
                catalog.checks_on(node).cloned().collect()
            }
            CheckScope::Service(name) => {
                self.rests_on([Topic::ServiceChecks(name.clone())]);
                let checks_of = |at: Placement| catalog.checks_of(&at.node.key(), &at.service.id);
                catalog.placements(name).flat_map(checks_of).cloned().collect()
            }
        }
    }

    pub(super) fn address_owner(&mut self, address: IpAddr) -> Option<AddressOwner> {
        self.rests_on([Topic::Nodes, Topic::Services]);
        let catalog = &self.state.catalog;
        let node = catalog.node_at(address).filter(|node| self.sees(Resource::Node, &node.name));
        let service =
            || catalog.service_at(address).filter(|it| self.sees(Resource::Service, &it.name));
        let node = node.map(|node| AddressOwner::Node(node.name.clone()));
        node.or_else(|| Some(AddressOwner::Service(service()?.name.clone())))
    }
}

fn is_selected(node: &Node, selection: &Selection) -> bool {
    has_meta(node.meta.as_ref(), &selection.node_meta)
}

fn is_wanted(node: &Node, service: &Service, tags: &[String], selection: &Selection) -> bool {
    is_selected(node, selection) && tags.iter().all(|tag| service.has_tag(tag))
}
