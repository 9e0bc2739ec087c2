//! What `kubectl describe` should say of an object, kept there as Events for as long as it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

/// Kubernetes forgets an Event after an hour.
const REPEAT: Duration = Duration::from_secs(50 * 60);
const PAUSE: Duration = Duration::from_millis(50);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
const MAX_NOTE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    /// False if it is what somebody asked for.
    pub is_warning: bool,
    pub reason: &'static str,
    pub note: String,
}

impl Notice {
    pub fn warning(reason: &'static str, note: String) -> Self {
        Self { is_warning: true, reason, note }
    }

    pub fn normal(reason: &'static str, note: String) -> Self {
        Self { is_warning: false, reason, note }
    }
}

#[derive(Default)]
pub struct Notices {
    board: Mutex<Board>,
    added: Notify,
}

/// Each by its object's UID.
#[derive(Default)]
struct Board {
    standing: BTreeMap<String, (ObjectReference, Vec<Notice>)>,
    /// Warnings go first.
    due: BTreeSet<(bool, String, Notice)>,
}

impl Notices {
    /// Replaces all that is said of the object.
    pub fn set(&self, object: &ObjectReference, notices: Vec<Notice>) {
        let (board, uid) = (&mut *self.board.lock(), object.uid.clone().unwrap_or_default());
        let (_, old) = board.standing.remove(&uid).unwrap_or_default();
        let entry = |notice: &Notice| (notice.is_warning, uid.clone(), notice.clone());
        for notice in old.iter().filter(|it| !notices.contains(it)) {
            board.due.remove(&entry(notice));
        }
        board.due.extend(notices.iter().filter(|it| !old.contains(it)).map(entry));
        if !notices.is_empty() {
            board.standing.insert(uid, (object.clone(), notices));
            self.added.notify_one();
        }
    }

    /// It never returns.
    pub async fn publish(&self, client: &Client, controller: &str) {
        loop {
            let round_ends = Instant::now() + REPEAT;
            while let Ok((object, notice)) = timeout_at(round_ends, self.next()).await {
                let result = record(client, controller, &object, &notice).await;
                if let Err(error) = &result {
                    tracing::warn!(%error, "cannot record an Event");
                }
                // A refusal, as in a namespace that is going, would only be repeated.
                if result
                    .is_err_and(|error| !matches!(error, kube::Error::Api(it) if it.code < 429))
                {
                    self.board.lock().due.insert((
                        notice.is_warning,
                        object.uid.unwrap_or_default(),
                        notice,
                    ));
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
                sleep(PAUSE).await;
            }
            let Board { standing, due } = &mut *self.board.lock();
            for (uid, (_, notices)) in standing {
                due.extend(notices.iter().map(|it| (it.is_warning, uid.clone(), it.clone())));
            }
        }
    }

    async fn next(&self) -> (ObjectReference, Notice) {
        loop {
            let next = self.board.lock().due.pop_last();
            match next {
                Some((_, uid, notice)) => {
                    if let Some((object, _)) = self.board.lock().standing.get(&uid) {
                        return (object.clone(), notice);
                    }
                }
                None => self.added.notified().await,
            }
        }
    }
}

async fn record(
    client: &Client,
    controller: &str,
    object: &ObjectReference,
    notice: &Notice,
) -> kube::Result<()> {
    let Notice { is_warning, reason, note } = notice;
    if *is_warning {
        let (kind, namespace, name) = (&object.kind, &object.namespace, &object.name);
        tracing::warn!(kind, namespace, name, "{note}");
    }
    let event = Event {
        type_: if *is_warning { EventType::Warning } else { EventType::Normal },
        reason: (*reason).into(),
        note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into()),
        action: "Sync".into(),
        secondary: None,
    };
    // A new one each time, or it would count this as a repeat of another note with the same reason.
    Recorder::new(client.clone(), controller.into()).publish(&event, object).await
}
