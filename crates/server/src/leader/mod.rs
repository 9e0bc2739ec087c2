//! What only the leader does. Every duty starts afresh with a term, and stops with it.

mod members;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tribune_model::{Error, Result};
use tribune_store::{Authority, Change};

pub(crate) use sessions::SessionTimers;

use crate::{Server, new_id, since_epoch};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const RECONCILE_INTERVAL: Duration = Duration::from_secs(60);
const GAUGE_INTERVAL: Duration = Duration::from_secs(5);
/// A deletion is remembered for between one and two of these.
const PRUNE_INTERVAL: Duration = Duration::from_secs(15 * 60);

pub(crate) async fn serve(server: Arc<Server>) {
    let mut leadership = server.leadership.clone();
    loop {
        let term = *leadership.borrow_and_update();
        tokio::select! {
            () = lead(&server), if term.is_some() => {}
            ended = async { leadership.wait_for(|now| *now != term).await.is_err() } => {
                if ended {
                    return;
                }
            }
        }
    }
}

async fn lead(server: &Server) {
    tracing::info!("cluster leadership acquired");
    // Renewals went to the last leader, so every session gets its whole TTL again.
    server.published.session_timers.restart_all(&server.published.state);
    while let Err(error) = establish(server).await {
        tracing::error!(%error, "failed to establish leadership");
        sleep(RETRY_PAUSE).await;
    }
    server.established.send_replace(true);
    tokio::join!(
        sessions::expire(server),
        keep_members(server),
        prune(server),
        report_usage(server)
    );
}

async fn establish(server: &Server) -> Result<()> {
    members::reconcile(server).await?;
    let Some(mesh) = &server.settings.mesh else { return Ok(()) };
    if !server.published.state.load().has_authority() {
        let cluster_id = mesh.cluster_id.clone().unwrap_or_else(new_id);
        let root = tribune_mesh::generate_root(&cluster_id, since_epoch())
            .map_err(|error| Error::Failed(format!("cannot make the mesh's root: {error}")))?;
        let authority = Authority { roots: root.roots, private_key: root.private_key };
        server.commit(Change::InitializeAuthority(Box::new(authority))).await?;
    }
    Ok(())
}

async fn keep_members(server: &Server) {
    loop {
        sleep(RECONCILE_INTERVAL).await;
        if let Err(error) = members::reconcile(server).await {
            tracing::warn!(%error, "failed to reconcile members with the catalog");
        }
    }
}

async fn prune(server: &Server) {
    loop {
        let up_to = server.published.state.load().index();
        sleep(PRUNE_INTERVAL).await;
        if let Err(error) = server.commit(Change::Prune { up_to }).await {
            tracing::warn!(%error, "failed to prune tombstones");
        }
    }
}

async fn report_usage(server: &Server) {
    loop {
        let usage = server.published.state.load().usage();
        for (name, count) in [
            ("state.nodes", usage.nodes),
            ("state.service_instances", usage.service_instances),
            ("state.kv_entries", usage.kv_entries),
        ] {
            metrics::gauge!(name, "datacenter" => server.settings.datacenter.clone())
                .set(count as f64);
        }
        sleep(GAUGE_INTERVAL).await;
    }
}
