//! The agent's background work: passing on results, mending the catalog, and reaping services.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Inner;

const TICK: Duration = Duration::from_secs(5);
const RECONCILE_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) async fn serve(agent: Arc<Inner>) {
    tokio::join!(pass_on_results(&agent), mend(&agent));
}

async fn pass_on_results(agent: &Arc<Inner>) {
    loop {
        agent.push().await;
        if let Err(error) = agent.save_results().await {
            tracing::warn!(%error, "failed to save check results");
        }
        agent.pending.notified().await;
    }
}

async fn mend(agent: &Arc<Inner>) {
    let mut reconciled_at = Instant::now();
    loop {
        sleep(TICK).await;
        reap(agent).await;
        agent.state.lock().publish_overdue_outputs(Instant::now());
        let diverged = agent.state.lock().diverged;
        if diverged || reconciled_at.elapsed() >= RECONCILE_INTERVAL {
            agent.reconcile().await;
            reconciled_at = Instant::now();
        } else {
            agent.push().await;
        }
    }
}

/// Deregisters the services whose `DeregisterCriticalServiceAfter` has passed.
async fn reap(agent: &Arc<Inner>) {
    let this = agent.clone();
    // Deciding inside the edit spares a service that was registered again a moment ago.
    let reaped = agent.edit(move |edit| {
        for check in this.state.lock().overdue_checks(Instant::now()) {
            if edit.deregister_service(&check.service_id).is_ok() {
                let (service, check) = (&check.service_id, &check.id);
                tracing::info!(service, check, "deregistering a service that stayed critical");
            }
        }
        Ok(())
    });
    if let Err(error) = reaped.await {
        tracing::error!(%error, "failed to deregister a critical service");
    }
}
