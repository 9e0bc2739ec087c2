//! Holding a request through an election, or the loss of a server.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tribune_model::Result;

const MIN_PAUSE: Duration = Duration::from_millis(10);
/// Pauses grow with the outage, so that a short one ends promptly and a long one costs little.
const PAUSES_PER_OUTAGE: u32 = 16;
/// Longer than it takes to find that a server is gone, or has no leader.
const LONGEST_FAILURE: Duration = Duration::from_secs(10);

/// Tries again while failures are transient, until `patience` has passed since the first.
pub async fn hold<T, F: Future<Output = Result<T>>>(
    patience: Duration,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut failing_since = None;
    loop {
        let started = Instant::now();
        let error = match attempt().await {
            Err(error) if error.is_transient() => error,
            result => return result,
        };
        let now = Instant::now();
        // Only a watch that was being served lasts this long, so the outage is a new one.
        failing_since.take_if(|_| now - started > LONGEST_FAILURE);
        let since = *failing_since.get_or_insert(now);
        if now - since >= patience {
            return Err(error);
        }
        let pause = ((now - since) / PAUSES_PER_OUTAGE).max(MIN_PAUSE);
        let pause = pause.mul_f64(rand::random_range(0.5..1.5));
        sleep_until((now + pause).min(since + patience)).await;
    }
}

#[cfg(test)]
mod tests {
    use tribune_model::Error;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(7);

    /// The result, and how many whole seconds it took, when attempts take and give these.
    async fn play(mut attempts: impl Iterator<Item = (u64, Result<()>)>) -> (Result<()>, u64) {
        let started = Instant::now();
        let attempt = || {
            let (seconds, result) = attempts.next().unwrap();
            async move {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                result
            }
        };
        (hold(PATIENCE, attempt).await, started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn only_transient_failures_are_held_and_not_for_ever() {
        let (no_leader, refused) = (Err(Error::NoLeader), Err(Error::Rejected("no".into())));
        let always = std::iter::repeat((0, no_leader.clone()));
        assert_eq!(play(always).await, (no_leader.clone(), 7));
        assert_eq!(play([(0, refused.clone())].into_iter()).await, (refused, 0));
        let two_elections = [(100, no_leader.clone()), (100, no_leader), (100, Ok(()))];
        assert_eq!(play(two_elections.into_iter()).await, (Ok(()), 300));
    }
}
