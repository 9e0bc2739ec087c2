//! How long a stopping pod's application is held, so that it is there for every request.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout};

const WITHDRAWAL_PATIENCE: Duration = Duration::from_secs(5);
/// Some callers never stop, such as those that dial a pod's own address.
const CALLERS_PATIENCE: Duration = Duration::from_secs(5);
const QUIET: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);

/// Until the catalog has `withdrawn` the pod, and its count of `arrivals` has stopped rising. Only
/// that shows the news has reached other sidecars, which may be busy or follow a server that lags.
pub async fn wait<W, A>(withdrawn: impl Fn() -> W, arrivals: impl Fn() -> A)
where
    W: Future<Output = Result<()>>,
    A: Future<Output = u64>,
{
    let withdrawal = async {
        while withdrawn().await.is_err() {
            sleep(POLL).await;
        }
    };
    if timeout(WITHDRAWAL_PATIENCE, withdrawal).await.is_err() {
        return tracing::warn!("The catalog has not withdrawn the pod, so requests to it may fail");
    }
    let quiet = async {
        let (mut seen, mut since) = (arrivals().await, Instant::now());
        while since.elapsed() < QUIET {
            sleep(POLL).await;
            let count = arrivals().await;
            if count != seen {
                (seen, since) = (count, Instant::now());
            }
        }
    };
    if timeout(CALLERS_PATIENCE, quiet).await.is_err() {
        tracing::warn!("Requests still arrive though the pod is withdrawn, and may fail");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The servers fail until one time, and requests arrive until another. All are milliseconds.
    async fn held(fail_until: u64, arrive_until: u64) -> u64 {
        let start = Instant::now();
        let now = || start.elapsed().as_millis() as u64;
        let withdrawn = || async {
            anyhow::ensure!(now() >= fail_until, "no leader");
            Ok(())
        };
        wait(withdrawn, || async { now().min(arrive_until) }).await;
        now()
    }

    #[tokio::test(start_paused = true)]
    async fn the_application_outlasts_the_withdrawal_and_the_last_request_by_a_second() {
        assert_eq!(held(0, 0).await, 1000);
        assert_eq!(held(0, 3000).await, 4000);
        assert_eq!(held(2000, 0).await, 3000);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_servers_nor_callers_hold_it_for_long() {
        assert_eq!(held(u64::MAX, u64::MAX).await, 5000);
        assert_eq!(held(4000, u64::MAX).await, 9000);
    }
}
