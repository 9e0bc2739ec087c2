//! Servers that know a few tokens, and count what they are asked.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tribune_model::*;
use tribune_seam::{Caller, Cluster, Reply, Shared};

#[derive(Default)]
pub struct Servers {
    state: watch::Sender<State>,
    reads: AtomicUsize,
}

#[derive(Default)]
pub struct State {
    index: Index,
    /// The rules of each secret.
    pub tokens: HashMap<String, String>,
    pub expiry: Option<Timestamp>,
    pub allow_by_default: bool,
    /// Every call ends with this, after as many seconds.
    pub failure: Option<(u64, Error)>,
}

impl Servers {
    pub fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            state.index += 1;
            change(state);
        });
    }

    pub fn grant(&self, secret: &str, rules: &str) {
        self.change(|state| drop(state.tokens.insert(secret.into(), rules.into())));
    }

    /// Makes new calls slow, and wakes no watch.
    pub fn stall(&self, seconds: u64, error: Error) {
        self.state.send_if_modified(|state| state.failure.replace((seconds, error)).is_some());
    }

    pub fn reads(&self) -> usize {
        self.reads.load(Ordering::Relaxed)
    }

    pub fn open_watches(&self) -> usize {
        self.state.receiver_count()
    }

    async fn answer(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        let Query::Acl(AclQuery::GrantsOfSecret(Secret(secret))) = query else {
            panic!("{query:?}")
        };
        assert_eq!(caller.token.0.as_deref().unwrap_or(ANONYMOUS_SECRET_ID), secret);
        let failure = self.state.borrow().failure.clone();
        if let Some((seconds, error)) = failure {
            sleep(Duration::from_secs(seconds)).await;
            return Err(error);
        }
        let state = self.state.borrow();
        let rules = state.tokens.get(secret).ok_or_else(Error::unknown_token)?.clone();
        let grants = Grants {
            token: Arc::new(AclToken { expiration_time: state.expiry, ..AclToken::default() }),
            roles: Vec::new(),
            policies: vec![Arc::new(AclPolicy { rules, ..AclPolicy::default() })],
            default_policy: if state.allow_by_default {
                DefaultPolicy::Allow
            } else {
                DefaultPolicy::Deny
            },
            datacenter: "dc1".into(),
        };
        Ok(Reply {
            index: state.index,
            shared: Shared::new(Answer::Grants(Some(Arc::new(grants)))),
            reused: false,
            filtered: false,
            known_leader: true,
            last_contact: Duration::ZERO,
        })
    }
}

#[async_trait]
impl Cluster for Servers {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.answer(caller, query).await
    }

    async fn watch(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        timeout(wait, self.state.subscribe().wait_for(|state| state.index > seen)).await.ok();
        self.answer(caller, query).await
    }

    async fn write(&self, _: &Caller, _: Request) -> Result<Outcome> {
        panic!("the guard only reads")
    }

    async fn call(&self, _: &Caller, _: Call) -> Result<Response> {
        panic!("the guard only reads")
    }
}
