//! Leader election, on a Lease.

use std::pin::pin;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// How long others wait for a leader that has gone silent.
const TERM: Duration = Duration::from_secs(15);
/// A leader that has not renewed for this long stops, well before another can start.
const GRACE: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The last version that was read, and since when. Clocks need not agree, so only this counts.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    pub fn new(client: Client, name: String) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or("tribune".into());
        let identity = format!("{host}_{:08x}", rand::random::<u32>());
        Self { api: Api::default_namespaced(client), name, identity, seen: None }
    }

    /// Runs `work` afresh for each time that this process leads. It never returns.
    pub async fn lead(&mut self, work: impl AsyncFn()) {
        let leads = metrics::gauge!("sync.leader");
        loop {
            leads.set(0);
            let mut renewed = self.acquire().await;
            tracing::info!(lease = self.name, "leading");
            leads.set(1);
            let mut work = pin!(work());
            loop {
                tokio::select! {
                    () = &mut work => break,
                    () = sleep_until(renewed + GRACE) => break,
                    at = async { sleep(INTERVAL).await; self.acquire().await } => renewed = at,
                }
            }
            tracing::warn!(lease = self.name, "no longer leading");
        }
    }

    /// Lets another lead at once.
    pub async fn resign(&self) {
        let resigned = async {
            let mut lease = self.api.get(&self.name).await?;
            if lease.spec.as_mut().and_then(|it| it.holder_identity.take()).as_ref()
                == Some(&self.identity)
            {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        timeout(INTERVAL, resigned).await.ok();
    }

    /// Returns a time that is no later than the Lease's renewal.
    async fn acquire(&mut self) -> Instant {
        let mut has_said = false;
        loop {
            let start = Instant::now();
            match timeout(GRACE / 2, self.attempt()).await {
                Ok(Ok(true)) => return start,
                Ok(Ok(false)) if !std::mem::replace(&mut has_said, true) => {
                    tracing::info!(lease = self.name, "standing by while another holds the Lease");
                }
                Ok(Ok(false)) | Err(_) => {}
                Ok(Err(kube::Error::Api(conflict))) if conflict.code == 409 => {}
                Ok(Err(error)) => tracing::warn!(
                    %error,
                    lease = self.name,
                    "cannot take the Lease, so nothing is written; allow this account to"
                ),
            }
            sleep_until(start + INTERVAL).await;
        }
    }

    async fn attempt(&mut self) -> kube::Result<bool> {
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: TERM.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(k8s_openapi::jiff::Timestamp::now())),
            ..LeaseSpec::default()
        });
        let Some(found) = self.api.get_opt(&self.name).await? else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            return self
                .api
                .create(&PostParams::default(), &Lease { metadata, spec })
                .await
                .map(|_| true);
        };
        let version = &found.metadata.resource_version;
        self.seen.take_if(|(seen, _)| seen != version);
        let (_, since) = self.seen.get_or_insert_with(|| (version.clone(), Instant::now()));
        let holder = found.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref());
        if holder.is_some_and(|it| !it.is_empty() && *it != self.identity) && since.elapsed() < TERM
        {
            return Ok(false);
        }
        self.api
            .replace(&self.name, &PostParams::default(), &Lease { spec, ..found })
            .await
            .map(|_| true)
    }
}
