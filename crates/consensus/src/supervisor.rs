//! The task that owns a running Raft: it reports leadership, compacts the log, and winds it all up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use openraft::async_runtime::watch::WatchReceiver;
use tokio::sync::{Mutex, watch};

use crate::compaction::Compaction;
use crate::error::Fault;
use crate::leadership::{Contact, Herald};
use crate::network::Network;
use crate::storage::{Log, Released};
use crate::timing::Timing;
use crate::types::Raft;
use crate::{Error, Leader, membership};

#[derive(Clone)]
pub(crate) enum Stop {
    Asked,
    Failed(String),
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Stopped(match stop {
            Stop::Asked => "the server is shutting down".to_owned(),
            Stop::Failed(cause) => cause,
        })
    }
}

/// The handle's end of the supervisor. Dropping it asks for a shutdown.
pub(crate) struct Signals {
    pub leadership: watch::Receiver<Option<u64>>,
    pub leader: watch::Receiver<Option<Leader>>,
    pub stopped: watch::Receiver<Option<Stop>>,
    stopping: Arc<AtomicBool>,
    shutdown: watch::Sender<()>,
}

impl Signals {
    /// True from before leadership is given up, though the reason comes later.
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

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
    pub compaction: Compaction,
    pub network: Network,
    pub contact: Arc<Contact>,
    pub changing: Arc<Mutex<()>>,
    pub timing: Timing,
    pub log: Log,
    pub released: Released,
    pub fault: Fault,
}

impl Supervisor {
    pub fn spawn(self) -> Signals {
        let Self { raft, compaction, network, contact, changing, timing, log, released, fault } =
            self;
        let herald = Herald::new(contact, timing);
        let (stop, stopped) = watch::channel(None);
        let (shutdown, mut asked) = watch::channel(());
        let stopping = Arc::<AtomicBool>::default();
        let signals = Signals {
            leadership: herald.leadership.subscribe(),
            leader: herald.leader.subscribe(),
            stopped,
            stopping: stopping.clone(),
            shutdown,
        };
        tokio::spawn(async move {
            // All but the last end only when Raft has stopped by itself.
            let failed = tokio::select! {
                biased;
                () = herald.run(&raft) => true,
                () = network.follow_membership(&raft) => true,
                _ = membership::finish_abandoned_changes(&raft, &changing, timing) => true,
                _ = compaction.run() => true,
                _ = asked.changed() => false,
            };
            stopping.store(true, Ordering::SeqCst);
            herald.retire();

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
        signals
    }
}
