//! `/v1/status`, which answers anyone, with or without a leader.

use tribune_model::{Call, Error, Response, Result};
use tribune_seam::Freshness;

use crate::exchange::Exchange;
use crate::response::Handled;

pub async fn leader(mut x: Exchange) -> Handled {
    let (leader, _) = status(&mut x).await?;
    x.json(&leader.unwrap_or_default())
}

pub async fn peers(mut x: Exchange) -> Handled {
    let (_, voters) = status(&mut x).await?;
    x.json(&voters)
}

async fn status(x: &mut Exchange) -> Result<(Option<String>, Vec<String>)> {
    x.caller.freshness = Freshness::Stale { limit: None };
    match x.call(Call::Status).await? {
        Response::Status { leader, voters } => Ok((leader, voters)),
        _ => Err(Error::unexpected()),
    }
}
