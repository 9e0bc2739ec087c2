//! `/v1/txn`

use http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tribune_model::{
    Call, CheckOp, Error, KvOp, MAX_TXN_OPS, NodeOp, Outcome, Request, Response, Result, ServiceOp,
    SessionOp, TxnError, TxnOp, TxnOutcome, TxnResult,
};

use crate::body::Limit;
use crate::exchange::Exchange;
use crate::response::{self, Handled};

/// Clients send every field, with `null` in all but one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Operation {
    #[serde(rename = "KV")]
    kv: Option<KvOp>,
    node: Option<NodeOp>,
    service: Option<ServiceOp>,
    check: Option<CheckOp>,
    session: Option<SessionOp>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    results: Option<Vec<Value>>,
    errors: Option<Vec<TxnError>>,
}

pub async fn apply(mut x: Exchange) -> Handled {
    let limit = Limit {
        bytes: x.settings.max_txn_size,
        fix: "Split the transaction, or raise limits.txn_max_req_len.",
    };
    let body = x.bytes(limit).await?;
    let ops = operations(x.decode_leniently(&body)?, x.settings.max_value_size)?;
    if ops.iter().any(TxnOp::is_write) {
        ops.iter().filter(|op| op.is_write()).for_each(|op| audit(&x, op));
        let Outcome::Txn(outcome) = x.write(Request::Txn(ops)).await? else {
            return Err(Error::unexpected());
        };
        return report(&x, outcome);
    }
    x.choose_freshness()?;
    let Response::Txn { outcome, filtered } = x.call(Call::ReadTxn(ops)).await? else {
        return Err(Error::unexpected());
    };
    let mut response = report(&x, outcome)?;
    let headers = response.headers_mut();
    headers.insert(response::KNOWN_LEADER, HeaderValue::from_static("true"));
    headers.insert(response::LAST_CONTACT, 0.into());
    Ok(response::filtered(response, filtered))
}

fn operations(given: Vec<Operation>, max_value_size: usize) -> Result<Vec<TxnOp>> {
    if given.len() > MAX_TXN_OPS {
        return Err(Error::TooLarge(format!(
            "Transaction contains too many operations ({} > {MAX_TXN_OPS}): split it",
            given.len()
        )));
    }
    let convert = |(position, operation): (usize, Operation)| {
        let Operation { kv, node, service, check, session } = operation;
        let kinds = [
            kv.map(TxnOp::Kv),
            node.map(TxnOp::Node),
            service.map(TxnOp::Service),
            check.map(TxnOp::Check),
            session.map(TxnOp::Session),
        ];
        let mut kinds = kinds.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (Some(TxnOp::Kv(op)), None) if op.value.0.len() > max_value_size => {
                Err(Error::TooLarge(format!(
                    "Value for key {:?} is too large ({} > {max_value_size} bytes): store less, or \
                     raise limits.kv_max_value_size",
                    op.key,
                    op.value.0.len()
                )))
            }
            (Some(op), None) => Ok(op),
            _ => Err(Error::Invalid(format!(
                "Operation {position} must have exactly one of KV, Node, Service, Check and Session"
            ))),
        }
    };
    given.into_iter().enumerate().map(convert).collect()
}

fn audit(x: &Exchange, op: &TxnOp) {
    match op {
        TxnOp::Kv(op) => x.audit_subject("key", &op.key),
        TxnOp::Node(op) => x.audit_subject("node", &op.node.name),
        TxnOp::Service(op) => x.audit_subject("service", &op.service.id),
        TxnOp::Check(op) => x.audit_subject("check", &op.check.id),
        TxnOp::Session(op) => x.audit_subject("session", &op.session.id),
    }
}

fn report(x: &Exchange, outcome: TxnOutcome) -> Handled {
    // A transaction is refused as it fails in any other way, with a 409.
    if let (Some(entry), Err(errors)) = (&x.audit, &outcome)
        && let Some(refusal) = errors.iter().find(|it| it.what.starts_with("Permission denied"))
    {
        entry.refuse(&refusal.what);
    }
    let (status, report) = match outcome {
        Ok(results) => (
            StatusCode::OK,
            Report { results: Some(results.iter().map(shown).collect()), errors: None },
        ),
        Err(errors) => (StatusCode::CONFLICT, Report { results: None, errors: Some(errors) }),
    };
    Ok(response::with_status(x.json(&report)?, status))
}

/// Consul gives no tags as `null` here, though its catalog and health endpoints give `[]`.
fn shown(result: &TxnResult) -> Value {
    let mut shown = json!(result);
    match result {
        TxnResult::Service(service) if service.tags.is_empty() => {
            shown["Service"]["Tags"] = Value::Null;
        }
        TxnResult::Check(check) if check.service_tags.is_empty() => {
            shown["Check"]["ServiceTags"] = Value::Null;
        }
        _ => {}
    }
    shown
}
