//! The delta protocol: which resources a proxy is sent, and in what order.
//!
//! Clusters go first, then their endpoints and secrets, and a listener or its routes once their
//! clusters are acknowledged. A cluster is removed only after all that used it. Endpoints and
//! secrets wait for nothing, because Envoy acknowledges no cluster until it has them.

mod ledger;
#[cfg(test)]
mod tests;

use envoy_types::pb::envoy::service::discovery::v3::{
    self as discovery, DeltaDiscoveryRequest, DeltaDiscoveryResponse,
};

use self::ledger::{Batch, Ledger};
use crate::resources::{ByKind, Kind, Resources};

#[derive(Default)]
pub struct Delta {
    ledgers: ByKind<Ledger>,
    last_nonce: u64,
}

/// Each version of a resource is reported once.
#[derive(Debug, PartialEq)]
pub struct Rejection {
    pub kind: Kind,
    /// Empty if what was rejected is a removal.
    pub name: String,
    pub message: String,
}

impl Delta {
    /// Fails if the proxy asks for more than any plan has.
    pub fn receive(&mut self, request: DeltaDiscoveryRequest) -> Result<Option<Rejection>, String> {
        let Some(kind) = Kind::of(&request.type_url) else { return Ok(None) };
        let ledger = &mut self.ledgers[kind];
        let rejection = match request.error_detail {
            Some(error) => (ledger.reject(&request.response_nonce)).map(|name| Rejection {
                kind,
                name,
                message: error.message,
            }),
            None => {
                ledger.accept(kind, &request.response_nonce);
                None
            }
        };
        if !kind.is_wildcard() {
            ledger
                .subscribe(request.resource_names_subscribe, &request.resource_names_unsubscribe)?;
        }
        // A cluster may have been left warming, and only its endpoints would end that.
        let is_believed = kind != Kind::Endpoints;
        ledger.open(request.initial_resource_versions.into_iter().filter(|_| is_believed));
        Ok(rejection)
    }

    pub fn still_rejects(&self, rejection: &Rejection) -> bool {
        self.ledgers[rejection.kind].has_rejected_any(&rejection.name)
    }

    /// Fails closed: intentions that cannot be applied must not leave the old ones in force.
    pub fn withdraw_rejected(&self, resources: &mut Resources) {
        resources.withdraw_guards(|kind, name, it| self.ledgers[kind].has_rejected(name, it));
    }

    /// The next response, if one is due. Each type has one at a time awaiting its answer.
    pub fn respond(&mut self, resources: &Resources) -> Option<DeltaDiscoveryResponse> {
        let (kind, batch) =
            Kind::ALL.into_iter().find_map(|kind| Some((kind, self.due(kind, resources)?)))?;
        self.last_nonce += 1;
        let nonce = self.last_nonce.to_string();
        self.ledgers[kind].record(&nonce, &batch);
        if kind == Kind::Cluster {
            // A changed cluster warms until it is sent its endpoints again, and does not ask.
            batch.changed.iter().for_each(|(name, _)| self.ledgers[Kind::Endpoints].forget(name));
        }
        let changed = batch.changed.iter().map(|(name, resource)| discovery::Resource {
            name: (*name).clone(),
            version: resource.version.clone(),
            resource: Some(resource.body.clone()),
            ..Default::default()
        });
        Some(DeltaDiscoveryResponse {
            type_url: kind.type_url().into(),
            resources: changed.collect(),
            removed_resources: batch.removed,
            nonce,
            ..Default::default()
        })
    }

    fn due<'a>(&self, kind: Kind, resources: &'a Resources) -> Option<Batch<'a>> {
        let ledger = Some(&self.ledgers[kind]).filter(|ledger| ledger.is_idle())?;
        let mut batch = ledger.difference(kind, &resources[kind]);
        match kind {
            Kind::Cluster if !batch.removed.is_empty() && !self.has_users(resources) => {
                batch.removed.clear();
            }
            Kind::Listener | Kind::Routes => {
                let count = batch.changed.len();
                batch.changed.retain(|(_, it)| {
                    it.clusters.iter().all(|name| self.has_cluster(name, resources))
                });
                if batch.changed.len() < count {
                    // Envoy calls itself ready after its first listeners, so those come together.
                    if kind == Kind::Listener && !ledger.is_answered() {
                        return None;
                    }
                    // A listener that is held back may be taking over one's address.
                    batch.removed.clear();
                }
            }
            _ => {}
        }
        let is_owed = kind.is_wildcard() && !ledger.is_answered();
        (is_owed || !batch.is_empty()).then(|| ledger.isolate(batch))
    }

    fn has_cluster(&self, name: &str, resources: &Resources) -> bool {
        let cluster = resources[Kind::Cluster].get(name);
        cluster.is_none_or(|cluster| self.ledgers[Kind::Cluster].is_settled(name, cluster))
    }

    /// Whether the proxy has the present listeners and routes, and so needs no older cluster.
    fn has_users(&self, resources: &Resources) -> bool {
        let (listeners, routes) = (&self.ledgers[Kind::Listener], &self.ledgers[Kind::Routes]);
        let is_current = |kind| self.ledgers[kind].difference(kind, &resources[kind]).is_empty();
        // A proxy that has reconnected may not have asked for its routes again yet.
        let has_routes =
            resources[Kind::Routes].is_empty() || routes.is_idle() && is_current(Kind::Routes);
        let keeps_old_routes =
            resources[Kind::Routes].iter().any(|(name, it)| routes.has_rejected(name, it));
        listeners.is_idle() && is_current(Kind::Listener) && has_routes && !keeps_old_routes
    }
}
