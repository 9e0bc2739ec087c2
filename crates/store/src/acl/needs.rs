//! What a token must be allowed for each query, request and call. Every `match` here is
//! exhaustive, so that a new one cannot compile without its rule.

use std::fmt;
use std::sync::Arc;

use tribune_model::Access::{List, Read, Write};
use tribune_model::{
    Access, AclQuery, AclRequest, Authorizer, Call, CatalogVerb, Check, KvOp, KvVerb, Node,
    NodeName, Permission, PreparedQuery, Query, Registration, Request, Resource, Service, Status,
    TxnOp, Via,
};

use super::facts::{Fact, Subject, is_named};
use crate::State;
use crate::mesh::mesh_query_needs;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Has(Permission),
    Either(Permission, Permission),
    /// On the name and on everything that starts with it.
    Throughout(Permission),
}

impl Need {
    pub(crate) fn of(resource: Resource, access: Access, name: &str) -> Self {
        Self::Has(permission(resource, access, name))
    }

    pub fn is_met(&self, authorizer: &Authorizer) -> bool {
        let has = |it: &Permission| authorizer.allows(it.resource, it.access, &it.name);
        match self {
            Self::Has(permission) => has(permission),
            Self::Either(one, other) => has(one) || has(other),
            Self::Throughout(it) => authorizer.allows_all(it.resource, it.access, &it.name),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Has(permission) => permission.fmt(f),
            Self::Either(one, other) => write!(f, "{one}, and {other} would do as well"),
            Self::Throughout(permission) => write!(f, "{permission} or on something under it"),
        }
    }
}

fn permission(resource: Resource, access: Access, name: &str) -> Permission {
    Permission { resource, access, name: name.into() }
}

/// What it takes to ask at all. Whatever needs nothing here is filtered as it is read.
pub fn query_needs(query: &Query, key_list_policy: bool) -> Vec<Need> {
    let needed = match query {
        Query::Mesh(query) => return mesh_query_needs(query),
        Query::Instances { service, selection, .. } if selection.via != Via::Direct => {
            permission(Resource::Service, Read, service.as_str())
        }
        Query::Key(key) => permission(Resource::Key, Read, key),
        Query::Tree(prefix) | Query::Keys { prefix, .. } if key_list_policy => {
            permission(Resource::Key, List, prefix)
        }
        Query::Acl(
            AclQuery::GrantsOfAccessor(_)
            | AclQuery::Record(..)
            | AclQuery::Named(..)
            | AclQuery::List(..),
        ) => permission(Resource::Acl, Read, ""),
        Query::Tree(_)
        | Query::Keys { .. }
        | Query::Nodes(_)
        | Query::Node(_)
        | Query::NodeServices { .. }
        | Query::Services(_)
        | Query::Summaries
        | Query::Placements { .. }
        | Query::Instances { .. }
        | Query::Checks(..)
        | Query::AddressOwner(_)
        | Query::Sessions(_)
        | Query::PreparedQueries(_)
        | Query::Explain(_)
        | Query::Execute { .. }
        | Query::Coordinates(_) => return Vec::new(),
        // Public, and a secret's holder may know what it allows.
        Query::CaRoots | Query::Acl(AclQuery::GrantsOfSecret(_)) => return Vec::new(),
    };
    vec![Need::Has(needed)]
}

/// Gathers what a request needs, and the facts that this rests on.
pub struct Review<'a> {
    state: &'a State,
    /// Each with the position of its operation, in a transaction. A request that needs nothing
    /// concerns nothing that exists, or brings its own credentials.
    pub needs: Vec<(usize, Need)>,
    pub facts: Vec<Fact>,
    position: usize,
    /// The services that the request itself registers.
    registered: Vec<(NodeName, String)>,
}

impl<'a> Review<'a> {
    fn new(state: &'a State) -> Self {
        Self { state, needs: Vec::new(), facts: Vec::new(), position: 0, registered: Vec::new() }
    }

