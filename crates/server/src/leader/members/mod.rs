//! Keeping the catalog's picture of the datacenter's agents true to gossip.

mod plan;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};
use tribune_gossip::{Gossip, Members, Peer};
use tribune_model::{NodeName, Request, Result};

use self::plan::Fate;
use super::RETRY_PAUSE;
use crate::Server;
use crate::roster::changed_names;

/// Between full comparisons, which mend what others have written to the catalog.
const SWEEP_INTERVAL: Duration = Duration::from_secs(15);
const CONCURRENT_NODES: usize = 64;

pub(super) async fn register(server: &Server, member: &Peer) -> Result<()> {
    let requests = plan::for_member(&server.published.state.load(), member);
    write(server, requests).await
}

pub(super) async fn keep(server: &Server, gossip: &Gossip) {
    let mut changes = gossip.members();
    let (mut seen, mut strangers, mut next_sweep) =
        (Members::new(), HashMap::new(), Instant::now());
    loop {
        let (members, state) =
            (changes.borrow_and_update().clone(), server.published.state.load_full());
        let is_sweep = Instant::now() >= next_sweep;
        let mut plans = Vec::new();
        for name in changed_names(&seen, &members).filter(|name| !members.contains_key(*name)) {
            let reaped = seen.get(name).map(|member| member.id.as_str());
            plans.push(plan::for_absent(&state, &NodeName::new(name), reaped, Fate::Gone));
        }
        let listed: Vec<_> = match is_sweep {
            true => members.values().collect(),
            false => changed_names(&seen, &members).filter_map(|name| members.get(name)).collect(),
        };
        // A leader that is leaving is left for the next one to remove.
        let listed =
            listed.into_iter().filter(|it| it.status.is_live() || it.id != server.settings.node_id);
        plans.extend(listed.map(|it| plan::for_member(&state, it)));
        if is_sweep {
            let names: HashSet<_> = members.keys().map(|name| NodeName::new(name)).collect();
            let since =
                |node: NodeName| (node.clone(), *strangers.get(&node).unwrap_or(&Instant::now()));
            strangers =
                plan::agents(&state).filter(|node| !names.contains(node)).map(since).collect();
            plans.extend(strangers.iter().filter_map(|(node, since)| {
                Some(plan::for_absent(&state, node, None, Fate::of_stranger(since.elapsed())?))
            }));
            next_sweep = Instant::now() + SWEEP_INTERVAL;
        }
        drop(state);
        if !carry_out(server, plans).await {
            next_sweep = Instant::now() + RETRY_PAUSE;
        }
        seen = members;
        tokio::select! {
            Ok(()) = changes.changed() => {}
            () = sleep_until(next_sweep) => {}
        }
    }
}

/// Whether all of it succeeded.
async fn carry_out(server: &Server, plans: Vec<Vec<Request>>) -> bool {
    let writes = stream::iter(plans).map(|requests| write(server, requests));
    let results: Vec<_> = writes.buffer_unordered(CONCURRENT_NODES).collect().await;
    let failure = results.into_iter().find_map(Result::err);
    failure
        .inspect(|error| tracing::warn!(%error, "failed to record a member in the catalog"))
        .is_none()
}

async fn write(server: &Server, requests: Vec<Request>) -> Result<()> {
    for request in requests {
        server.write_as_leader(request).await?;
    }
    Ok(())
}
