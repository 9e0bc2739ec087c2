//! The replicated state machine: commands in, a new state and changed topics out.
//!
//! A [`State`] is immutable in effect: cloning is constant time, so one writer applies commands
//! and publishes each new root, and readers and snapshots take no lock. Nothing here reads a
//! clock or rolls a die; the leader puts both into the [`Command`].

mod acl;
mod admit;
mod command;
mod history;
mod import;
mod mesh;
mod read;
mod receipts;
mod restore;
mod snapshot;
mod tables;
mod template;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;
use tribune_model::{
    AutopilotConfig, ConfigEntry, EntryBody, EntryKind, Error, Index, NodeCoordinate, NodeName,
    Outcome, Result, SERVER_SERVICE, ServiceKind, ServiceName, Usage, WriteId,
};
use tribune_routing::Entries as _;

pub use acl::{AclChange, Fact, Need, Review, Viewer, admit_acl, builtin_records, query_needs};
pub use admit::{Admission, admit, admit_txn};
pub use command::{Change, Command, decode_outcome, encode_outcome};
pub use history::Topic;
pub use import::Import;
pub use mesh::{Authority, MeshChange};
pub use read::Reading;
pub use restore::RestoreStep;
pub use snapshot::{RawRecord, RecordReader};
pub use write::Applied;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    history: history::History,
    catalog: tables::Catalog,
    kv: tables::Kv,
    sessions: tables::Sessions,
    queries: tables::Queries,
    coordinates: OrdMap<NodeName, Arc<NodeCoordinate>>,
    authority: Option<Arc<Authority>>,
    entries: mesh::Entries,
    virtual_ips: mesh::VirtualIps,
    /// Whether a connection that no intention names is allowed, as the leader's settings have it.
    allows_others: bool,
    /// `None` until an operator sets it; the leader's own configuration applies meanwhile.
    autopilot: Option<Arc<AutopilotConfig>>,
    acl: acl::Acl,
    receipts: receipts::Receipts,
    staged: Option<Arc<restore::Staged>>,
}

impl State {
    /// The index of the last change to anything.
    pub fn index(&self) -> Index {
        self.history.index
    }

    /// Whether nothing has ever been written.
    pub fn is_blank(&self) -> bool {
        self.history.index == history::History::default().index
    }

    /// The outcome that a write already has, if this is not its first attempt.
    pub fn receipt(&self, id: WriteId) -> Option<Result<Outcome>> {
        self.receipts.earlier(id)
    }

    /// Without one it fails as if there were no leader, since the leader is about to make it.
    pub fn authority(&self) -> Result<&Authority> {
        self.authority.as_deref().ok_or(Error::NoLeader)
    }

    pub fn allows_others(&self) -> bool {
        self.allows_others
    }

    /// Whether there is an entry of its kind and name.
    pub fn has_entry(&self, like: &ConfigEntry) -> bool {
        let (kind, name) = like.key();
        self.entries.get(kind, &name).is_some()
    }

    /// The DNS names that an ingress gateway's entry gives it.
    pub fn ingress_hosts(&self, gateway: &ServiceName) -> BTreeSet<String> {
        match self.entries.get(EntryKind::IngressGateway, gateway).map(|entry| &entry.body) {
            Some(EntryBody::IngressGateway(gateway)) => gateway.hosts(),
            _ => BTreeSet::new(),
        }
    }

    pub fn autopilot(&self) -> Option<&AutopilotConfig> {
        self.autopilot.as_deref()
    }

    pub fn usage(&self) -> Usage {
        let count = |kind| self.catalog.count_of(kind);
        Usage {
            nodes: self.catalog.node_count(),
            services: self.catalog.tags().service_count(),
            service_instances: self.catalog.service_count(),
            server_instances: self.catalog.placements(&ServiceName::new(SERVER_SERVICE)).count(),
            proxy_instances: count(ServiceKind::ConnectProxy),
            native_instances: self
                .catalog
                .mesh_count()
                .saturating_sub(count(ServiceKind::ConnectProxy)),
            api_gateways: count(ServiceKind::ApiGateway),
            ingress_gateways: count(ServiceKind::IngressGateway),
            terminating_gateways: count(ServiceKind::TerminatingGateway),
            kv_entries: self.kv.len(),
        }
    }
}
