//! Whether this agent and the servers agree about ACLs, as their gossip tags tell.

use std::collections::BTreeMap;

use tribune_access::AgentGuard;
use tribune_config::Config;
use tribune_gossip::{Gossip, Members, Tags};
use tribune_model::{DefaultPolicy, figures};
use tribune_seam::Guard;

/// Consul's: `1` for on.
const ENABLED_TAG: &str = "acls";
const POLICY_TAG: &str = "acl_default";

/// A default policy, or `None` for ACLs off.
type Stance = Option<DefaultPolicy>;

pub fn tags(config: &Config) -> Tags {
    let stance = config.acl.enforcement.as_ref().map(|acl| acl.default_policy);
    let mut tags = figures([(ENABLED_TAG, u8::from(stance.is_some()).to_string())]);
    let policy = stance.filter(|_| config.role.is_server());
    tags.extend(policy.map(|policy| (POLICY_TAG.into(), policy_name(policy).into())));
    tags
}

pub fn policy_name(policy: DefaultPolicy) -> &'static str {
    match policy {
        DefaultPolicy::Allow => "allow",
        DefaultPolicy::Deny => "deny",
    }
}

/// Logs a disagreement once, when it begins.
pub async fn watch_servers(gossip: &Gossip, guard: &AgentGuard) {
    let (mut members, mut told) = (gossip.members(), None);
    loop {
        let servers = stances(&members.borrow_and_update());
        // While none is alive, what they last said holds.
        if !servers.is_empty() {
            let denies = servers.values().any(|stance| *stance == Some(DefaultPolicy::Deny));
            guard.note_servers_default(if denies {
                DefaultPolicy::Deny
            } else {
                DefaultPolicy::Allow
            });
            let found = Disagreement::among(guard.default_policy().is_some(), &servers);
            if found != told {
                found.iter().for_each(Disagreement::log);
                told = found;
            }
        }
        // Members change all the time in a large datacenter, and each look takes in all of them.
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        if members.changed().await.is_err() {
            return;
        }
    }
}

fn stances(members: &Members) -> BTreeMap<String, Stance> {
    let has = |tags: &Tags, name: &str, value: &str| tags.get(name).is_some_and(|it| it == value);
    let servers =
        members.values().filter(|it| it.status.is_live() && has(&it.tags, "role", "consul"));
    let stance = |tags: &Tags| {
        let allows = has(tags, POLICY_TAG, policy_name(DefaultPolicy::Allow));
        has(tags, ENABLED_TAG, "1").then_some(if allows {
            DefaultPolicy::Allow
        } else {
            DefaultPolicy::Deny
        })
    };
    servers.map(|server| (server.name.clone(), stance(&server.tags))).collect()
}

#[derive(PartialEq)]
enum Disagreement {
    /// With what each says.
    AmongServers(String),
    OnlyServers,
    OnlyHere,
}

impl Disagreement {
    fn among(enabled_here: bool, servers: &BTreeMap<String, Stance>) -> Option<Self> {
        let first = servers.values().next()?;
        if servers.values().any(|stance| stance != first) {
            let each = servers
                .iter()
                .map(|(name, it)| format!("{name}={}", it.map_or("off", policy_name)));
            return Some(Self::AmongServers(each.collect::<Vec<_>>().join(" ")));
        }
        match (enabled_here, first.is_some()) {
            (false, true) => Some(Self::OnlyServers),
            (true, false) => Some(Self::OnlyHere),
            _ => None,
        }
    }

    fn log(&self) {
        match self {
            Self::AmongServers(servers) => tracing::error!(
                servers,
                "the servers disagree about ACLs, so what a request may do depends on which one \
                 answers: give them the same acl.enabled and acl.default_policy"
            ),
            Self::OnlyServers => tracing::warn!(
                "the servers have ACLs on and this agent has them off, so its own endpoints \
                 (/v1/agent/, /v1/event/ and the keyring) are open to all who reach it: set acl.enabled"
            ),
            Self::OnlyHere => tracing::error!(
                "this agent has ACLs on and the servers have them off, so their data is open and its \
                 own endpoints take only the agent_recovery token: set acl.enabled alike on all"
            ),
        }
    }
}
