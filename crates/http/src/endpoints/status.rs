//! `/v1/status`, which answers with or without a leader.

use tribune_model::{RaftServer, Result};
use tribune_seam::Freshness;

use super::operator::configuration;
use crate::exchange::Exchange;
use crate::response::Handled;

pub async fn leader(mut x: Exchange) -> Handled {
    let leader = servers(&mut x).await?.into_iter().find(|server| server.leader);
    x.json(&leader.map(|leader| leader.address).unwrap_or_default())
}

pub async fn peers(mut x: Exchange) -> Handled {
    let voters = servers(&mut x).await?.into_iter().filter(|server| server.voter);
    x.json(&voters.map(|voter| voter.address).collect::<Vec<_>>())
}

async fn servers(x: &mut Exchange) -> Result<Vec<RaftServer>> {
    x.caller.freshness = Freshness::Stale { limit: None };
    Ok(configuration(x).await?.servers)
}
