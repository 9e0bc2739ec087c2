//! Alias checks, which take on the health of another service or node.

use std::time::Duration;

use tribune_model::{Answer, Check, CheckScope, NodeName, Query, Result, Selection, Status};
use tribune_seam::{AgentToken, Caller, Freshness, Token};

use super::Runner;
use crate::health::truncate;
use crate::sync::{CALL_TIMEOUT, within};

const WATCH_WAIT: Duration = Duration::from_secs(300);
/// Any server may answer, so that an election does not fail every alias.
const FRESHNESS: Freshness = Freshness::Stale { limit: Some(Duration::from_secs(15)) };
const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Runner {
    pub(super) async fn mirror_local(&self, service_id: &str) {
        let mut changes = self.agent.status_changes.subscribe();
        loop {
            let checks = {
                let state = self.agent.state.lock();
                state
                    .registry
                    .services
                    .contains_key(service_id)
                    .then(|| state.checks_affecting(service_id))
            };
            // Two aliases on the node would each see the other, and stay critical for ever.
            let is_source = |check: &&Check| check.kind != "alias" || !check.service_id.is_empty();
            match checks {
                Some(checks) => self.mirror(checks.iter().filter(is_source)),
                None => self.report(Status::Critical, no_service(service_id)),
            }
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    pub(super) async fn mirror_remote(&self, node: &str, service_id: Option<&str>) {
        loop {
            if let Err(error) = self.mirror_until_changed(node, service_id).await {
                self.report(
                    Status::Critical,
                    format!("Failure checking aliased node or service: {error}"),
                );
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn mirror_until_changed(&self, node: &str, service_id: Option<&str>) -> Result<()> {
        let (cluster, name) = (&self.agent.cluster, NodeName::new(node));
        let mut token_changes = self.agent.token_changes.subscribe();
        // With the agent's token, whoever may register a check could read what that token can.
        let own = self.check.token.as_ref().map(|secret| Token(Some(secret.0.clone())));
        let token = own.unwrap_or_else(|| self.agent.guard.token(AgentToken::Agent));
        let caller = Caller { token, datacenter: None, freshness: FRESHNESS };
        let unseen = match self.agent.guard.default_policy() {
            Some(_) => {
                ". It also takes node:read and service:read, of the check's token or else the agent's"
            }
            None => "",
        };
        let services_query = Query::NodeServices {
            node: name.clone(),
            filter: String::new(),
            central_defaults: false,
        };
        let checks_query = Query::Checks(CheckScope::Node(name), Selection::default());
        // Checks first: a service that goes in between is then missing, not free of checks.
        let checks = within(CALL_TIMEOUT, cluster.read(&caller, &checks_query)).await?;
        let services = within(CALL_TIMEOUT, cluster.read(&caller, &services_query)).await?;
        match (services.answer(), checks.answer(), service_id) {
            (Answer::NodeServices(Some(listed)), _, Some(id))
                if !listed.services.iter().any(|s| s.id == id) =>
            {
                self.report(Status::Critical, no_service(id) + unseen);
            }
            (Answer::NodeServices(Some(_)), Answer::Checks(checks), _) => {
                let applies = |check: &&Check| {
                    check.service_id.is_empty() || Some(&*check.service_id) == service_id
                };
                self.mirror(checks.iter().map(AsRef::as_ref).filter(applies));
            }
            _ => self.report(
                Status::Critical,
                format!("Node {node} could not be found in the catalog{unseen}"),
            ),
        }
        let watch = |query, seen| {
            within(WATCH_WAIT + CALL_TIMEOUT, cluster.watch(&caller, query, seen, WATCH_WAIT))
        };
        tokio::select! {
            changed = watch(&services_query, services.index) => changed.map(drop),
            changed = watch(&checks_query, checks.index) => changed.map(drop),
            _ = token_changes.changed() => Ok(()),
        }
    }

    fn mirror<'a>(&self, checks: impl Iterator<Item = &'a Check>) {
        let (node, limit) = {
            let state = self.agent.state.lock();
            (state.node.name.clone(), state.output_limit(&self.check))
        };
        let others = checks.filter(|check| check.id != self.check.id || check.node != node);
        let (status, output) = match others.max_by_key(|check| check.status) {
            None => (Status::Passing, "No checks found.".into()),
            Some(worst) if worst.status == Status::Passing => {
                (worst.status, "All checks passing.".into())
            }
            Some(worst) => {
                (worst.status, format!("Aliased check {:?} failing: {}", worst.name, worst.output))
            }
        };
        self.report(status, truncate(output, limit));
    }
}

fn no_service(id: &str) -> String {
    format!("Service {id} could not be found: an alias takes a service's ID, not its name")
}
