//! Autopilot: keeping Raft's membership in step with the servers that gossip knows.

mod plan;
mod view;

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tribune_gossip::Gossip;
use tribune_model::AutopilotConfig;

use self::plan::{Action, Removal};
use self::view::Tracker;
use crate::Server;

const TICK: Duration = Duration::from_millis(500);

pub(super) async fn fly(server: &Server, gossip: &Gossip) {
    warn_of_overridden_settings(server);
    let mut roster = server.roster.subscribe();
    let mut tracker = Tracker::new(server.consensus.heartbeat_interval(), Instant::now());
    loop {
        let (config, status) = (server.autopilot_config(), server.consensus.status());
        let announced = roster.borrow_and_update().clone();
        let seats = tracker.observe(&config, &status, &announced, Instant::now());
        let health = view::health(&seats, server.consensus.raft_id());
        metrics::gauge!("autopilot.healthy").set(u8::from(health.healthy));
        metrics::gauge!("autopilot.failure_tolerance").set(health.failure_tolerance as f64);
        server.health.send_replace(Some(health));
        if take_one(server, gossip, plan::actions(&config, &seats, &announced)).await {
            continue;
        }
        tokio::select! {
            Ok(()) = roster.changed() => {}
            () = sleep(TICK) => {}
        }
    }
}

/// Each action was planned for the present membership, so the first that succeeds outdates the rest.
async fn take_one(server: &Server, gossip: &Gossip, actions: Vec<Action>) -> bool {
    let consensus = &server.consensus;
    for action in actions {
        let result = match action.clone() {
            Action::Add(id, peer) => consensus.add_learner(id, peer).await,
            Action::Update(id, peer) => consensus.update(id, peer).await,
            Action::Promote(id, _) => consensus.promote(id).await,
            Action::Remove(id, ..) => consensus.remove(id).await,
        };
        if let Err(error) = result {
            tracing::warn!(%error, "autopilot failed at {action}");
            // A change that timed out may yet take effect.
            if matches!(error, tribune_consensus::Error::Rejected(_)) {
                continue;
            } else {
                return false;
            }
        }
        tracing::info!("autopilot is done {action}");
        if let Action::Remove(_, name, Removal::Dead) = action {
            // Gossip may never have known it.
            gossip.force_leave(&name, false).ok();
        }
        return true;
    }
    false
}

fn warn_of_overridden_settings(server: &Server) {
    let (file, stored) = (&server.settings.autopilot, server.autopilot_config());
    let stored = AutopilotConfig {
        create_index: file.create_index,
        modify_index: file.modify_index,
        ..stored
    };
    if *file != stored && *file != AutopilotConfig::default() {
        tracing::warn!(
            "the `autopilot` block has no effect, since other settings were stored through the \
             API: change them with `operator autopilot set-config`"
        );
    }
}
