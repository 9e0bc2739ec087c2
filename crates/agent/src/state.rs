//! Everything that the agent knows, under one lock, and what of it is yet to be saved or pushed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tribune_gostyle::duration;
use tribune_model::{Check, CheckKind, CheckSpec, Error, Node, Result, Status};

use crate::health::{Health, truncate};
use crate::registry::{Edit, Registry, unknown_check};
use crate::{CheckPolicy, Settings};

/// As in Consul: a service starts critical, and must not be deregistered while it boots.
pub(crate) const MIN_DEREGISTER_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct LocalState {
    pub node: Node,
    pub policy: CheckPolicy,
    pub registry: Registry,
    /// By check ID.
    pub health: HashMap<String, Health>,
    pub unpushed: Unpushed,
    /// A push failed, so only a full comparison can tell what the catalog has.
    pub diverged: bool,
    /// The IDs of checks whose result on disk is out of date.
    pub unsaved: BTreeSet<String>,
}

/// What the catalog may have wrong: it should have this agent's version of each, or none.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Unpushed {
    pub node: bool,
    pub services: BTreeSet<String>,
    pub checks: BTreeSet<String>,
}

impl LocalState {
    pub fn new(settings: &Settings, saved: HashMap<String, Health>) -> Self {
        Self {
            node: settings.node.clone(),
            policy: settings.policy,
            registry: Registry::default(),
            health: saved,
            unpushed: Unpushed::default(),
            diverged: false,
            unsaved: BTreeSet::new(),
        }
    }

    pub fn reconfigure(&mut self, node: Node, policy: CheckPolicy) {
        self.unpushed.node |= node != self.node;
        (self.node, self.policy) = (node, policy);
    }

    /// A check that already has a result keeps it, whatever became of its definition.
    pub fn adopt(&mut self, edit: &Edit, now: Instant) {
        let before = std::mem::replace(&mut self.registry, edit.registry.clone());
        for id in &edit.checks {
            let Some(check) = self.registry.checks.get(id).map(|entry| &entry.value) else {
                self.health.remove(id);
                continue;
            };
            let fresh = || Health::new(check.initial_status, String::new(), now);
            let redefined = before.checks.get(id).is_some_and(|old| old.value.kind != check.kind);
            let health = self.health.entry(id.clone()).or_insert_with(fresh);
            match check.kind {
                CheckKind::Ttl(ttl) if redefined || health.expires_at.is_none() => {
                    health.expires_at = now.checked_add(ttl);
                }
                CheckKind::Ttl(_) => {}
                _ => health.expires_at = None,
            }
        }
        self.unpushed.services.extend(edit.services.iter().cloned());
        self.unpushed.checks.extend(edit.checks.iter().cloned());
        self.unsaved.extend(edit.checks.iter().cloned());
    }

    /// Drops restored results whose check no longer exists.
    pub fn forget_orphaned_results(&mut self) {
        let orphans = self.health.extract_if(|id, _| !self.registry.checks.contains_key(id));
        self.unsaved.extend(orphans.map(|(id, _)| id));
    }

    /// Records a result, unless the check has been redefined since. Returns whether it is news.
    pub fn record(
        &mut self,
        check: &Arc<CheckSpec>,
        status: Status,
        output: String,
        now: Instant,
    ) -> bool {
        let current =
            self.registry.checks.get(&check.id).is_some_and(|c| Arc::ptr_eq(&c.value, check));
        let Some(health) = self.health.get_mut(&check.id).filter(|_| current) else { return false };
        let output = if self.policy.discard_output { String::new() } else { output };
        let news = health.update(status, output, self.policy.update_interval, now);
        if news {
            self.unpushed.checks.insert(check.id.clone());
            self.unsaved.insert(check.id.clone());
        }
        news
    }

    pub fn output_limit(&self, check: &CheckSpec) -> usize {
        check.output_max_size.unwrap_or(usize::MAX).min(self.policy.output_max_size)
    }

