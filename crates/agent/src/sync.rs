//! Bringing the catalog into line with this agent, by difference.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tribune_model::{
    AGENT_ALIVE_CHECK, Answer, Check, CheckScope, Node, NodeServices, Query, Registration, Request,
    Result, SERVER_SERVICE, Selection, Service,
};
use tribune_seam::Caller;

use crate::Inner;
use crate::state::{LocalState, Unpushed};

const CONCURRENT_WRITES: usize = 64;

impl Inner {
    /// Sends the changes that are waiting. If any fails, the next reconciliation finds it again.
    pub(crate) async fn push(&self) {
        let _in_order = self.pushing.lock().await;
        let phases = plan(&mut self.state.lock());
        let mut failures = Vec::new();
        for requests in phases {
            let writes = stream::iter(requests).map(|request| async {
                self.cluster.write(&Caller::default(), request).await.err()
            });
            let results: Vec<_> = writes.buffer_unordered(CONCURRENT_WRITES).collect().await;
            failures.extend(results.into_iter().flatten());
        }
        if let Some(error) = failures.first() {
            tracing::warn!(%error, failed = failures.len(), "failed to update the catalog; will retry");
            self.state.lock().diverged = true;
        }
    }

    /// Compares everything with the catalog, which others can write to too, and mends it.
    pub(crate) async fn reconcile(&self) {
        if let Err(error) = self.compare_with_catalog().await {
            tracing::warn!(%error, "failed to read this node from the catalog; will retry");
            self.state.lock().diverged = true;
        }
        self.push().await;
    }

    async fn compare_with_catalog(&self) -> Result<()> {
        // No edit or push may fall between reading the catalog and comparing with it.
        let _no_edits = self.runners.lock().await;
        let _no_pushes = self.pushing.lock().await;
        let (caller, node) = (Caller::default(), self.state.lock().node.key());
        let checks = Query::Checks(CheckScope::Node(node.clone()), Selection::default());
        let services = self
            .cluster
            .read(&caller, &Query::NodeServices { node, filter: String::new() })
            .await?;
        let checks = self.cluster.read(&caller, &checks).await?;
        if let (Answer::NodeServices(listed), Answer::Checks(checks)) =
            (services.answer(), checks.answer())
        {
            let mut state = self.state.lock();
            state.diverged = false;
            if adopt_overridden_tags(&mut state, listed.as_ref()) {
                self.service_changes.send_replace(());
            }
            mark_differences(&mut state, listed.as_ref(), checks);
        }
        Ok(())
    }
}

/// With `enable_tag_override` the catalog's tags win, until the service is registered again.
fn adopt_overridden_tags(state: &mut LocalState, listed: Option<&NodeServices>) -> bool {
    let mut adopted = false;
    for theirs in listed.iter().flat_map(|listed| &listed.services) {
        if let Some(ours) = state.registry.services.get_mut(&theirs.id)
            && ours.value.enable_tag_override
            && ours.value.tags != theirs.tags
            && !state.unpushed.services.contains(&theirs.id)
        {
            Arc::make_mut(&mut ours.value).tags.clone_from(&theirs.tags);
            adopted = true;
        }
    }
    adopted
}

fn mark_differences(state: &mut LocalState, listed: Option<&NodeServices>, checks: &[Arc<Check>]) {
    let mut differing = Unpushed {
        node: listed.is_none_or(|listed| {
            state.node != Node { create_index: 0, modify_index: 0, ..Node::clone(&listed.node) }
        }),
        services: state.registry.services.keys().cloned().collect(),
        checks: state.registry.checks.keys().cloned().collect(),
    };
    // The leader keeps the server's own service, and each node's liveness.
    let services = listed.iter().flat_map(|listed| &listed.services);
    for theirs in services.filter(|service| service.id != SERVER_SERVICE) {
        let unindexed = Service { create_index: 0, modify_index: 0, ..Service::clone(theirs) };
        if state.registry.services.get(&theirs.id).is_some_and(|ours| *ours.value == unindexed) {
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
fn plan(state: &mut LocalState) -> [Vec<Request>; 3] {
    let Unpushed { node: node_differs, services, checks } = std::mem::take(&mut state.unpushed);
    let (registry, node) = (&state.registry, state.node.key());
    let register = |service: Option<Service>, checks: Vec<Check>| {
        let node = state.node.clone();
        Request::Register(Box::new(Registration { node, skip_node_update: false, service, checks }))
    };
    let (mut additions, mut removals) = (Vec::new(), Vec::new());
    for id in &services {
        match registry.services.get(id) {
            Some(service) => {
                let checks = registry.checks_of(id).map(|check| state.published(&check.value));
                additions.push(register(Some(Service::clone(&service.value)), checks.collect()));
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
