//! How long a stopping pod's application is held, so that it is there for every request.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout};
use tribune_proxy::Connections;

const WITHDRAWAL_PATIENCE: Duration = Duration::from_secs(5);
/// Some callers never stop: they keep a connection, or dial the pod's own address.
const CALLERS_PATIENCE: Duration = Duration::from_secs(5);
const QUIET: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);

/// Until the catalog has `withdrawn` the pod, and its `inbound` connections have ceased. Only that
/// shows the news has reached other sidecars, which may be busy or follow a server that lags.
pub async fn wait<W, I>(withdrawn: impl Fn() -> W, inbound: impl Fn() -> I)
where
    W: Future<Output = Result<()>>,
    I: Future<Output = Connections>,
{
    let withdrawal = async {
        while withdrawn().await.is_err() {
            sleep(POLL).await;
        }
    };
    if timeout(WITHDRAWAL_PATIENCE, withdrawal).await.is_err() {
        tracing::warn!("The catalog has not withdrawn the pod, so requests to it may fail");
    }
    let quiet = async {
        let (mut accepted, mut since) = (inbound().await.accepted, Instant::now());
        loop {
            sleep(POLL).await;
            let now = inbound().await;
            if now.accepted != accepted {
                (accepted, since) = (now.accepted, Instant::now());
            } else if now.open == 0 && since.elapsed() >= QUIET {
                return;
            }
        }
    };
    if timeout(CALLERS_PATIENCE, quiet).await.is_err() {
        tracing::info!("The application is to stop, though it still has callers");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Servers fail, connections arrive, and one is open, each until so many milliseconds.
    async fn held(fail: u64, arrive: u64, stay: u64) -> u64 {
        let start = Instant::now();
        let now = || start.elapsed().as_millis() as u64;
        let withdrawn = || async {
            anyhow::ensure!(now() >= fail, "no leader");
            Ok(())
        };
        let inbound =
            || async { Connections { accepted: now().min(arrive), open: (now() < stay).into() } };
        wait(withdrawn, inbound).await;
        now()
    }

    #[tokio::test(start_paused = true)]
    async fn the_application_outlasts_the_withdrawal_and_its_callers() {
        assert_eq!(held(0, 0, 0).await, 1000);
        assert_eq!(held(2000, 0, 0).await, 3000);
        assert_eq!(held(0, 3000, 0).await, 4000);
        assert_eq!(held(0, 0, 3000).await, 3000);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_servers_nor_callers_hold_it_for_long() {
        assert_eq!(held(u64::MAX, 0, 0).await, 6000);
        assert_eq!(held(0, u64::MAX, 0).await, 5000);
        assert_eq!(held(u64::MAX, 0, u64::MAX).await, 10_000);
    }
}