    /// A TTL check reports in. Returns whether that is news.
    pub fn heartbeat(
        &mut self,
        id: &str,
        status: Status,
        output: String,
        now: Instant,
    ) -> Result<bool> {
        let check = self.registry.checks.get(id).ok_or_else(|| unknown_check(id))?.value.clone();
        let CheckKind::Ttl(ttl) = check.kind else {
            return Err(Error::Rejected(format!(
                "CheckID {id:?} does not have associated TTL: it is of type {}, whose status the \
                 agent finds out itself",
                check.kind.as_str()
            )));
        };
        if let Some(health) = self.health.get_mut(id) {
            health.expires_at = now.checked_add(ttl);
        }
        self.unsaved.insert(id.into());
        Ok(self.record(&check, status, truncate(output, self.output_limit(&check)), now))
    }

    /// Fails a TTL check whose time has run out. Returns whether that is news.
    pub fn expire(&mut self, check: &Arc<CheckSpec>, now: Instant) -> bool {
        let Some(health) = self.health.get_mut(&check.id) else { return false };
        if health.expires_at.take_if(|deadline| *deadline <= now).is_none() {
            return false;
        }
        let output = match health.output.as_str() {
            "" => "TTL expired".into(),
            expired if expired.starts_with("TTL expired") => expired.into(),
            last => format!("TTL expired (last output before timeout follows): {last}"),
        };
        self.record(check, Status::Critical, output, now)
    }

    pub fn publish_overdue_outputs(&mut self, now: Instant) {
        for (id, health) in &mut self.health {
            if health.publish_if_due(self.policy.update_interval, now) {
                self.unpushed.checks.insert(id.clone());
            }
        }
    }

    /// The checks that have been critical for longer than their service may stay registered.
    pub fn overdue_checks(&self, now: Instant) -> Vec<Arc<CheckSpec>> {
        let is_overdue = |check: &CheckSpec| {
            let limit = check.deregister_after.filter(|_| !check.service_id.is_empty())?;
            let since = self.health.get(&check.id)?.critical_since?;
            Some(now - since >= limit.max(MIN_DEREGISTER_AFTER))
        };
        let checks = self.registry.checks.values().map(|entry| &entry.value);
        checks.filter(|check| is_overdue(check) == Some(true)).cloned().collect()
    }

    /// A check as this agent reports it.
    pub fn latest(&self, check: &CheckSpec) -> Check {
        self.view(check, |health| &health.output)
    }

    /// A check as the catalog should have it.
    pub fn published(&self, check: &CheckSpec) -> Check {
        self.view(check, |health| &health.published_output)
    }

    /// The checks that decide a service's health: the node's, then its own.
    pub fn checks_affecting(&self, service_id: &str) -> Vec<Check> {
        let checks = self.registry.checks_of("").chain(self.registry.checks_of(service_id));
        checks.map(|entry| self.latest(&entry.value)).collect()
    }

    fn view(&self, check: &CheckSpec, output: impl Fn(&Health) -> &String) -> Check {
        let health = self.health.get(&check.id);
        let service = self.registry.services.get(&check.service_id).map(|entry| &entry.value);
        let (interval, timeout) = match check.kind {
            CheckKind::Probe { interval, timeout, .. } => {
                (duration::format(interval), duration::format(timeout))
            }
            _ => Default::default(),
        };
        Check {
            node: self.node.name.clone(),
            id: check.id.clone(),
            name: check.name.clone(),
            status: health.map(|health| health.status).unwrap_or_default(),
            notes: check.notes.clone(),
            output: health.map(output).cloned().unwrap_or_default(),
            service_id: check.service_id.clone(),
            service_name: service.map(|service| service.name.clone()).unwrap_or_default(),
            service_tags: service.map(|service| service.tags.clone()).unwrap_or_default(),
            kind: check.kind.as_str().into(),
            interval,
            timeout,
            ..Check::default()
        }
    }
}
