//! Finding the cluster: by address, by name, by provider, and from memory.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, future, stream};

use super::Gossip;
use super::files::Remembered;
use super::link::LinkError;
use super::shared::Shared;
use super::sync::{self, Reached};
use crate::wire::NameHash;
use crate::{JoinError, RetryJoinError};

const JOINS_AT_ONCE: usize = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// For agents that start together to be listening. Until then, a miss is no cause for a warning.
const USUAL_WAIT: Duration = Duration::from_secs(10);
const LONGEST_REJOIN_PAUSE: Duration = Duration::from_secs(30);

/// Turns a `provider=…` entry of `retry_join` into hosts.
#[async_trait]
pub trait Discover: Send + Sync {
    /// What follows `provider=`.
    fn provider(&self) -> &str;

    /// Gets the whole entry, and gives hosts in any form that [`Gossip::join_host`] takes.
    async fn discover(&self, entry: &str) -> Result<Vec<String>, String>;
}

#[derive(Clone)]
pub struct RetryJoin {
    /// `retry_join`: hosts and `provider=…` entries.
    pub targets: Vec<String>,
    pub default_port: u16,
    /// `retry_interval`. Without a limit on attempts, the first pauses are shorter.
    pub interval: Duration,
    /// `retry_max`; 0 is no limit.
    pub max_attempts: u32,
    pub providers: Vec<Arc<dyn Discover>>,
}

impl RetryJoin {
    /// Finds an unknown provider, so that an agent can refuse to start.
    pub fn check(&self) -> Result<(), RetryJoinError> {
        self.targets.iter().try_for_each(|target| self.provider_of(target).map(drop))
    }

    fn provider_of(&self, target: &str) -> Result<Option<&dyn Discover>, RetryJoinError> {
        let named = target.split_whitespace().find_map(|word| word.strip_prefix("provider="));
        let Some(name) = named.map(|name| name.trim_matches('"')) else { return Ok(None) };
        let known = self.providers.iter().find(|provider| provider.provider() == name);
        known
            .map(|known| Some(&**known))
            .ok_or_else(|| RetryJoinError::UnknownProvider(name.into()))
    }
}

impl Gossip {
    /// On success each side lists the other. Joining one's own address succeeds and does nothing.
    pub async fn join(&self, address: SocketAddr) -> Result<(), JoinError> {
        join(&self.shared, address, None).await.map(drop)
    }

    /// Joins every address of `host` or `host:port`. Returns how many answered, if any did.
    pub async fn join_host(&self, host: &str, default_port: u16) -> Result<usize, JoinError> {
        let (reached, errors) = self.join_hosts(vec![host.into()], default_port).await;
        match most_telling(errors) {
            Some(error) if reached.is_empty() => Err(error),
            _ => Ok(reached.len()),
        }
    }

    /// Tries all targets until another agent is joined, logging each failure.
    pub async fn retry_join(&self, plan: &RetryJoin) -> Result<(), RetryJoinError> {
        plan.check()?;
        // Agents that start together miss each other by moments, not by a whole interval.
        let mut pause = if plan.max_attempts == 0 { FIRST_PAUSE } else { plan.interval };
        let (mut attempts, mut last_logged) = (0u32, String::new());
        let started = tokio::time::Instant::now();
        while !plan.targets.is_empty() && !self.shared.stop.is_cancelled() {
            let (reached, errors) = self.attempt(plan).await;
            if reached.contains(&Reached::Peer) || (errors.is_empty() && has_company(&self.shared))
            {
                break;
            }
            pause = pause.min(plan.interval).max(Duration::from_millis(10));
            if let Some(last) = most_telling(errors) {
                attempts = attempts.saturating_add(1);
                if attempts == plan.max_attempts {
                    return Err(RetryJoinError::GaveUp { attempts, last });
                }
                let line = last.to_string();
                let is_absent = !matches!(last, JoinError::Refused { .. });
                if is_absent && started.elapsed() < USUAL_WAIT {
                    tracing::info!("{line} (will try again)");
                } else if line != last_logged || pause >= plan.interval {
                    tracing::warn!("{line} (will try again)");
                    last_logged = line;
                }
            }
            self.shared.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
            pause = pause.saturating_mul(2);
        }
        Ok(())
    }

