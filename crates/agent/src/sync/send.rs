//! Carrying out a plan's writes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tribune_model::{Error, Result};
use tribune_seam::Caller;

use super::plan::Write;
use super::refusals::Subject;
use super::{CALL_TIMEOUT, within};
use crate::Inner;
use crate::registry::Removal;

const CONCURRENT_WRITES: usize = 64;
/// Without the node's token, removing what the catalog never had is refused too, and for ever.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(72 * 3600);

impl Inner {
    /// A rejection concerns one write, unless that is the node's. After any other failure the rest
    /// would only fail as slowly, or worse, take the checks from a service that is still listed.
    pub(super) async fn send(
        &self,
        phases: [Vec<Write>; 4],
        settled: &mut Vec<Arc<Removal>>,
    ) -> Result<()> {
        let mut rejection = Ok(());
        for mut writes in phases {
            while !writes.is_empty() {
                let mut results = stream::iter(std::mem::take(&mut writes))
                    .map(|write| self.attempt(write))
                    .buffer_unordered(CONCURRENT_WRITES);
                while let Some((write, result)) = results.next().await {
                    let is_explained = || {
                        write
                            .part_of
                            .as_ref()
                            .is_some_and(|it| self.syncing.refusals.lock().has(it))
                    };
                    match result {
                        Ok(()) => {
                            self.syncing.refusals.lock().accept(&write.subject);
                            settled.extend(write.settles);
                        }
                        Err(
                            outage @ (Error::NoLeader | Error::Interrupted(_) | Error::Failed(_)),
                        ) => return Err(outage),
                        Err(_) if is_explained() => {}
                        Err(error @ Error::Forbidden(_)) => {
                            if self.note_refusal(write.subject, &error, write.advice)
                                > REMOVAL_PATIENCE
                            {
                                settled.extend(write.settles);
                            }
                            writes.extend(write.if_refused);
                        }
                        Err(error) if write.subject == Subject::Node => return Err(error),
                        Err(error) => rejection = Err(error),
                    }
                }
            }
        }
        rejection
    }

    /// If every token is refused, the error is the first one's.
    async fn attempt(&self, write: Write) -> (Write, Result<()>) {
        let mut refusal = Ok(());
        for token in &write.tokens {
            let caller = Caller { token: token.clone(), ..Caller::default() };
            match within(CALL_TIMEOUT, self.cluster.write(&caller, write.request.clone())).await {
                Err(error @ Error::Forbidden(_)) => refusal = refusal.and(Err(error)),
                result => return (write, result.map(drop)),
            }
        }
        (write, refusal)
    }

    /// Returns for how long it has been refused.
    pub(super) fn note_refusal(&self, subject: Subject, error: &Error, advice: &str) -> Duration {
        self.syncing.progress.send_modify(|progress| progress.refusals += 1);
        // The first attempt races the leader, which has yet to list a node that has just joined.
        let advice = self.progress().has_synced().then_some(advice);
        self.syncing.refusals.lock().refuse(subject, error, advice)
    }
}
