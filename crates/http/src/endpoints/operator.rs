//! `/v1/operator`, and the mesh's trust roots.

use tribune_model::{Call, Query, RaftConfiguration, Response, Result};

use crate::exchange::Exchange;
use crate::response::{Handled, unexpected};

pub async fn raft_configuration(mut x: Exchange) -> Handled {
    x.choose_freshness()?;
    x.json(&configuration(&x).await?)
}

pub async fn configuration(x: &Exchange) -> Result<RaftConfiguration> {
    match x.call(Call::RaftConfiguration).await? {
        Response::Raft(configuration) => Ok(configuration),
        _ => Err(unexpected()),
    }
}

pub async fn ca_roots(x: Exchange) -> Handled {
    x.answer(Query::CaRoots).await
}
