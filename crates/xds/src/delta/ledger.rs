//! What a proxy has of one type of resource.
//!
//! Envoy rejects a whole response for one bad resource. So the members of a rejected response are
//! sent again one by one, which lets the good ones through and names the bad one.

use std::collections::{BTreeMap, BTreeSet};

use crate::resources::{Kind, Named, Resource};

/// A transparent proxy has an upstream for each service that it may call.
const MAX_SUBSCRIPTIONS: usize = 32_768;
const MAX_NAME_BYTES: usize = 2048;
/// The version of a resource that the proxy may have in any form, or not at all.
const UNKNOWN: String = String::new();

#[derive(Default)]
pub struct Ledger {
    is_open: bool,
    is_answered: bool,
    subscribed: BTreeSet<String>,
    /// The version that was last sent, or that the proxy came with.
    versions: BTreeMap<String, String>,
    in_flight: Option<Sent>,
    /// To be sent alone.
    suspects: BTreeSet<String>,
    /// The versions that were rejected when sent alone.
    rejected: BTreeMap<String, String>,
}

struct Sent {
    nonce: String,
    changed: Vec<(String, String)>,
    removed: Vec<String>,
    is_retry: bool,
}

pub struct Batch<'a> {
    pub changed: Vec<(&'a String, &'a Resource)>,
    pub removed: Vec<String>,
}

impl Batch<'_> {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.removed.is_empty()
    }
}

impl Ledger {
    /// Only a stream's first request of a type says what the proxy has.
    pub fn open(&mut self, versions: impl Iterator<Item = (String, String)>) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.versions = versions.collect();
        }
    }

    pub fn subscribe(&mut self, added: Vec<String>, dropped: &[String]) -> Result<(), String> {
        for name in dropped {
            self.subscribed.remove(name);
            self.forget(name);
        }
        for name in added {
            if name.len() > MAX_NAME_BYTES {
                return Err(format!("a resource's name may have {MAX_NAME_BYTES} bytes"));
            }
            // Whoever asks again has lost their copy.
            self.forget(&name);
            self.subscribed.insert(name);
        }
        match self.subscribed.len() > MAX_SUBSCRIPTIONS {
            true => Err(format!("a proxy may ask for {MAX_SUBSCRIPTIONS} resources of a type")),
            false => Ok(()),
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.versions.remove(name);
    }

    pub fn is_idle(&self) -> bool {
        self.is_open && self.in_flight.is_none()
    }

    pub fn is_answered(&self) -> bool {
        self.is_answered
    }

    /// Whether the proxy has had its say on this version.
    pub fn is_settled(&self, name: &str, resource: &Resource) -> bool {
        let mut in_flight = self.in_flight.iter().flat_map(|sent| &sent.changed);
        self.versions.get(name) == Some(&resource.version) && in_flight.all(|it| it.0 != name)
    }

    pub fn has_rejected(&self, name: &str, resource: &Resource) -> bool {
        self.rejected.get(name) == Some(&resource.version)
    }

    /// Whether it has accepted no version since it rejected one.
    pub fn has_rejected_any(&self, name: &str) -> bool {
        self.rejected.contains_key(name)
    }

    /// What is asked for by name is never removed: Envoy drops it along with its users.
    pub fn difference<'a>(&self, kind: Kind, resources: &'a Named) -> Batch<'a> {
        let changed = (resources.iter().map(|(name, resource)| (name, &**resource)))
            .filter(|(name, resource)| self.versions.get(*name) != Some(&resource.version))
            .filter(|(name, _)| kind.is_wildcard() || self.subscribed.contains(*name));
        let gone = |name: &&String| kind.is_wildcard() && !resources.contains_key(*name);
        let removed = self.versions.keys().filter(gone).cloned();
        Batch { changed: changed.collect(), removed: removed.collect() }
    }

    /// All but the suspects or, if nothing else is due, one of them.
    pub fn isolate<'a>(&self, Batch { changed, removed }: Batch<'a>) -> Batch<'a> {
        let (mut suspects, changed): (Vec<_>, _) =
            changed.into_iter().partition(|(name, _)| self.suspects.contains(*name));
        let mut batch = Batch { changed, removed };
        if batch.is_empty() {
            batch.changed.extend(suspects.pop());
        }
        batch
    }

    pub fn record(&mut self, nonce: &str, batch: &Batch) {
        let (mut changed, mut is_retry) = (Vec::new(), false);
        for &(name, resource) in &batch.changed {
            is_retry |= self.suspects.remove(name);
            self.versions.insert(name.clone(), resource.version.clone());
            changed.push((name.clone(), resource.version.clone()));
        }
        for name in &batch.removed {
            self.versions.remove(name);
            self.suspects.remove(name);
            self.rejected.remove(name);
        }
        let removed = batch.removed.clone();
        self.in_flight = Some(Sent { nonce: nonce.into(), changed, removed, is_retry });
        self.is_answered = true;
    }

    pub fn accept(&mut self, kind: Kind, nonce: &str) {
        let Some(sent) = self.in_flight.take_if(|sent| sent.nonce == nonce) else { return };
        for (name, _) in &sent.changed {
            self.rejected.remove(name);
        }
        // The change may have freed the address that another listener was rejected for.
        if kind == Kind::Listener && !sent.is_retry {
            self.suspect(self.rejected.keys().cloned().collect());
        }
    }

    /// Returns the name to report, once the fault is known to be its own.
    pub fn reject(&mut self, nonce: &str) -> Option<String> {
        let Sent { mut changed, removed, .. } = self.in_flight.take_if(|it| it.nonce == nonce)?;
        if changed.len() + usize::from(!removed.is_empty()) > 1 {
            self.versions.extend(removed.into_iter().map(|name| (name, UNKNOWN)));
            self.suspect(changed.into_iter().map(|(name, _)| name).collect());
            return None;
        }
        let Some((name, version)) = changed.pop() else { return Some(String::new()) };
        let earlier = self.rejected.insert(name.clone(), version.clone());
        (earlier != Some(version)).then_some(name)
    }

    fn suspect(&mut self, names: Vec<String>) {
        for name in names {
            self.versions.insert(name.clone(), UNKNOWN);
            self.suspects.insert(name);
        }
    }
}
