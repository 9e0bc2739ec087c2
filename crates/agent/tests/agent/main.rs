//! The agent against a real store. Tests that run no script pause the clock, so waits cost nothing.
#![allow(clippy::unwrap_used)]

mod checks;
mod cluster;
mod disk;
mod reconciliation;
mod registration;
mod tokens;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tribune_access::AgentGuard;
use tribune_agent::{Agent, CheckPolicy, Scripts, Settings};
use tribune_checks::{Prober, ProberOptions};
use tribune_model::{
    AccessSettings, Check, CheckDefinition, CheckSpec, Node, Result, ServiceDefinition,
    ServiceSpec, Status,
};
use tribune_seam::{ExistingChecks, Local, Token};

use crate::cluster::TestCluster;

const NODE: &str = "here";
const NO_TOKEN: Token = Token(None);

fn service(definition: Value) -> ServiceSpec {
    serde_json::from_value::<ServiceDefinition>(definition).unwrap().resolve().unwrap()
}

fn check(definition: Value) -> CheckSpec {
    serde_json::from_value::<CheckDefinition>(definition).unwrap().resolve().unwrap()
}

/// A service with one TTL check, which has the service's name too.
fn with_ttl(name: &str, ttl: &str) -> Value {
    json!({"Name": name, "Check": {"CheckID": name, "TTL": ttl}})
}

fn config<const N: usize>(services: [Value; N]) -> Settings {
    Settings {
        ports: Default::default(),
        node: Node { name: NODE.into(), address: "127.0.0.1".into(), ..Node::default() },
        services: services.map(service).into(),
        checks: Vec::new(),
        policy: CheckPolicy {
            scripts: Scripts::None,
            update_interval: seconds(300),
            output_max_size: 4096,
            discard_output: false,
        },
    }
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

async fn until(mut condition: impl FnMut() -> bool) {
    let poll = async {
        while !condition() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(seconds(120), poll).await.expect("the condition never held");
}

struct Fixture {
    agent: Agent,
    guard: Arc<AgentGuard>,
    cluster: Arc<TestCluster>,
}

impl Fixture {
    async fn start(
        settings: Settings,
        directory: Option<&Path>,
        cluster: Arc<TestCluster>,
    ) -> Result<Self> {
        let prober = Prober::new(ProberOptions { output_max_size: 4096, agent_tls: None }).unwrap();
        let access =
            AccessSettings { enforcement: None, tokens: cluster.agent_tokens.lock().clone() };
        let guard = Arc::new(AgentGuard::new(&access, NODE, None, cluster.clone())?);
        Ok(Self {
            agent: Agent::start(settings, directory, cluster.clone(), guard.clone(), prober)
                .await?,
            guard,
            cluster,
        })
    }

    async fn synced(settings: Settings, directory: Option<&Path>) -> Self {
        let fixture = Self::start(settings, directory, Arc::default()).await.unwrap();
        fixture.agent.synced().await;
        fixture
    }

    async fn restart(self, settings: Settings, directory: Option<&Path>) -> Self {
        self.agent.shutdown().await;
        Self::start(settings, directory, self.cluster).await.unwrap()
    }

    async fn register(&self, definition: Value) {
        self.agent.register_service(service(definition), ExistingChecks::Keep).await.unwrap();
    }

    async fn add_check(&self, definition: Value) {
        self.agent.register_check(check(definition)).await.unwrap();
    }

    async fn report(&self, id: &str, status: Status, output: &str) {
        self.agent.update_check(id, status, output.into()).await.unwrap();
    }

    fn check(&self, id: &str) -> Check {
        self.agent.checks().into_iter().find(|check| check.id == id).unwrap()
    }

    /// Service IDs, then `id:status` for each check, as the agent has them.
    fn local(&self) -> String {
        cluster::summary(&self.agent.services(), &self.agent.checks())
    }

    /// That the agent and the catalog both have exactly this.
    #[track_caller]
    fn assert_has(&self, summary: &str) {
        assert_eq!(self.local(), summary, "in the agent");
        assert_eq!(self.cluster.summary(), summary, "in the catalog");
    }

    async fn comes_to_have(&self, summary: &str) {
        until(|| self.local() == summary && self.cluster.summary() == summary).await;
    }
}
