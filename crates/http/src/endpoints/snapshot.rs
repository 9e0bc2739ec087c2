//! `/v1/snapshot`. Neither direction holds the archive.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderValue;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;
use tribune_model::{Error, Loss, Result};

use crate::exchange::Exchange;
use crate::response::{self, Handled};

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A refused archive is read for this long: many clients see no reply until they have finished
/// sending.
const DRAIN_TIME: Duration = Duration::from_secs(10);

pub async fn save(mut x: Exchange) -> Handled {
    x.choose_freshness()?;
    let (provenance, archive) = x.backend().snapshots.save(&x.caller).await?;
    // An error breaks the connection off before the body's end, so no client takes it for whole.
    let mut response = response::stream("application/x-gzip", archive.map_err(io::Error::other));
    let last_contact = u64::try_from(provenance.last_contact.as_millis()).unwrap_or(u64::MAX);
    let known_leader = if provenance.known_leader { "true" } else { "false" };
    response.headers_mut().extend([
        (response::INDEX, provenance.index.into()),
        (response::KNOWN_LEADER, HeaderValue::from_static(known_leader)),
        (response::LAST_CONTACT, last_contact.into()),
    ]);
    Ok(response)
}

pub async fn restore(mut x: Exchange) -> Handled {
    let loss = if x.params.switch("allow-loss")? { Loss::Allowed } else { Loss::Refused };
    let mut body = x.body.take();
    let archive = stream::try_unfold(&mut body, |body| async {
        Ok(next_chunk(body).await?.map(|chunk| (chunk, body)))
    });
    let restored = x.backend().snapshots.restore(&x.caller, archive.boxed(), loss).await;
    let drain = async { while let Ok(Some(_)) = next_chunk(&mut body).await {} };
    timeout(DRAIN_TIME, drain).await.ok();
    restored.map(|()| response::done())
}

async fn next_chunk(body: &mut Option<Incoming>) -> Result<Option<Bytes>> {
    let Some(body) = body else { return Ok(None) };
    let cause = match timeout(STALL_TIMEOUT, body.frame()).await {
        Ok(None) => return Ok(None),
        Ok(Some(Ok(frame))) => return Ok(Some(frame.into_data().unwrap_or_default())),
        Ok(Some(Err(error))) => error.to_string(),
        Err(_) => format!("nothing came for {STALL_TIMEOUT:?}"),
    };
    Err(Error::Invalid(format!("Nothing was restored: the archive did not arrive whole: {cause}")))
}