    /// Of a request that has been admitted. One that repeats its node as it stands is made to skip
    /// the node, so that it needs no right to change it.
    pub fn of_request(state: &'a State, request: &mut Request) -> Self {
        let mut review = Self::new(state);
        match request {
            Request::Register(registration) => review.registration(registration),
            Request::DeregisterNode(node) => review.need(Resource::Node, Write, node.as_str()),
            Request::DeregisterService { node, id } => {
                review.removal(node, Subject::Service(node.clone(), id.clone()))
            }
            Request::DeregisterCheck { node, id } => {
                review.removal(node, Subject::Check(node.clone(), id.clone()))
            }
            Request::Kv(op) => review.kv(op),
            Request::Txn(ops) => review.txn(ops),
            Request::CreateSession(session) => review.need(Resource::Session, Write, &session.node),
            Request::DestroySession(id) => review.session(id),
            Request::CreateQuery(query) => review.new_query(query),
            Request::UpdateQuery(query) => {
                review.old_query(&query.id);
                review.new_query(query);
            }
            Request::DeleteQuery(id) => review.old_query(id),
            Request::UpdateCoordinate(update) => review.need(Resource::Node, Write, &update.node),
            Request::Mesh(request) => review.mesh(request),
            Request::SetAutopilot { .. } => review.need(Resource::Operator, Write, ""),
            Request::Acl(
                AclRequest::Bootstrap(_) | AclRequest::Login { .. } | AclRequest::Logout,
            ) => {}
            Request::Acl(
                AclRequest::Create(_)
                | AclRequest::Update(_)
                | AclRequest::Delete(..)
                | AclRequest::CloneToken { .. },
            ) => {
                review.need(Resource::Acl, Write, "");
            }
        }
        review
    }

    pub fn of_call(state: &'a State, call: &Call) -> Self {
        let mut review = Self::new(state);
        match call {
            Call::RenewSession(id) => review.session(id),
            Call::ReadTxn(ops) => review.txn(ops),
            Call::RaftConfiguration | Call::AutopilotConfig | Call::ClusterHealth | Call::Usage => {
                review.need(Resource::Operator, Read, "");
            }
            Call::RemoveServer(_) | Call::TransferLeadership(_) => {
                review.need(Resource::Operator, Write, "")
            }
            Call::Sign { subject: tribune_model::Subject::Service(name), .. }
            | Call::Sign {
                subject: tribune_model::Subject::Ingress { service: name, .. }, ..
            } => {
                review.need(Resource::Service, Write, name.as_str());
            }
            Call::Sign { subject: tribune_model::Subject::Agent(node), .. } => {
                review.need(Resource::Node, Write, node);
            }
            // Both tell only what gossip tells every member.
            Call::Status | Call::Standing => {}
        }
        review
    }

    pub(crate) fn need(&mut self, resource: Resource, access: Access, name: &str) {
        self.needs.push((self.position, Need::of(resource, access, name)));
    }

    pub(crate) fn look_up(&mut self, subject: Subject) -> Option<String> {
        let name = self.state.name_behind(&subject);
        self.facts.push(Fact(subject, name.clone()));
        name
    }

    fn registration(&mut self, registration: &mut Registration) {
        let Registration { node, skip_node_update, service, checks } = registration;
        let is_unchanged = |old: &Node| {
            *old == Node {
                create_index: old.create_index,
                modify_index: old.modify_index,
                ..node.clone()
            }
        };
        let leaves_node =
            self.state.node(&node.key()).is_some_and(|old| *skip_node_update || is_unchanged(old));
        if leaves_node && (service.is_some() || !checks.is_empty()) {
            self.look_up(Subject::Node(node.key()));
            *skip_node_update = true;
        } else {
            self.node(node, Write);
        }
        service.iter().for_each(|service| self.new_service(&node.name, service));
        checks.iter().for_each(|check| self.new_check(check));
    }

    fn node(&mut self, node: &Node, access: Access) {
        // Its ID finds, and on a write renames, the node that has it.
        let holder =
            if node.id.is_empty() { None } else { self.look_up(Subject::NodeId(node.id.clone())) };
        holder.iter().for_each(|holder| self.need(Resource::Node, access, holder));
        if holder.is_none() || !node.name.is_empty() {
            self.need(Resource::Node, access, &node.name);
        }
    }

    fn new_service(&mut self, node: &str, service: &Service) {
        let node = NodeName::new(node);
        self.need(Resource::Service, Write, &service.name);
        if let Some(replaced) = self.look_up(Subject::Service(node.clone(), service.id.clone())) {
            self.need(Resource::Service, Write, &replaced);
        }
        // A proxy takes its destination's connections, and replacing one takes them away.
        let stood_for = self.look_up(Subject::MeshName(node.clone(), service.id.clone()));
        for name in service.mesh_name().into_iter().chain(stood_for.as_deref()) {
            self.need(Resource::Service, Write, name);
        }
        self.registered.push((node, service.id.clone()));
    }

