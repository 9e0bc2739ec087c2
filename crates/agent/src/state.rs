//! Everything that the agent knows, under one lock, and what of it is yet to be saved or pushed.

use std::collections::{BTreeSet, HashMap};
use std::mem::replace;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tribune_gostyle::duration;
use tribune_model::{Check, CheckKind, CheckSpec, Error, Node, Result, Service, Status};

use crate::health::{Health, truncate};
use crate::registry::{Edit, Registry, Source};
use crate::sync::Ticket;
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
    /// The latest request for a push.
    pub ticket: Ticket,
    /// Services with the tags that the catalog gave them, under `enable_tag_override`. They are
    /// kept out of the registry, where a reload would take them for a change to the config.
    pub overridden: HashMap<String, Arc<Service>>,
    /// Such services whose own tags may not have reached the catalog yet, and the push that is due to take them.
    pub retagged: HashMap<String, Ticket>,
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
            ticket: 0,
            overridden: HashMap::new(),
            retagged: HashMap::new(),
            unsaved: BTreeSet::new(),
        }
    }

    /// A service as this agent reports it, and as the catalog should have it.
    pub fn service(&self, id: &str) -> Option<&Arc<Service>> {
        self.overridden.get(id).or_else(|| Some(&self.registry.services.get(id)?.value))
    }

    /// Returns what was there before.
    pub fn reconfigure(&mut self, node: Node, policy: CheckPolicy) -> (Node, CheckPolicy) {
        self.unpushed.node |= node != self.node;
        (replace(&mut self.node, node), replace(&mut self.policy, policy))
    }

    /// A check that already has a result keeps it, whatever became of its definition.
    pub fn adopt(&mut self, edit: &Edit, now: Instant) {
        let before = replace(&mut self.registry, edit.registry.clone());
        for id in &edit.services {
            self.overridden.remove(id);
            if self.service(id).is_some_and(|service| service.enable_tag_override) {
                self.retagged.insert(id.clone(), self.ticket + 1);
            } else {
                self.retagged.remove(id);
            }
        }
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
                // A saved deadline may come from a longer TTL, or from before the clock was set back.
                CheckKind::Ttl(ttl) => {
                    health.expires_at = health.expires_at.min(now.checked_add(ttl))
                }
                _ => health.expires_at = None,
            }
        }
        self.unpushed.services.extend(edit.services.iter().cloned());
        self.unpushed.checks.extend(edit.checks.iter().cloned());
        self.unsaved.extend(edit.checks.iter().cloned());
    }

    /// Squares what was restored with the present, before anybody sees it.
    pub fn settle_restored(&mut self, now: Instant) {
        let orphans = self.health.extract_if(|id, _| !self.registry.checks.contains_key(id));
        self.unsaved.extend(orphans.map(|(id, _)| id));
        for check in self.registry.checks.clone().values() {
            self.expire(&check.value, now);
        }
        // The first reconciliation finds what the catalog lacks, and which tags it overrides.
        self.unpushed = Unpushed::default();
        self.retagged.clear();
    }

    /// `None` if the check has been redefined or removed, and its runner has yet to stop.
    fn health_of(&mut self, check: &Arc<CheckSpec>) -> Option<&mut Health> {
        let current = Arc::ptr_eq(&self.registry.checks.get(&check.id)?.value, check);
        self.health.get_mut(&check.id).filter(|_| current)
    }

    /// Records a result, unless the check has been redefined since. Returns whether it is news.
    pub fn record(
        &mut self,
        check: &Arc<CheckSpec>,
        status: Status,
        output: String,
        now: Instant,
    ) -> bool {
        let CheckPolicy { discard_output, update_interval, .. } = self.policy;
        let Some(health) = self.health_of(check) else { return false };
        let output = if discard_output { String::new() } else { output };
        let news = health.update(status, output, update_interval, now);
        if news {
            self.unpushed.checks.insert(check.id.clone());
            self.unsaved.insert(check.id.clone());
        }
        news
    }

    /// Why a check may not run, if it is a script that the present policy forbids.
    pub fn refusal(&self, check: &CheckSpec) -> Option<&'static str> {
        let source = self.registry.checks.get(&check.id).map_or(Source::Api, |entry| entry.source);
        self.policy.scripts.refusal(source).filter(|_| check.is_script())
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
        let check =
            self.registry.checks.get(id).ok_or_else(|| Error::unknown_check(id))?.value.clone();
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
        let Some(health) = self.health_of(check) else { return false };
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
        let service = self.service(&check.service_id);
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
            exposed_port: self
                .registry
                .exposed
                .get(&check.id)
                .map_or(0, |it| it.path.listener_port),
            ..Check::default()
        }
    }
}
