//! The task that owns a running Raft: it reports leadership, compacts the log, and winds it all up.

use openraft::ServerState;
use openraft::async_runtime::watch::WatchReceiver;
use tokio::sync::watch;

use crate::compaction::{self, Backlog};
use crate::error::Fault;
use crate::storage::{Log, Released};
use crate::types::{LogId, Raft};

#[derive(Clone)]
pub(crate) enum Stop {
    Asked,
    Failed(String),
}

/// The handle's end of the supervisor. Dropping it asks for a shutdown.
pub(crate) struct Signals {
    pub leadership: watch::Receiver<Option<u64>>,
    pub stopped: watch::Receiver<Option<Stop>>,
    shutdown: watch::Sender<()>,
}

impl Signals {
    pub async fn stop(&self) -> Stop {
        let mut stopped = self.stopped.clone();
        // The channel closes without a reason only when the runtime itself shuts down.
        let stop = stopped.wait_for(Option::is_some).await;
        stop.ok().and_then(|stop| stop.clone()).unwrap_or(Stop::Asked)
    }

    pub async fn shut_down(&self) {
        self.shutdown.send_replace(());
        self.shutdown.closed().await;
    }
}

pub(crate) struct Supervisor {
    pub raft: Raft,
    pub log: Log,
    pub released: Released,
    pub fault: Fault,
}

impl Supervisor {
    pub fn spawn(self, backlog: watch::Receiver<Backlog>, snapshot_threshold: u64) -> Signals {
        let Self { raft, log, released, fault } = self;
        let (lead, leadership) = watch::channel(None);
        let (stop, stopped) = watch::channel(None);
        let (shutdown, mut asked) = watch::channel(());
        tokio::spawn(async move {
            // The first two end only when Raft has stopped by itself.
            let failed = tokio::select! {
                biased;
                () = follow_leadership(&raft, &lead) => true,
                _ = compaction::run(&raft, backlog, snapshot_threshold) => true,
                _ = asked.changed() => false,
            };
            lead.send_replace(None);
            drop(lead);

            let _ = raft.shutdown().await;
            // Closing may be what uncovers the cause, so it comes before the report.
            let closed = log.close().await;
            stop.send_replace(Some(if failed || closed.is_err() {
                let fatal = raft.metrics().borrow_watched().running_state.clone().err();
                let fatal = fatal.map_or("Raft panicked".to_owned(), |fatal| fatal.to_string());
                Stop::Failed(fault.cause_or(fatal))
            } else {
                Stop::Asked
            }));
            released.wait().await;
            drop(asked);
        });
        Signals { leadership, stopped, shutdown }
    }
}

async fn follow_leadership(raft: &Raft, lead: &watch::Sender<Option<u64>>) {
    let mut server = raft.server_metrics();
    let mut applied = raft.watch_apply_progress();
    let mut last_state = None;
    loop {
        let (state, term) = {
            let server = server.borrow_and_update();
            (server.state, server.vote.leader_id.term)
        };
        if last_state.replace(state) != Some(state) {
            count_transition(state);
        }

        // A new leader appends a blank entry. Once that is applied, so is everything before it.
        let is_current = |id: &Option<LogId>| id.is_some_and(|id| id.leader_id.term >= term);
        let leads = state == ServerState::Leader;
        let ready = (leads && is_current(&applied.get())).then_some(term);
        if lead.send_if_modified(|shown| std::mem::replace(shown, ready) != ready) {
            tracing::debug!(term, leader = ready.is_some(), "leadership changed");
        }

        let running = tokio::select! {
            changed = server.changed() => changed.is_ok(),
            caught_up = applied.wait_until(is_current), if leads && ready.is_none() => caught_up.is_ok(),
        };
        if !running {
            return;
        }
    }
}

fn count_transition(state: ServerState) {
    let name = match state {
        ServerState::Leader => "raft.state.leader",
        ServerState::Candidate => "raft.state.candidate",
        ServerState::Follower => "raft.state.follower",
        ServerState::Learner | ServerState::Shutdown => return,
    };
    metrics::counter!(name).increment(1);
}