    async fn attempt(&self, plan: &RetryJoin) -> (Vec<Reached>, Vec<JoinError>) {
        let (mut hosts, mut failures) = (Vec::new(), Vec::new());
        for target in &plan.targets {
            let Ok(Some(provider)) = plan.provider_of(target) else {
                hosts.push(target.clone());
                continue;
            };
            let cause = match provider.discover(target).await {
                Ok(found) if found.is_empty() => "it found none".into(),
                Ok(found) => {
                    hosts.extend(found);
                    continue;
                }
                Err(cause) => cause,
            };
            failures.push(JoinError::Discover { provider: provider.provider().into(), cause });
        }
        let (reached, errors) = self.join_hosts(hosts, plan.default_port).await;
        failures.extend(errors);
        (reached, failures)
    }

    async fn join_hosts(&self, hosts: Vec<String>, port: u16) -> (Vec<Reached>, Vec<JoinError>) {
        let (mut addresses, mut reached, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for found in future::join_all(hosts.into_iter().map(|host| resolve(host, port))).await {
            match found {
                Ok(found) => addresses.extend(found),
                Err(error) => errors.push(error),
            }
        }
        addresses.sort();
        addresses.dedup();
        let mut joins = stream::iter(addresses)
            .map(|address| join(&self.shared, address, None))
            .buffer_unordered(JOINS_AT_ONCE);
        while let Some(outcome) = joins.next().await {
            match outcome {
                Ok(outcome) => reached.push(outcome),
                Err(error) => errors.push(error),
            }
        }
        (reached, errors)
    }
}

/// Dials the members of the last run until this one has company.
pub async fn rejoin(shared: Arc<Shared>, remembered: Vec<Remembered>) {
    let targets: Vec<_> = remembered.iter().map(|m| (m.address, NameHash::of(&m.name))).collect();
    let mut pause = FIRST_PAUSE;
    while !targets.is_empty() && !has_company(&shared) {
        let mut joins = stream::iter(targets.clone())
            .map(|(address, name)| join(&shared, address, Some(name)))
            .buffer_unordered(JOINS_AT_ONCE);
        while let Some(outcome) = joins.next().await {
            match outcome {
                Ok(_) => return,
                Err(JoinError::Refused { address, refusal }) => {
                    shared.warnings.refused(address, &refusal)
                }
                Err(error) => tracing::debug!("{error}"),
            }
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_REJOIN_PAUSE.min(pause * 2);
    }
}

async fn join(
    shared: &Shared,
    address: SocketAddr,
    to: Option<NameHash>,
) -> Result<Reached, JoinError> {
    sync::call(shared, address, to, true).await.map_err(|error| match error {
        LinkError::Refused(refusal) => JoinError::Refused { address, refusal },
        LinkError::Io(cause) => JoinError::Connection { address, cause },
    })
}

fn has_company(shared: &Shared) -> bool {
    shared.members.borrow().values().filter(|peer| peer.status.is_live()).nth(1).is_some()
}

/// An agent that refused says more than one that was not there.
fn most_telling(errors: Vec<JoinError>) -> Option<JoinError> {
    errors.into_iter().min_by_key(|error| !matches!(error, JoinError::Refused { .. }))
}

async fn resolve(host: String, default_port: u16) -> Result<Vec<SocketAddr>, JoinError> {
    let text = host.trim();
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let with_port = match bare.parse::<IpAddr>() {
        Ok(ip) => SocketAddr::new(ip, default_port).to_string(),
        Err(_) if text.contains(':') => text.into(),
        Err(_) => format!("{text}:{default_port}"),
    };
    let cause = match tokio::net::lookup_host(with_port).await.map(Vec::from_iter) {
        Ok(addresses) if addresses.is_empty() => io::Error::other("it has no address"),
        Ok(addresses) => return Ok(addresses),
        Err(cause) => cause,
    };
    Err(JoinError::Resolve { host, cause })
}
