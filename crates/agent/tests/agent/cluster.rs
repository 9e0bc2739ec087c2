//! A cluster that is one store in memory, and misbehaves on request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tribune_acl::Rules;
use tribune_model::*;
use tribune_seam::{Caller, Cluster, Reply, Shared};
use tribune_store::{Admission, Change, Command, Review, State, Viewer, admit};

use crate::{NODE, seconds};

#[derive(Clone, Copy, Default)]
pub enum Fault {
    #[default]
    None,
    /// Fails after 7 s, as a client does while there is no leader.
    NoLeader,
    Hang,
    /// Takes effect at once, and answers after 5 s.
    Slow,
    /// Fails only some writes.
    Only(fn(&Request) -> Option<Error>),
}

#[derive(Default)]
pub struct TestCluster {
    state: watch::Sender<State>,
    faults: Mutex<(Fault, Fault)>,
    /// When the agent asked for a node's services, as each reconciliation does once.
    pub reads: Mutex<Vec<Instant>>,
    /// What the agent tried to write.
    pub writes: Mutex<Vec<Request>>,
    /// Each token's rules, by its secret. With none at all, ACLs are off.
    rules: Mutex<HashMap<String, String>>,
    /// What an agent of this cluster starts with.
    pub agent_tokens: Mutex<AgentTokens>,
}

pub fn summary(services: &[Arc<Service>], checks: &[Check]) -> String {
    let checks = checks.iter().map(|check| format!("{}:{}", check.id, check.status));
    services.iter().map(|service| service.id.clone()).chain(checks).collect::<Vec<_>>().join(" ")
}

impl TestCluster {
    pub fn set_faults(&self, of_reads: Fault, of_writes: Fault) {
        *self.faults.lock() = (of_reads, of_writes);
    }

    pub fn grant(&self, secret: &str, rules: &str) {
        self.rules.lock().insert(secret.into(), rules.into());
    }

    pub fn revoke(&self, secret: &str) {
        self.rules.lock().remove(secret);
    }

    fn authorizer(&self, caller: &Caller) -> Result<Option<Authorizer>> {
        let all = self.rules.lock();
        let rules = match &caller.token.0 {
            _ if all.is_empty() => return Ok(None),
            Some(secret) => all.get(secret).ok_or_else(Error::unknown_token)?,
            None => "",
        };
        let source = (String::new(), Arc::new(Rules::parse(rules).unwrap()));
        Ok(Some(Authorizer::new(DefaultPolicy::Deny, [source])))
    }

    fn apply_as(&self, caller: &Caller, mut request: Request) -> Result<Outcome> {
        if let Some(authorizer) = self.authorizer(caller)? {
            let needs = Review::of_request(&self.state.borrow(), &mut request).needs;
            if let Some((_, unmet)) = needs.iter().find(|(_, need)| !need.is_met(&authorizer)) {
                return Err(Error::Forbidden(format!("Permission denied: {unmet}")));
            }
        }
        self.apply(request)
    }

    /// Writes as somebody other than the agent would.
    pub fn apply(&self, mut request: Request) -> Result<Outcome> {
        let admission =
            Admission { datacenter: "dc1", session_ttl_min: seconds(10), new_id: String::new };
        admit(&mut request, &admission)?;
        let mut state = self.state.borrow().clone();
        let applied = state.apply(Command::new(0, Change::Request(request)));
        self.state.send_replace(state);
        applied.outcome
    }

    pub fn put(&self, node: &str, service: Option<Service>, checks: Vec<Check>) {
        let node = Node { name: node.into(), ..Node::default() };
        let registration = Registration { node, skip_node_update: true, service, checks };
        self.apply(Request::Register(Box::new(registration))).unwrap();
    }

    pub fn listed(&self) -> Option<NodeServices> {
        let query = Query::NodeServices {
            node: NodeName::new(NODE),
            filter: String::new(),
            central_defaults: false,
        };
        let Answer::NodeServices(listed) = self.state.borrow().read(&query).unwrap().answer else {
            unreachable!()
        };
        listed
    }

    pub fn checks(&self) -> Vec<Check> {
        let query = Query::Checks(CheckScope::Node(NodeName::new(NODE)), Selection::default());
        let Answer::Checks(checks) = self.state.borrow().read(&query).unwrap().answer else {
            unreachable!()
        };
        checks.into_iter().map(Arc::unwrap_or_clone).collect()
    }

    pub fn summary(&self) -> String {
        summary(&self.listed().map(|listed| listed.services).unwrap_or_default(), &self.checks())
    }

    pub fn take_writes(&self) -> Vec<Request> {
        std::mem::take(&mut self.writes.lock())
    }
}

impl Fault {
    async fn inflict<T>(self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, delay) = match self {
            Self::None | Self::Only(_) => return call(),
            Self::Hang => return std::future::pending().await,
            Self::NoLeader => (Err(Error::NoLeader), 7),
            Self::Slow => (call(), 5),
        };
        sleep(seconds(delay)).await;
        result
    }
}

#[async_trait]
impl Cluster for TestCluster {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        if matches!(query, Query::NodeServices { .. }) {
            self.reads.lock().push(Instant::now());
        }
        let fault = self.faults.lock().0;
        let authorizer = self.authorizer(caller)?;
        let viewer = Viewer {
            default_policy: DefaultPolicy::Deny,
            authorizer: authorizer.as_ref(),
            datacenter: "dc1",
        };
        let reading = fault.inflict(|| self.state.borrow().read_as(Some(viewer), query)).await?;
        let (index, shared) = (reading.index, Shared::new(reading.answer));
        Ok(Reply {
            index,
            shared,
            reused: false,
            filtered: false,
            known_leader: true,
            last_contact: Duration::ZERO,
        })
    }

    async fn watch(
        &self,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply> {
        let mut states = self.state.subscribe();
        timeout(wait, states.wait_for(|state| state.read(query).unwrap().index > seen)).await.ok();
        self.read(caller, query).await
    }

    async fn write(&self, caller: &Caller, request: Request) -> Result<Outcome> {
        self.writes.lock().push(request.clone());
        let fault = self.faults.lock().1;
        if let Fault::Only(fails) = fault {
            fails(&request).map_or(Ok(()), Err)?;
        }
        fault.inflict(|| self.apply_as(caller, request)).await
    }

    async fn call(&self, _: &Caller, call: Call) -> Result<Response> {
        panic!("the agent has no use for {call:?}")
    }
}
