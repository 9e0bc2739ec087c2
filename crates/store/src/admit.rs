//! What the leader does to a request before it enters the log: fill it in, or turn it down.
//!
//! Whatever can be judged without the state is judged here, once. Bad requests then cost no disk,
//! and a rule can be tightened in a later version without changing how old entries replay.

use std::time::Duration;

use tribune_gostyle::duration;
use tribune_model::{
    CatalogVerb, Check, Error, HIDDEN, KvOp, KvVerb, MAX_SESSION_TTL, Node, PreparedQuery,
    Registration, Request, ReservedKeys, Result, Service, Session, TxnError, TxnOp, is_uuid,
    validate_meta,
};

use crate::mesh::admit_mesh;
use crate::template;

/// What the leader adds to a request.
pub struct Admission<'a> {
    pub datacenter: &'a str,
    pub session_ttl_min: Duration,
    pub new_id: fn() -> String,
}

fn reject<T>(reason: impl ToString) -> Result<T> {
    Err(Error::Rejected(reason.to_string()))
}

/// Admits any request but those that [`admit_txn`] and [`crate::admit_acl`] are for.
pub fn admit(request: &mut Request, admission: &Admission) -> Result<()> {
    match request {
        Request::Register(registration) => admit_registration(registration, admission),
        Request::DeregisterNode(node)
        | Request::DeregisterService { node, .. }
        | Request::DeregisterCheck { node, .. } => match node.as_str() {
            "" => reject("Must provide node: name it in Node"),
            _ => Ok(()),
        },
        Request::Kv(op) => admit_kv(op),
        Request::CreateSession(session) => {
            session.id = (admission.new_id)();
            admit_session(session, admission)
        }
        Request::CreateQuery(query) if !query.id.is_empty() => {
            reject("ID must be empty when creating a new prepared query; PUT to update one")
        }
        Request::CreateQuery(query) => {
            query.id = (admission.new_id)();
            admit_query(query, admission)
        }
        Request::UpdateQuery(query) => admit_query(query, admission),
        Request::Mesh(request) => admit_mesh(request, admission),
        Request::UpdateCoordinate(update) if !update.coord.is_valid() => {
            reject("invalid coordinate: Vec takes 8 numbers")
        }
        Request::UpdateCoordinate(_)
        | Request::SetAutopilot { .. }
        | Request::Acl(_)
        | Request::DestroySession(_)
        | Request::DeleteQuery(_)
        | Request::Txn(_) => Ok(()),
    }
}

pub fn admit_txn(ops: &mut [TxnOp], admission: &Admission) -> Result<(), Vec<TxnError>> {
    let stores = |verb| matches!(verb, CatalogVerb::Set | CatalogVerb::Cas);
    let admit_op = |op: &mut TxnOp| match op {
        TxnOp::Kv(op) => admit_kv(op),
        TxnOp::Node(op) if stores(op.verb) => admit_node(&mut op.node, admission),
        TxnOp::Service(op) if stores(op.verb) => admit_service(&mut op.service),
        TxnOp::Check(op) if stores(op.verb) => admit_check(&mut op.check),
        TxnOp::Node(_) | TxnOp::Service(_) | TxnOp::Check(_) | TxnOp::Session(_) => Ok(()),
    };
    let faults: Vec<_> = (ops.iter_mut().map(admit_op).enumerate())
        .filter_map(|(op_index, result)| {
            Some(TxnError { op_index, what: result.err()?.to_string() })
        })
        .collect();
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

fn admit_kv(op: &KvOp) -> Result<()> {
    if op.key.is_empty() && !matches!(op.verb, KvVerb::DeleteTree | KvVerb::GetTree) {
        return reject("Must provide key");
    }
    Ok(())
}

fn admit_registration(registration: &mut Registration, admission: &Admission) -> Result<()> {
    let Registration { node, skip_node_update, service, checks } = registration;
    admit_node(node, admission)?;
    if node.address.is_empty() && !*skip_node_update {
        return reject("Must provide address if SkipNodeUpdate is not set");
    }
    service.iter_mut().try_for_each(admit_service)?;
    checks.iter_mut().try_for_each(|check| {
        if check.node.is_empty() {
            check.node.clone_from(&node.name);
        } else if check.node.to_lowercase() != node.name.to_lowercase() {
            return reject(format!(
                "check node {:?} does not match node {:?}: leave the check's Node out",
                check.node, node.name
            ));
        }
        admit_check(check)
    })
}

fn admit_node(node: &mut Node, admission: &Admission) -> Result<()> {
    if node.name.is_empty() {
        return reject("Must provide node: name it in Node");
    }
    if !node.id.is_empty() && !is_uuid(&node.id) {
        return reject(format!("Bad node ID {:?}: give a UUID, or none", node.id));
    }
    admission.datacenter.clone_into(&mut node.datacenter);
    node.meta.iter().try_for_each(|meta| validate_meta(meta, ReservedKeys::Allow)).or_else(reject)
}

pub(crate) fn admit_service(service: &mut Service) -> Result<()> {
    service.normalize().or_else(reject)
}

fn admit_check(check: &mut Check) -> Result<()> {
    if check.id.is_empty() {
        check.id.clone_from(&check.name);
    }
    if check.id.is_empty() {
        return reject("Must provide a CheckID or a Name for each check");
    }
    if let Some(definition) = check.definition.as_ref().filter(|_| check.kind.is_empty()) {
        check.kind = definition.kind().into();
    }
    Ok(())
}

fn admit_session(session: &Session, admission: &Admission) -> Result<()> {
    if session.ttl.is_empty() {
        return Ok(());
    }
    let ttl =
        duration::parse(&session.ttl).or_else(|error| reject(format!("Session TTL: {error}")))?;
    if !ttl.is_zero() && !(admission.session_ttl_min..=MAX_SESSION_TTL).contains(&ttl) {
        return reject(format!(
            "Invalid Session TTL '{}', must be between [{}={}]; session_ttl_min sets the least",
            session.ttl,
            duration::format(admission.session_ttl_min),
            duration::format(MAX_SESSION_TTL),
        ));
    }
    Ok(())
}

pub(crate) fn admit_query(query: &PreparedQuery, admission: &Admission) -> Result<()> {
    let service = &query.service;
    if service.service.is_empty() {
        return reject("Must provide a Service name to query");
    }
    if query.token == HIDDEN {
        return reject("Bad Token '<hidden>': this is a query that was read without its token");
    }
    let mut failover = service.failover.datacenters.iter();
    if let Some(other) = failover.find(|name| !name.eq_ignore_ascii_case(admission.datacenter)) {
        return Err(Error::Unsupported(format!(
            "tribune does not federate, so this query would never fail over to {other:?}: remove \
             Failover.Datacenters"
        )));
    }
    validate_meta(&service.node_meta, ReservedKeys::Allow).or_else(reject)?;
    if !query.dns.ttl.is_empty() {
        duration::parse(&query.dns.ttl).or_else(|error| reject(format!("Bad DNS TTL: {error}")))?;
    }
    if query.is_template() {
        template::render(query, &query.name)?;
    }
    Ok(())
}
