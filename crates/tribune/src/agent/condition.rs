//! What the agent tells the doctor of itself, and the doctor that it runs for the web UI.

use std::sync::Arc;

use tokio::sync::{Mutex, watch};
use tokio::task::spawn_blocking;
use tribune_config::{AgentFlags, Config};
use tribune_doctor::{Condition, Report, Sources};
use tribune_gossip::Gossip;
use tribune_model::{Access, Error, Resource, Result, Timestamp};
use tribune_seam::{AgentToken, Guard, Token};
use tribune_xds::Xds;

use super::{reload, watches};
use crate::machine::ThisMachine;

/// Fewer than the command reads, since an open page asks again and again.
const MOST_SERVICES: usize = 200;

pub struct Examiner {
    pub flags: AgentFlags,
    pub config: watch::Receiver<Config>,
    pub gossip: Gossip,
    pub guard: Arc<dyn Guard>,
    pub xds: Xds,
    /// One examination at a time.
    pub turn: Mutex<()>,
}

impl Examiner {
    pub async fn condition(&self) -> Result<Condition> {
        let (flags, running) = (self.flags.clone(), self.config.borrow().clone());
        let node = running.node.name.clone();
        let files = spawn_blocking(move || {
            let loaded = tribune_config::load(&flags, &ThisMachine);
            let findings = tribune_doctor::own_findings(&loaded, Timestamp::now());
            let change = loaded.config.map(|new| reload::reloadable(&running, new));
            Condition {
                findings,
                awaits_reload: change.as_ref().is_some_and(|(next, _)| *next != running),
                awaiting_restart: change
                    .into_iter()
                    .flat_map(|it| it.1)
                    .map(String::from)
                    .collect(),
                places: loaded
                    .places
                    .iter()
                    .map(|(key, at)| (key.to_string(), at.to_string()))
                    .collect(),
                ..Condition::default()
            }
        });
        let files = files.await.map_err(|error| Error::Failed(error.to_string()))?;
        let principal = self.guard.identify(&self.guard.token(AgentToken::Agent)).await;
        let verdict = principal.and_then(|it| {
            it.map_or(Ok(()), |it| it.require(Resource::Node, Access::Write, &node))
        });
        Ok(Condition {
            token_fault: verdict
                .err()
                .filter(|it| matches!(it, Error::Forbidden(_)))
                .map(|it| it.to_string()),
            only_tcp: self.gossip.only_tcp(),
            proxies: self.xds.conditions(),
            ..files
        })
    }

    /// Through the agent's own API with the caller's token, so that it tells no more than that may see.
    pub async fn diagnose(&self, token: &Token, path: Option<(&str, &str)>) -> Result<Report> {
        let client = watches::own_client(&self.config.borrow());
        let client = client.map_err(|error| Error::Failed(format!("{error:#}")))?;
        let client = client.with_token(token.0.as_deref().map(String::from));
        let _turn = self.turn.lock().await;
        let sources = Sources {
            agent: Some(&client),
            expects_agent: true,
            files: None,
            nomad: None,
            kubernetes: Some(Err("only `tribune doctor` looks there, and at Nomad".into())),
            most_services: MOST_SERVICES,
        };
        Ok(match path {
            Some((from, to)) => tribune_doctor::walk(&client, from, to, None, &[]).await,
            None => tribune_doctor::examine(sources).await,
        })
    }
}