    fn new_check(&mut self, check: &Check) {
        let node = NodeName::new(&check.node);
        // Else a service whose token is gone would be listed as healthy for ever.
        let is_failing = |old: &Arc<Check>| {
            old.service_id == check.service_id && check.status == Status::Critical
        };
        if self.state.catalog.check(&node, &check.id).is_some_and(is_failing) {
            return self.removal(&node, Subject::Check(node.clone(), check.id.clone()));
        }
        if check.service_id.is_empty() {
            self.need(Resource::Node, Write, &check.node);
        } else if !self.registered.contains(&(node.clone(), check.service_id.clone())) {
            let service = self.look_up(Subject::Service(node.clone(), check.service_id.clone()));
            self.service_or_node(service, &node, Write);
        }
        if let Some(replaced) = self.look_up(Subject::Check(node.clone(), check.id.clone())) {
            self.service_or_node(Some(replaced), &node, Write);
        }
    }

    /// On the service if there is one, and otherwise on the node.
    fn service_or_node(&mut self, service: Option<String>, node: &NodeName, access: Access) {
        match service.filter(|name| !name.is_empty()) {
            Some(name) => self.need(Resource::Service, access, &name),
            None => self.need(Resource::Node, access, node.as_str()),
        }
    }

    /// A node's owner may remove anything on it, such as a service whose own token is gone.
    fn removal(&mut self, node: &NodeName, subject: Subject) {
        let on_node = permission(Resource::Node, Write, node.as_str());
        let need = match self.look_up(subject).filter(|name| !name.is_empty()) {
            Some(service) => Need::Either(permission(Resource::Service, Write, &service), on_node),
            None => Need::Has(on_node),
        };
        self.needs.push((self.position, need));
    }

    fn kv(&mut self, KvOp { verb, key, .. }: &KvOp) {
        match verb {
            KvVerb::DeleteTree => self
                .needs
                .push((self.position, Need::Throughout(permission(Resource::Key, Write, key)))),
            KvVerb::Set
            | KvVerb::Cas
            | KvVerb::Lock
            | KvVerb::Unlock
            | KvVerb::Delete
            | KvVerb::DeleteCas => {
                self.need(Resource::Key, Write, key);
            }
            KvVerb::Get
            | KvVerb::GetOrEmpty
            | KvVerb::CheckIndex
            | KvVerb::CheckSession
            | KvVerb::CheckNotExists => {
                self.need(Resource::Key, Read, key);
            }
            // Its results are filtered.
            KvVerb::GetTree => {}
        }
    }

    fn session(&mut self, id: &str) {
        if let Some(node) = self.look_up(Subject::Session(id.into())) {
            self.need(Resource::Session, Write, &node);
        }
    }

    /// Consul lets anyone store a query that has no name. Here it takes the right to run it.
    fn new_query(&mut self, query: &PreparedQuery) {
        match is_named(query) {
            true => self.need(Resource::Query, Write, &query.name),
            false => self.need(Resource::Service, Read, &query.service.service),
        }
    }

    fn old_query(&mut self, id: &str) {
        if let Some(name) = self.look_up(Subject::QueryName(id.into())) {
            self.need(Resource::Query, Write, &name);
        } else if let Some(service) = self.look_up(Subject::QueryService(id.into())) {
            self.need(Resource::Service, Read, &service);
        }
    }

    fn txn(&mut self, ops: &[TxnOp]) {
        use CatalogVerb::{Cas, Delete, DeleteCas, Get, Set};
        for (position, op) in ops.iter().enumerate() {
            self.position = position;
            match op {
                TxnOp::Kv(op) => self.kv(op),
                TxnOp::Session(op) => self.session(&op.session.id),
                TxnOp::Node(op) => self.node(&op.node, if op.verb == Get { Read } else { Write }),
                TxnOp::Service(op) => {
                    let node = NodeName::new(&op.node);
                    let subject = Subject::Service(node.clone(), op.service.id.clone());
                    match op.verb {
                        Get => self.reading(&node, subject),
                        Set | Cas => self.new_service(&op.node, &op.service),
                        Delete | DeleteCas => self.removal(&node, subject),
                    }
                }
                TxnOp::Check(op) => {
                    let node = NodeName::new(&op.check.node);
                    let subject = Subject::Check(node.clone(), op.check.id.clone());
                    match op.verb {
                        Get => self.reading(&node, subject),
                        Set | Cas => self.new_check(&op.check),
                        Delete | DeleteCas => self.removal(&node, subject),
                    }
                }
            }
        }
    }

    fn reading(&mut self, node: &NodeName, subject: Subject) {
        let service = self.look_up(subject);
        self.service_or_node(service, node, Read);
    }
}
