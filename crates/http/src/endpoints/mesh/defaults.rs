//! A local proxy with its central defaults, which is how proxies read their own registration.

use std::sync::Arc;
use std::time::Duration;

use tribune_model::{Answer, Error, Index, Query, Result, Service};
use tribune_seam::{Caller, Freshness};

use crate::exchange::Exchange;

const LONG_WAIT: Duration = Duration::from_secs(3600);

/// What was read of the defaults, if anything was.
pub type Seen = Option<(Query, Index)>;

pub async fn as_it_runs(x: &Exchange, service: Arc<Service>) -> Result<(Arc<Service>, Seen)> {
    let Some(proxy) = service.as_proxy() else { return Ok((service, None)) };
    let (mut proxy, seen) = if x.backend().mesh.central_defaults {
        let query = proxy.defaults_query();
        let reply = x.backend().cluster.read(&any_server(x), &query).await?;
        let Answer::ConfigEntries(entries) = reply.answer() else {
            return Err(Error::unexpected());
        };
        (proxy.with_defaults(entries), Some((query, reply.index)))
    } else {
        (proxy.with_defaults(&[]), None)
    };
    proxy.expose.paths.extend(x.local().exposed_checks(&service.id));
    Ok((Arc::new(Service { proxy: Some(Box::new(proxy)), ..Service::clone(&service) }), seen))
}

/// Resolves once the defaults may have changed. A failure shows when they are next read.
pub async fn outdated(x: &Exchange, seen: Seen) {
    match seen {
        Some((query, index)) => {
            drop(x.backend().cluster.watch(&any_server(x), &query, index, LONG_WAIT).await);
        }
        None => std::future::pending().await,
    }
}

pub fn any_server(x: &Exchange) -> Caller {
    Caller { freshness: Freshness::Stale { limit: None }, ..x.caller.clone() }
}
