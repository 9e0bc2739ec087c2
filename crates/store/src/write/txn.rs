//! Transactions. Every operation is tried, so that a failure lists all that is wrong.

use std::sync::Arc;

use tribune_model::{
    CatalogVerb, CheckOp, Error, Index, NodeName, NodeOp, Result, ServiceOp, TxnError, TxnOp,
    TxnOutcome, TxnResult,
};

use super::{Draft, Record, is_current};

impl Draft {
    pub(super) fn txn(&mut self, ops: Vec<TxnOp>) -> TxnOutcome {
        let (mut results, mut errors) = (Vec::new(), Vec::new());
        for (op_index, op) in ops.into_iter().enumerate() {
            if let Err(error) = self.txn_op(op, &mut results) {
                errors.push(TxnError { op_index, what: error.to_string() });
            }
        }
        if errors.is_empty() { Ok(results) } else { Err(errors) }
    }

    fn txn_op(&mut self, op: TxnOp, results: &mut Vec<TxnResult>) -> Result<()> {
        match op {
            TxnOp::Kv(op) => {
                let entries =
                    self.kv(op).map_err(|failure| Error::Rejected(failure.to_string()))?;
                results.extend(entries.into_iter().map(TxnResult::Kv));
            }
            TxnOp::Node(op) => results.extend(self.node_op(op)?),
            TxnOp::Service(op) => results.extend(self.service_op(op)?),
            TxnOp::Check(op) => results.extend(self.check_op(op)?),
            TxnOp::Session(op) => self.end_session(&op.session.id),
        }
        Ok(())
    }

    fn node_op(&mut self, NodeOp { verb, node }: NodeOp) -> Result<Option<TxnResult>> {
        let catalog = &self.state.catalog;
        let by_id = catalog.node_by_id(&node.id).filter(|_| verb == CatalogVerb::Get);
        let old = by_id.or(catalog.node(&node.key()));
        let what = format!("node {:?}", node.name);
        Ok(match decide(verb, old, node.modify_index, &what)? {
            Action::Return(node) => Some(TxnResult::Node(node)),
            Action::Put => Some(TxnResult::Node(self.put_node(*node)?)),
            Action::Delete => {
                self.delete_node(&node.key());
                None
            }
        })
    }

    fn service_op(
        &mut self,
        ServiceOp { verb, node, service }: ServiceOp,
    ) -> Result<Option<TxnResult>> {
        let what = format!("service {:?} on node {node:?}", service.id);
        let node = NodeName::new(&node);
        let old = self.state.catalog.service(&node, &service.id);
        Ok(match decide(verb, old, service.modify_index, &what)? {
            Action::Return(service) => Some(TxnResult::Service(service)),
            Action::Put => Some(TxnResult::Service(self.put_service(&node, *service)?)),
            Action::Delete => {
                self.delete_service(&node, &service.id);
                None
            }
        })
    }

    fn check_op(&mut self, CheckOp { verb, check }: CheckOp) -> Result<Option<TxnResult>> {
        let what = format!("check {:?} on node {:?}", check.id, check.node);
        let node = NodeName::new(&check.node);
        let old = self.state.catalog.check(&node, &check.id);
        Ok(match decide(verb, old, check.modify_index, &what)? {
            Action::Return(check) => Some(TxnResult::Check(check)),
            Action::Put => Some(TxnResult::Check(self.put_check(*check)?)),
            Action::Delete => {
                self.delete_check(&node, &check.id);
                None
            }
        })
    }
}

enum Action<T> {
    Return(Arc<T>),
    Put,
    Delete,
}

fn decide<T: Record>(
    verb: CatalogVerb,
    old: Option<&Arc<T>>,
    expected: Index,
    what: &str,
) -> Result<Action<T>> {
    let stale = |doing| Err(Error::Rejected(format!("failed to {doing} {what}, index is stale")));
    match verb {
        CatalogVerb::Get => {
            let missing = || Error::Rejected(format!("{what} doesn't exist"));
            old.cloned().map(Action::Return).ok_or_else(missing)
        }
        CatalogVerb::Cas if !is_current(old, expected) => stale("set"),
        CatalogVerb::DeleteCas if old.is_none() || !is_current(old, expected) => stale("delete"),
        CatalogVerb::Set | CatalogVerb::Cas => Ok(Action::Put),
        CatalogVerb::Delete | CatalogVerb::DeleteCas => Ok(Action::Delete),
    }
}
