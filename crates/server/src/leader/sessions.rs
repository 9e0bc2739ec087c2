//! Session TTLs. They run on the leader's clock and stay out of the log, so renewing is cheap.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tribune_model::{Request, Session};
use tribune_store::{Change, State};

use super::RETRY_PAUSE;
use crate::Server;

/// A session lasts twice its TTL, as in Consul: clients count on that slack.
const GRACE_FACTOR: u32 = 2;
const CONCURRENT_EXPIRIES: usize = 64;

#[derive(Default)]
pub(crate) struct SessionTimers {
    deadlines: Mutex<Deadlines>,
    added: Notify,
}

#[derive(Default)]
struct Deadlines {
    by_id: HashMap<Arc<str>, Instant>,
    in_order: BTreeSet<(Instant, Arc<str>)>,
}

impl Deadlines {
    fn set(&mut self, id: &str, session: Option<&Session>) {
        if let Some((id, deadline)) = self.by_id.remove_entry(id) {
            self.in_order.remove(&(deadline, id));
        }
        if let Some(ttl) = session.and_then(Session::time_to_live) {
            let (id, deadline) = (Arc::<str>::from(id), Instant::now() + ttl * GRACE_FACTOR);
            self.by_id.insert(id.clone(), deadline);
            self.in_order.insert((deadline, id));
        }
    }
}

impl SessionTimers {
    /// Starts a session's timer, or stops it if the session has ended.
    pub fn restart(&self, id: &str, session: Option<&Session>) {
        self.deadlines.lock().set(id, session);
        self.added.notify_one();
    }

    pub fn restart_all(&self, state: &ArcSwap<State>) {
        // Loading under the lock keeps a session that starts meanwhile from losing its timer.
        let mut deadlines = self.deadlines.lock();
        *deadlines = Deadlines::default();
        state.load().sessions().for_each(|session| deadlines.set(&session.id, Some(session)));
        self.added.notify_one();
    }

    /// False if it is too late: the session is being destroyed, and its holder must not think
    /// that it has another TTL to run.
    pub fn renew(&self, session: &Session) -> bool {
        let mut deadlines = self.deadlines.lock();
        let expired =
            deadlines.by_id.get(session.id.as_str()).is_some_and(|at| *at <= Instant::now());
        if !expired {
            deadlines.set(&session.id, Some(session));
        }
        !expired
    }

    async fn next_expired(&self) -> Vec<Arc<str>> {
        loop {
            let next = {
                let deadlines = self.deadlines.lock();
                let now = Instant::now();
                let due = deadlines.in_order.iter().take_while(|(deadline, _)| *deadline <= now);
                let expired: Vec<_> = due.map(|(_, id)| id.clone()).collect();
                if !expired.is_empty() {
                    return expired;
                }
                deadlines.in_order.first().map(|(deadline, _)| *deadline)
            };
            tokio::select! {
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
                () = self.added.notified() => {}
            }
        }
    }
}

pub(super) async fn expire(server: &Server) {
    let timers = &server.published.session_timers;
    let destroy = |id: Arc<str>| async move {
        match server.commit(None, Change::Request(Request::DestroySession(id.to_string()))).await {
            Ok(_) => timers.restart(&id, None),
            Err(error) => {
                tracing::warn!(session = &*id, %error, "failed to end an expired session");
                sleep(RETRY_PAUSE).await;
            }
        }
    };
    loop {
        let expired = futures_util::stream::iter(timers.next_expired().await);
        expired.for_each_concurrent(CONCURRENT_EXPIRIES, destroy).await;
    }
}
