//! Applying a command: all of it under one index, or none of it.

mod catalog;
mod checks;
mod kv;
mod queries;
mod sessions;
mod txn;

use std::collections::BTreeSet;
use std::sync::Arc;

use tribune_model::{
    AclPolicy, AclRole, AclToken, AuthMethod, AutopilotConfig, BindingRule, CaConfig, Check,
    ConfigEntry, Error, Index, KvEntry, Node, NodeCoordinate, NodeName, Outcome, PreparedQuery,
    Request, Result, Service, TxnOp, TxnOutcome,
};

use crate::{Change, Command, State, Topic};

#[derive(Debug, PartialEq)]
pub struct Applied {
    pub outcome: Result<Outcome>,
    /// If empty, no index changed, unless this was a prune or a restore.
    pub topics: BTreeSet<Topic>,
}

impl State {
    pub fn apply(&mut self, Command { now_ms, id, facts, change }: Command) -> Applied {
        if let Some(outcome) = id.and_then(|id| self.receipts.earlier(id)) {
            return Applied { outcome, topics: BTreeSet::new() };
        }
        if !facts.iter().all(|fact| self.bears_out(fact)) {
            // No receipt, so that a retry is judged afresh.
            let reason = "What the request concerns changed while it was being authorized";
            return Applied {
                outcome: Err(Error::Interrupted(reason.into())),
                topics: BTreeSet::new(),
            };
        }
        let applied = self.change(change, now_ms);
        if let Some(id) = id {
            self.receipts.keep(id, now_ms, applied.outcome.clone());
        }
        applied
    }

    fn change(&mut self, change: Change, now_ms: u64) -> Applied {
        let mut draft = Draft::of(self, now_ms);
        let outcome = match change {
            Change::Request(request) => draft.request(request),
            Change::Acl(change) => draft.acl(change),
            Change::Prune { up_to } => Ok(draft.prune(up_to)),
            Change::Mesh(change) => Ok(draft.mesh_change(change)),
            Change::Restore { id, step } => return self.restore(id, step),
        };
        if matches!(outcome, Err(_) | Ok(Outcome::Declined | Outcome::Txn(Err(_)))) {
            return Applied { outcome, topics: BTreeSet::new() };
        }
        *self = draft.state;
        if !draft.touched.is_empty() {
            self.record(draft.index, draft.touched.iter());
        }
        Applied { outcome, topics: draft.touched }
    }

    /// Runs a transaction and keeps none of it, which suits one that only reads.
    pub fn evaluate(&self, ops: Vec<TxnOp>) -> TxnOutcome {
        Draft::of(self, 0).txn(ops)
    }
}

/// The next state, while it is being written. Dropping it is the rollback.
pub(crate) struct Draft {
    pub state: State,
    pub index: Index,
    pub now_ms: u64,
    touched: BTreeSet<Topic>,
}

impl Draft {
    fn of(state: &State, now_ms: u64) -> Self {
        Self { state: state.clone(), index: state.index() + 1, now_ms, touched: BTreeSet::new() }
    }

    pub fn touch(&mut self, topics: impl IntoIterator<Item = Topic>) {
        self.touched.extend(topics);
    }

    fn request(&mut self, request: Request) -> Result<Outcome> {
        match request {
            Request::Register(registration) => self.register(*registration)?,
            Request::DeregisterNode(node) => self.delete_node(&node),
            Request::DeregisterService { node, id } => self.delete_service(&node, &id),
            Request::DeregisterCheck { node, id } => self.delete_check(&node, &id),
            // The leader turns these into `Change::Acl`.
            Request::Acl(_) => return Err(Error::unexpected()),
            Request::Mesh(request) => return self.mesh_request(*request),
            Request::Kv(op) => return self.lone_kv(op),
            Request::Txn(ops) => return Ok(Outcome::Txn(self.txn(ops))),
            Request::CreateSession(session) => {
                return self.create_session(*session).map(Outcome::Created);
            }
            Request::DestroySession(id) => self.end_session(&id),
            Request::CreateQuery(query) => return self.put_query(*query).map(Outcome::Created),
            Request::UpdateQuery(query) => self.update_query(*query)?,
            Request::DeleteQuery(id) => self.delete_query(&id)?,
            Request::UpdateCoordinate(coordinate) => self.put_coordinate(*coordinate),
            Request::SetAutopilot { config, expected } => {
                return Ok(self.set_autopilot(*config, expected));
            }
        }
        Ok(Outcome::Done)
    }

