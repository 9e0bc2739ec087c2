//! Consul's endpoints that tribune does not have. Each says so, instead of looking like a typo.

use tribune_model::Error;

use crate::exchange::Exchange;
use crate::response::Handled;

pub async fn peering(_: Exchange) -> Handled {
    lacks("cluster peering")
}

pub async fn other(_: Exchange) -> Handled {
    lacks("this endpoint")
}

fn lacks(what: &str) -> Handled {
    Err(Error::Unsupported(format!(
        "This version of tribune does not have {what}: docs/compatibility.md lists what it has"
    )))
}
