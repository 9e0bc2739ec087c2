//! What differs between this agent and the catalog.

use std::sync::Arc;

use tribune_model::{AGENT_ALIVE_CHECK, Check, Node, NodeServices, SERVER_SERVICE, Service};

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
        if state.service(&theirs.id).is_some_and(|it| it.as_registered() == theirs.as_registered())
        {
            differing.services.remove(&theirs.id);
        } else {
            differing.services.insert(theirs.id.clone());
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
    for removal in state.registry.removals.values() {
        match removal.check_id.as_str() {
            "" => differing.services.insert(removal.service_id.clone()),
            id => differing.checks.insert(id.into()),
        };
    }
    state.unpushed.node |= differing.node;
    state.unpushed.services.append(&mut differing.services);
    state.unpushed.checks.append(&mut differing.checks);
}