    /// A coordinate may arrive after its node has gone; then it is dropped.
    fn put_coordinate(&mut self, coordinate: NodeCoordinate) {
        let node = NodeName::new(&coordinate.node);
        let unchanged = self.state.coordinates.get(&node).is_some_and(|old| **old == coordinate);
        if self.state.catalog.node(&node).is_some() && !unchanged {
            self.state.coordinates.insert(node, Arc::new(coordinate));
            self.touch([Topic::Coordinates]);
        }
    }

    fn set_autopilot(&mut self, config: AutopilotConfig, expected: Option<Index>) -> Outcome {
        let stored = self.state.autopilot.as_ref();
        let current = stored.map_or(AutopilotConfig::UNSET_INDEX, |stored| stored.modify_index);
        if expected.is_some_and(|expected| expected != current) {
            return Outcome::Declined;
        }
        if let Revision::Changed(config) = self.revise(stored, config) {
            self.state.autopilot = Some(config);
            self.touch([Topic::Autopilot]);
        }
        Outcome::Done
    }

    fn prune(&mut self, up_to: Index) -> Outcome {
        self.state.receipts.forget_idle(self.now_ms);
        let pending = self.state.kv.lock_delays.iter().filter(|(_, until)| **until > self.now_ms);
        self.state.kv.lock_delays = pending.map(|(key, until)| (key.clone(), *until)).collect();
        self.release_virtual_ips(up_to);
        // No other answer changes, so nobody is woken. But indexes do, and caches must notice.
        if self.state.forget_deletions(up_to) {
            self.state.record(self.index, [].iter());
        }
        Outcome::Done
    }

    /// Of the services that the mesh no longer reaches, and that have had no instance since `up_to`.
    fn release_virtual_ips(&mut self, up_to: Index) {
        let before = self.state.clone();
        for (name, _) in before.virtual_ips.all() {
            let emptied_at = before.last_change(&[Topic::MeshMembers(name.clone())]);
            if emptied_at <= up_to && !before.is_reachable(name) {
                self.state.virtual_ips.release(name);
                self.touch([Topic::MeshAddresses]);
            }
        }
    }

    /// `new` with its indexes set, or the old record itself if nothing else differs.
    pub fn revise<T: Record>(&self, old: Option<&Arc<T>>, mut new: T) -> Revision<T> {
        let (created, modified) = old.map_or((self.index, self.index), |old| old.indexes());
        new.set_indexes(created, modified);
        if let Some(old) = old.filter(|old| ***old == new) {
            return Revision::Same(old.clone());
        }
        new.set_indexes(created, self.index);
        Revision::Changed(Arc::new(new))
    }
}

pub(crate) enum Revision<T> {
    Same(Arc<T>),
    Changed(Arc<T>),
}

/// Whatever has a `CreateIndex` and a `ModifyIndex`.
pub(crate) trait Record: PartialEq {
    fn indexes(&self) -> (Index, Index);
    fn set_indexes(&mut self, created: Index, modified: Index);
}

macro_rules! records {
    ($($record:ty),+) => {$(
        impl Record for $record {
            fn indexes(&self) -> (Index, Index) {
                (self.create_index, self.modify_index)
            }

            fn set_indexes(&mut self, created: Index, modified: Index) {
                (self.create_index, self.modify_index) = (created, modified);
            }
        }
    )+};
}
records!(Node, Service, Check, KvEntry, PreparedQuery, AutopilotConfig);
records!(AclToken, AclPolicy, AclRole, AuthMethod, BindingRule, ConfigEntry, CaConfig);

/// Whether a compare-and-set that expects `index` may go ahead. 0 expects no record.
pub(crate) fn is_current<T: Record>(record: Option<&Arc<T>>, index: Index) -> bool {
    record.map_or(0, |record| record.indexes().1) == index
}

fn missing_node(node: &str) -> Error {
    Error::Rejected(format!("Missing node registration: register node {node:?} first"))
}
