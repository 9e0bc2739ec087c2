//! Keeps the latest answer to one question, with blocking reads.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;
use tribune_client::{Client, Indexed, Since};

use crate::{Error, Uplink};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// Short, because until the next try an intention may have changed unseen.
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// For answers that cannot be waited on.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// Keeps an answer that changes all the time from becoming a busy loop.
const LEAST_INTERVAL: Duration = Duration::from_millis(50);

pub type Answered<T> = Result<Indexed<T>, tribune_client::Error>;

/// It displays as what it asks for.
pub trait Question: Display + Send + Sync + 'static {
    type Answer: PartialEq + Send + Sync;

    fn ask(
        &self,
        client: &Client,
        since: &Since,
    ) -> impl Future<Output = Answered<Self::Answer>> + Send;
}

/// Stops asking when dropped.
pub struct Followed<T> {
    known: watch::Receiver<Known<T>>,
    _task: AbortOnDropHandle<()>,
}

struct Known<T> {
    answer: Option<Arc<T>>,
    /// Since that answer. An agent that is away has refused nothing.
    refusal: Option<Error>,
}

impl<T: PartialEq + Send + Sync + 'static> Followed<T> {
    /// `changed` is told of each new answer or refusal.
    pub fn start(
        uplink: &Uplink,
        question: impl Question<Answer = T>,
        changed: Arc<Notify>,
    ) -> Self {
        let (sender, known) = watch::channel(Known { answer: None, refusal: None });
        let task = tokio::spawn(keep_asking(uplink.clone(), question, sender, changed));
        Self { known, _task: AbortOnDropHandle::new(task) }
    }

    /// The latest answer, whatever has happened since.
    pub fn latest(&self) -> Option<Arc<T>> {
        self.known.borrow().answer.clone()
    }

    pub fn refusal(&self) -> Option<Error> {
        self.known.borrow().refusal.clone()
    }

    /// As [`Self::latest`], waiting if there has been neither an answer nor a refusal.
    pub async fn settled(&self) -> Option<Arc<T>> {
        let mut known = self.known.clone();
        let settled = known.wait_for(|known| known.answer.is_some() || known.refusal.is_some());
        settled.await.ok()?.answer.clone()
    }
}

async fn keep_asking<Q: Question>(
    uplink: Uplink,
    question: Q,
    known: watch::Sender<Known<Q::Answer>>,
    changed: Arc<Notify>,
) {
    let (mut since, mut failures, mut complaint) = (Since::default(), 0, None);
    let mut clients = uplink.replacements();
    loop {
        let (asked, client) = (Instant::now(), clients.borrow_and_update().clone());
        let answer = tokio::select! {
            answer = question.ask(&client, &since) => answer,
            _ = clients.changed() => {
                since = Since::default();
                continue;
            }
        };
        match answer {
            Ok(answer) => {
                (since, failures) = (answer.since(), 0);
                if complaint.take().is_some() {
                    tracing::info!("Read {question} again");
                }
                if known.send_if_modified(|known| known.learn(answer.value)) {
                    changed.notify_one();
                }
                let can_wait = since != Since::default();
                sleep_until(asked + if can_wait { LEAST_INTERVAL } else { POLL_INTERVAL }).await;
            }
            Err(cause) => {
                // The agent may come back with another history, in which this index is ahead.
                (since, failures) = (Since::default(), failures + 1);
                metrics::counter!("proxy.agent.errors").increment(1);
                let error = Error(format!("cannot read {question}: {cause}{}", advice(&cause)));
                if complaint.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!(%error, "A request to the agent failed");
                }
                if is_refusal(&cause) {
                    known.send_modify(|known| known.refusal = Some(error));
                    changed.notify_one();
                }
                uplink.report_trouble();
                timeout(backoff(failures, rand::random()), clients.changed()).await.ok();
            }
        }
    }
}

impl<T: PartialEq> Known<T> {
    /// Whether this is news.
    fn learn(&mut self, answer: T) -> bool {
        let is_news = self.refusal.take().is_some() || self.answer.as_deref() != Some(&answer);
        self.answer = Some(Arc::new(answer));
        is_news
    }
}

/// An agent that stops may cut a TLS handshake short, which says nothing of the next.
fn is_refusal(error: &tribune_client::Error) -> bool {
    use tribune_client::Error::Handshake;
    match error {
        Handshake { cause, .. } => cause.kind() == std::io::ErrorKind::InvalidData,
        _ => !error.is_transient(),
    }
}

fn advice(error: &tribune_client::Error) -> &'static str {
    match error {
        tribune_client::Error::Status { status: StatusCode::FORBIDDEN, .. } => {
            "; give -token a token with the service's identity"
        }
        _ => "",
    }
}

/// `luck`, from 0 to 1, keeps the sidecars of one agent from returning together.
fn backoff(failures: u64, luck: f64) -> Duration {
    let doubled = FIRST_BACKOFF * (1 << failures.saturating_sub(1).min(16));
    doubled.min(MAX_BACKOFF).mul_f64(0.5 + luck / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_limit() {
        let waits = [1, 2, 3, 7, u64::MAX].map(|failures| backoff(failures, 1.0).as_millis());
        assert_eq!(waits, [100, 200, 400, 5000, 5000]);
        assert_eq!(backoff(9, 0.0), MAX_BACKOFF / 2);
    }
}
