//! Holding a request through an election, or the loss of a server.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tribune_model::Result;

const MIN_PAUSE: Duration = Duration::from_millis(10);
/// Pauses grow with the outage, so that a short one ends promptly and a long one costs little.
const PAUSES_PER_OUTAGE: u32 = 16;

/// Tries again while failures are transient, until `patience` has passed since the first.
pub async fn hold<T, F: Future<Output = Result<T>>>(
    patience: Duration,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut failing_since = None;
    loop {
        let error = match attempt().await {
            Err(error) if error.is_transient() => error,
            result => return result,
        };
        let now = Instant::now();
        let since = *failing_since.get_or_insert(now);
        if now - since >= patience {
            return Err(error);
        }
        let pause = ((now - since) / PAUSES_PER_OUTAGE).max(MIN_PAUSE);
        let pause = pause.mul_f64(rand::random_range(0.5..1.5));
        sleep_until((now + pause).min(since + patience)).await;
    }
}

/// Holds a watch through any number of outages, each of up to `patience`. A watch that is being
/// served gives no sign of it, so a `read` is what tells that an outage is over.
pub async fn hold_watch<T, W, R>(
    patience: Duration,
    mut watch: impl FnMut() -> W,
    mut read: impl FnMut() -> R,
) -> Result<T>
where
    W: Future<Output = Result<T>>,
    R: Future<Output = Result<T>>,
{
    loop {
        match watch().await {
            Err(error) if error.is_transient() && !patience.is_zero() => {}
            result => return result,
        }
        // Boxed, because a watch keeps its future for minutes.
        Box::pin(sleep(MIN_PAUSE)).await;
        Box::pin(hold(patience, &mut read)).await?;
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
        assert_eq!(play([(3, no_leader), (3, Ok(()))].into_iter()).await, (Ok(()), 6));
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_outlasts_a_rolling_restart_but_not_a_long_outage() {
        for (read, expected) in [(Ok(0), Ok(1)), (Err(Error::NoLeader), Err(Error::NoLeader))] {
            let mut ends = [const { Err(Error::NoLeader) }; 3].into_iter();
            let watch = || {
                let end = ends.next().unwrap_or(Ok(1));
                async {
                    sleep(Duration::from_secs(4)).await;
                    end
                }
            };
            assert_eq!(hold_watch(PATIENCE, watch, || async { read.clone() }).await, expected);
        }
    }
}
