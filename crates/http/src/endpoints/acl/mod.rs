//! `/v1/acl`

pub mod decisions;
pub mod records;
pub mod templates;
pub mod tokens;

use http::StatusCode;
use serde_json::json;
use tribune_model::{AclRequest, Error, Outcome, Request};

use crate::exchange::Exchange;
use crate::response::{self, Handled};
use crate::views::Whole;

/// Go's zero time.
const NEVER: &str = "0001-01-01T00:00:00Z";

/// With one datacenter there is nothing to replicate.
pub async fn replication(x: Exchange) -> Handled {
    x.require_acls()?;
    x.require_own_datacenter()?;
    x.json(&json!({
        "Enabled": false,
        "Running": false,
        "SourceDatacenter": "",
        "ReplicationType": "",
        "ReplicatedIndex": 0,
        "ReplicatedRoleIndex": 0,
        "ReplicatedTokenIndex": 0,
        "LastSuccess": NEVER,
        "LastError": NEVER,
        "LastErrorMessage": "",
    }))
}

pub async fn legacy(_: Exchange) -> Handled {
    let reason = "Endpoint for the legacy ACL system was removed in Consul 1.11: use \
                  /v1/acl/token and /v1/acl/policy";
    Ok(response::text(StatusCode::GONE, reason))
}

/// Answers with the record as it was stored, or `true` if the request leaves none.
async fn change(x: &Exchange, request: AclRequest) -> Handled {
    match x.write(Request::Acl(request)).await? {
        Outcome::Acl(record) => {
            let (kind, id) = record.key();
            x.audit_subject(kind, id);
            x.json(&Whole(&record))
        }
        Outcome::Done => x.json(&true),
        _ => Err(Error::unexpected()),
    }
}
