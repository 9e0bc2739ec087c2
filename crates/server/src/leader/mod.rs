//! What only the leader does. Every duty starts afresh with a term, and stops with it.

mod autopilot;
mod members;
mod sessions;

use std::time::Duration;

use tokio::time::sleep;
use tribune_gossip::Gossip;
use tribune_model::Result;
use tribune_store::Change;

pub(crate) use sessions::SessionTimers;

use crate::{Server, acl, mesh, snapshots};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const GAUGE_INTERVAL: Duration = Duration::from_secs(5);
/// A deletion is remembered for between one and two of these.
const PRUNE_INTERVAL: Duration = Duration::from_secs(15 * 60);

pub(crate) async fn serve(server: &Server, gossip: &Gossip) {
    let mut leadership = server.consensus.leadership();
    loop {
        let term = *leadership.borrow_and_update();
        metrics::gauge!("server.isLeader").set(u8::from(term.is_some()));
        let ended = tokio::select! {
            () = Box::pin(lead(server, gossip)), if term.is_some() => false,
            ended = async { leadership.wait_for(|now| *now != term).await.is_err() } => ended,
        };
        server.health.send_replace(None);
        if ended {
            return;
        }
    }
}

async fn lead(server: &Server, gossip: &Gossip) {
    tracing::info!("cluster leadership acquired");
    // Renewals went to the last leader, so every session gets its whole TTL again.
    server.published.session_timers.restart_all(&server.published.state);
    let keep_members = async || {
        while let Err(error) = establish(server, gossip).await {
            // A transient failure is the loss of leadership, which is logged as that.
            if !error.is_transient() {
                tracing::error!(%error, "failed to establish leadership");
            }
            sleep(RETRY_PAUSE).await;
        }
        server.established.send_replace(true);
        members::keep(server, gossip).await;
    };
    // A restored catalog has the members of its own day.
    let keep_members_afresh = async {
        loop {
            let mut replaced = server.published.replaced.subscribe();
            tokio::select! {
                () = keep_members() => return,
                _ = replaced.changed() => {}
            }
        }
    };
    tokio::join!(
        Box::pin(keep_members_afresh),
        snapshots::abort_abandoned(server),
        Box::pin(autopilot::fly(server, gossip)),
        sessions::expire(server),
        acl::expire_tokens(server),
        Box::pin(mesh::tend(server)),
        prune(server),
        report_usage(server),
    );
}

async fn establish(server: &Server, gossip: &Gossip) -> Result<()> {
    acl::initialize(server).await?;
    mesh::initialize(server).await?;
    members::register(server, &gossip.local()).await
}

async fn prune(server: &Server) {
    loop {
        let up_to = server.published.state.load().index();
        sleep(PRUNE_INTERVAL).await;
        if let Err(error) = server.commit(None, Change::Prune { up_to }).await {
            tracing::warn!(%error, "failed to prune tombstones");
        }
    }
}

async fn report_usage(server: &Server) {
    loop {
        let usage = server.published.state.load().usage();
        for (name, count) in [
            ("state.nodes", usage.nodes),
            ("state.services", usage.services),
            ("state.service_instances", usage.service_instances),
            ("state.kv_entries", usage.kv_entries),
        ] {
            metrics::gauge!(name, "datacenter" => server.settings.datacenter.clone())
                .set(count as f64);
        }
        sleep(GAUGE_INTERVAL).await;
    }
}
