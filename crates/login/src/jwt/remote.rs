//! Keys that their owner publishes, cached.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::key::Key;
use crate::fetch::{self, Fetcher};

/// How soon a withdrawn key stops working.
const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
/// How long keys outlast an outage of their server.
const USABLE_FOR: Duration = Duration::from_secs(60 * 60);
/// During an outage, how often a login with a known key is made to wait for another try.
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// Anyone can make up a key ID, so this is the least time between fetches.
const FETCH_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum Source {
    Jwks(Url),
    /// The issuer's URL.
    Discovery(Url),
}

pub(crate) struct RemoteKeys {
    source: Source,
    fetcher: Fetcher,
    cache: parking_lot::Mutex<Option<Cached>>,
    /// Held while fetching, so that logins share a fetch.
    latest: tokio::sync::Mutex<Option<Attempt>>,
}

pub(crate) struct KeySet {
    pub keys: Vec<Key>,
    /// Known only by discovery.
    pub issuer: Option<String>,
}

#[derive(Clone)]
struct Cached {
    set: Arc<KeySet>,
    refresh_at: Instant,
    expires_at: Instant,
}

struct Attempt {
    started: Instant,
    /// `None` if the login that made it went away.
    outcome: Option<Result<Arc<KeySet>, String>>,
}

impl RemoteKeys {
    pub fn new(source: Source, fetcher: Fetcher) -> Self {
        Self { source, fetcher, cache: Default::default(), latest: Default::default() }
    }

    /// The cached keys if one of them is `wanted`, and otherwise the newest.
    pub async fn get(&self, wanted: impl Fn(&Key) -> bool) -> Result<Arc<KeySet>, String> {
        let asked = Instant::now();
        let cached = |until: fn(&Cached) -> Instant| {
            let held = self.cache.lock().clone()?;
            (Instant::now() < until(&held) && held.set.keys.iter().any(&wanted)).then_some(held.set)
        };
        if let Some(set) = cached(|held| held.refresh_at) {
            return Ok(set);
        }
        let mut latest = self.latest.lock().await;
        // The fetch that held the lock may have brought the key.
        if let Some(set) = cached(|held| held.refresh_at) {
            return Ok(set);
        }
        let outcome = self.refresh(&mut latest, asked).await;
        outcome.or_else(|cause| cached(|held| held.expires_at).ok_or(cause))
    }

    /// The outcome of a fetch that began after `asked`. It waits for its turn, because a refusal
    /// would turn away the first tokens of a new key.
    async fn refresh(
        &self,
        latest: &mut Option<Attempt>,
        asked: Instant,
    ) -> Result<Arc<KeySet>, String> {
        match &*latest {
            Some(Attempt { started, outcome: Some(outcome) }) if *started > asked => {
                return outcome.clone();
            }
            Some(attempt) => sleep_until(attempt.started + FETCH_INTERVAL).await,
            None => {}
        }
        let attempt = latest.insert(Attempt { started: Instant::now(), outcome: None });
        let outcome = self.fetch().await.map(Arc::new);
        let outcome = outcome.map_err(|cause| format!("cannot get the method's keys: {cause}"));
        self.remember(&outcome);
        attempt.outcome.insert(outcome).clone()
    }

    fn remember(&self, outcome: &Result<Arc<KeySet>, String>) {
        let (now, mut cache) = (Instant::now(), self.cache.lock());
        match (outcome, cache.as_mut()) {
            (Ok(set), _) => {
                let (refresh_at, expires_at) = (now + FRESH_FOR, now + USABLE_FOR);
                *cache = Some(Cached { set: set.clone(), refresh_at, expires_at });
            }
            (Err(cause), Some(held)) if held.refresh_at <= now => {
                tracing::warn!(%cause, "an auth method's cached keys are out of date");
                held.refresh_at = held.expires_at.min(now + RETRY_AFTER);
            }
            (Err(_), _) => {}
        }
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        #[derive(Deserialize)]
        struct Jwks {
            keys: Vec<Value>,
        }
        let (url, issuer) = match &self.source {
            Source::Jwks(url) => (url.clone(), None),
            Source::Discovery(base) => self.discover(base).await?,
        };
        let Jwks { keys } = self.fetcher.document(&url).await?;
        Ok(KeySet { keys: keys.into_iter().filter_map(Key::from_jwk).collect(), issuer })
    }

    async fn discover(&self, base: &Url) -> Result<(Url, Option<String>), String> {
        #[derive(Deserialize)]
        struct Provider {
            issuer: String,
            jwks_uri: String,
        }
        let url = fetch::below(base, &[".well-known", "openid-configuration"]);
        let Provider { issuer, jwks_uri } = self.fetcher.document(&url).await?;
        // OpenID Connect Discovery, section 4.3: a provider speaks only for its own URL.
        let plain = |url: &Url| fetch::shown(url).trim_end_matches('/').to_owned();
        if !Url::parse(&issuer).is_ok_and(|issuer| plain(&issuer) == plain(base)) {
            let base = plain(base);
            return Err(format!(
                "the provider at {base} calls itself {issuer:?}; OIDCDiscoveryURL must be the same"
            ));
        }
        Ok((fetch::onward(&url, &jwks_uri)?, Some(issuer)))
    }
}
