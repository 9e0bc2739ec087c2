//! A token's rules, merged, and the decisions that they give.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::rules::{Level, Scope};
use crate::tree::{Found, Tree, Verdict};
use crate::{Access, Permission, Resource, Rules};

/// As an intention's name, every service.
pub(crate) const WILDCARD: &str = "*";

/// What holds where no rule does. `Allow` never covers `acl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DefaultPolicy {
    Allow,
    Deny,
}

#[derive(Debug)]
pub struct Authorizer {
    pub(crate) default: DefaultPolicy,
    pub(crate) sources: Vec<(String, Arc<Rules>)>,
    trees: [Tree; Resource::ALL.len()],
    fingerprint: [u8; 32],
}

impl Authorizer {
    /// Each source comes with a description for explanations, such as `policy "web"`.
    pub fn new(
        default: DefaultPolicy,
        sources: impl IntoIterator<Item = (String, Arc<Rules>)>,
    ) -> Self {
        let sources: Vec<_> = sources.into_iter().collect();
        let mut trees = Resource::ALL.map(|_| Tree::new());
        let mut digest = Sha256::new_with_prefix([default as u8]);
        for ((resource, name, scope), verdict) in merge(&sources) {
            digest.update([resource as u8, scope as u8, verdict.level as u8]);
            digest.update((name.len() as u64).to_be_bytes());
            digest.update(&name);
            trees[resource as usize].insert(&name, scope, verdict);
        }
        Self { default, sources, trees, fingerprint: digest.finalize().into() }
    }

    /// The intention `*` may be read by whoever may read any, and written by whoever may write all.
    pub fn allows(&self, resource: Resource, access: Access, name: &str) -> bool {
        match (resource, access, name) {
            (Resource::Intention, Access::Read, WILDCARD) => self.allows_any(resource, access),
            (Resource::Intention, _, WILDCARD) => self.allows_all(resource, access, ""),
            _ => self.level(resource, self.verdict(resource, name)).grants(access),
        }
    }

    pub fn permits(&self, permission: &Permission) -> bool {
        self.allows(permission.resource, permission.access, &permission.name)
    }

    /// Whether no name that starts with `prefix` is refused.
    pub fn allows_all(&self, resource: Resource, access: Access, prefix: &str) -> bool {
        let found = self.find(resource, prefix);
        self.level(resource, found.longest_prefix).grants(access)
            && found.below.grant(access).all(|granted| granted)
    }

    /// Whether some name is allowed.
    pub fn allows_any(&self, resource: Resource, access: Access) -> bool {
        let found = self.find(resource, "");
        self.level(resource, found.longest_prefix).grants(access)
            || found.below.grant(access).any(|granted| granted)
    }

    /// Equal exactly when the merged rules and the default are, whatever their sources and order.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.fingerprint
    }

    pub fn default_policy(&self) -> DefaultPolicy {
        self.default
    }

    pub(crate) fn find(&self, resource: Resource, name: &str) -> Found {
        self.trees[resource as usize].find(resource.fold(name))
    }

    pub(crate) fn verdict(&self, resource: Resource, name: &str) -> Option<Verdict> {
        let found = self.find(resource, name);
        found.exact.or(found.longest_prefix)
    }

    /// The verdict's level, or else the default's.
    pub(crate) fn level(&self, resource: Resource, verdict: Option<Verdict>) -> Level {
        match (verdict, self.default) {
            (Some(verdict), _) => verdict.level,
            (None, DefaultPolicy::Allow) if resource != Resource::Acl => Level::Write,
            (None, _) => Level::Deny,
        }
    }
}

/// One verdict for each resource, folded name and scope.
pub(crate) fn merge(
    sources: &[(String, Arc<Rules>)],
) -> BTreeMap<(Resource, String, Scope), Verdict> {
    let mut merged = BTreeMap::new();
    for (source, (_, rules)) in sources.iter().enumerate() {
        for (index, rule) in rules.rules.iter().enumerate() {
            for resource in [rule.resource, Resource::Intention] {
                let Some(level) = rule.states(resource) else { continue };
                let verdict = Verdict { level, origin: (source, index) };
                let key = (resource, resource.fold(&rule.name).collect::<String>(), rule.scope);
                let held = merged.entry(key).or_insert(verdict);
                if level > held.level {
                    *held = verdict;
                }
            }
        }
    }
    // Only after merging, because what any policy states beats what another implies.
    let mut implied = Vec::new();
    for ((resource, name, scope), &verdict) in &merged {
        let mut imply = |resource, level| {
            implied.push(((resource, name.clone(), *scope), Verdict { level, ..verdict }));
        };
        match resource {
            Resource::Service => imply(Resource::Intention, verdict.level.implied_for_intentions()),
            Resource::Operator => {
                imply(Resource::Mesh, verdict.level);
                imply(Resource::Peering, verdict.level);
            }
            _ => {}
        }
    }
    for (key, verdict) in implied {
        merged.entry(key).or_insert(verdict);
    }
    merged
}
