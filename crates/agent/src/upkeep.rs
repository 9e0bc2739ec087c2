//! The agent's background work. Each job has its own loop, so none waits for a slow disk or server
//! that it does not need.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Inner;

const TICK: Duration = Duration::from_secs(5);

pub(crate) async fn serve(agent: Arc<Inner>) {
    tokio::join!(agent.keep_pushing(), agent.keep_reconciling(), keep_saving(&agent), tick(&agent));
}

async fn keep_saving(agent: &Arc<Inner>) {
    loop {
        if let Err(error) = agent.save_results().await {
            tracing::warn!(%error, "failed to save check results");
        }
        agent.unsaved_results.notified().await;
    }
}

async fn tick(agent: &Arc<Inner>) {
    loop {
        sleep(TICK).await;
        reap(agent).await;
        agent.state.lock().publish_overdue_outputs(Instant::now());
        agent.pass_on();
    }
}

/// Deregisters the services whose `DeregisterCriticalServiceAfter` has passed.
async fn reap(agent: &Arc<Inner>) {
    // Deciding inside the edit spares a service that was registered again a moment ago.
    let reaped = agent.commit(|edit| {
        for check in agent.state.lock().overdue_checks(Instant::now()) {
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

impl Inner {
    /// Has whatever changed in memory saved and pushed.
    pub(crate) fn pass_on(&self) -> crate::sync::Ticket {
        self.unsaved_results.notify_one();
        self.request_push()
    }
}
