//! What differs between this agent and the catalog, and the writes that would mend it.

use std::sync::Arc;

use tribune_model::{
    AGENT_ALIVE_CHECK, Check, Node, NodeServices, Registration, Request, SERVER_SERVICE, Service,
};

use super::Ticket;
use crate::state::{LocalState, Unpushed};

/// With `enable_tag_override` the catalog's tags win, until the service is registered again.
/// `listed` was read after `delivered`, and may predate later registrations.
pub(super) fn adopt_overridden_tags(
    state: &mut LocalState,
    listed: Option<&NodeServices>,
    delivered: Option<Ticket>,
) -> bool {
    state.retagged.retain(|_, ticket| Some(*ticket) > delivered);
    let mut adopted = false;
    for theirs in listed.iter().flat_map(|listed| &listed.services) {
        if let Some(ours) = state.service(&theirs.id)
            && ours.enable_tag_override
            && ours.tags != theirs.tags
            && !state.retagged.contains_key(&theirs.id)
        {
            let service = Service { tags: theirs.tags.clone(), ..Service::clone(ours) };
            state.overridden.insert(theirs.id.clone(), Arc::new(service));
            adopted = true;
        }
    }
    adopted
}

pub(super) fn mark(state: &mut LocalState, listed: Option<&NodeServices>, checks: &[Arc<Check>]) {
    let mut differing = Unpushed {
        node: listed.is_none_or(|listed| {
            // Servers fill in the datacenter.
            let datacenter = state.node.datacenter.clone();
            state.node
                != Node {
                    datacenter,
                    create_index: 0,
                    modify_index: 0,
                    ..Node::clone(&listed.node)
                }
        }),
        services: state.registry.services.keys().cloned().collect(),
        checks: state.registry.checks.keys().cloned().collect(),
    };
    // The leader keeps the server's own service, and each node's liveness.
    let services = listed.iter().flat_map(|listed| &listed.services);
    for theirs in services.filter(|service| service.id != SERVER_SERVICE) {
        let unindexed = Service { create_index: 0, modify_index: 0, ..Service::clone(theirs) };
        if state.service(&theirs.id).is_some_and(|ours| **ours == unindexed) {
            differing.services.remove(&theirs.id);
        } else {
            differing.services.insert(unindexed.id);
        }
    }
    for theirs in checks.iter().filter(|check| check.id != AGENT_ALIVE_CHECK) {
        let unindexed = Check { create_index: 0, modify_index: 0, ..Check::clone(theirs) };
        if state
            .registry
            .checks
            .get(&theirs.id)
            .is_some_and(|ours| state.published(&ours.value) == unindexed)
        {
            differing.checks.remove(&theirs.id);
        } else {
            differing.checks.insert(unindexed.id);
        }
    }
    state.unpushed.node |= differing.node;
    state.unpushed.services.append(&mut differing.services);
    state.unpushed.checks.append(&mut differing.checks);
}

/// The writes for what is unpushed, in three phases. A service arrives with its checks and leaves
/// before them, so that no instance is ever listed without them, and so taken for healthy.
pub(super) fn plan(state: &mut LocalState, compared: bool) -> [Vec<Request>; 3] {
    let Unpushed { node: node_differs, mut services, checks } = std::mem::take(&mut state.unpushed);
    let (registry, node) = (&state.registry, state.node.key());
    if !compared {
        // The catalog may lack a check's service. Sending that too must not undo overridden tags.
        let owners = checks
            .iter()
            .filter_map(|id| state.service(&registry.checks.get(id)?.value.service_id));
        services.extend(
            owners.filter(|owner| !owner.enable_tag_override).map(|owner| owner.id.clone()),
        );
    }
    let register = |service: Option<Service>, checks: Vec<Check>| {
        let node = state.node.clone();
        Request::Register(Box::new(Registration { node, skip_node_update: false, service, checks }))
    };
    let (mut additions, mut removals) = (Vec::new(), Vec::new());
    for id in &services {
        match state.service(id) {
            Some(service) => {
                let checks = registry.checks_of(id).map(|check| state.published(&check.value));
                additions.push(register(Some(Service::clone(service)), checks.collect()));
            }
            None => {
                removals.push(Request::DeregisterService { node: node.clone(), id: id.clone() })
            }
        }
    }
    let mut orphaned = Vec::new();
    for id in checks {
        match registry.checks.get(&id).map(|check| &check.value) {
            Some(check) if services.contains(&check.service_id) => {}
            Some(check) => additions.push(register(None, vec![state.published(check)])),
            None => orphaned.push(Request::DeregisterCheck { node: node.clone(), id }),
        }
    }
    if node_differs && additions.is_empty() {
        additions.push(register(None, Vec::new()));
    }
    [additions, removals, orphaned]
}
