//! Why a permission is allowed or denied, and the least change that would allow it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::authorizer::{WILDCARD, merge};
use crate::rules::{Level, Rule, Scope};
use crate::tree::Verdict;
use crate::{Access, Authorizer, DefaultPolicy, Permission, Resource, Rules};

/// Displays as a few lines for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Explanation {
    pub permission: Permission,
    pub allowed: bool,
    /// `None` if no rule applies, so that the default policy decided.
    pub decided_by: Option<Citation>,
    pub default_policy: DefaultPolicy,
    /// For a denial, the `deny` rules that would beat any rule added.
    pub remove: Vec<Citation>,
    /// For a denial, the smallest rule that would allow it, as HCL, unless removing is enough.
    /// Writing the intention `*` can take several, one to a line.
    pub add: Option<String>,
}

/// A rule, as HCL, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Citation {
    pub rule: String,
    pub source: String,
}

/// The folded names and scopes on which rules must grant the permission.
type Targets = BTreeSet<(String, Scope)>;

impl Authorizer {
    pub fn explain(&self, permission: &Permission) -> Explanation {
        let mut explanation = Explanation {
            permission: permission.clone(),
            allowed: self.permits(permission),
            decided_by: self.decisive(permission).map(
                |Verdict { origin: (source, index), .. }| {
                    let (source, rules) = &self.sources[source];
                    Citation { rule: rules.rules[index].to_string(), source: source.clone() }
                },
            ),
            default_policy: self.default,
            remove: Vec::new(),
            add: None,
        };
        if !explanation.allowed {
            let (remove, rest) = self.without_denies(permission);
            explanation.remove = remove;
            explanation.add = rest.as_ref().unwrap_or(self).additions(permission);
        }
        explanation
    }

    fn decisive(&self, permission: &Permission) -> Option<Verdict> {
        let Permission { resource, access, ref name } = *permission;
        if !is_wildcard(permission) {
            return self.verdict(resource, name);
        }
        // One rule settles it by allowing a read, or by refusing a write.
        let settles = |verdict: &Verdict| verdict.level.grants(access) == (access == Access::Read);
        let settling = self.intention_rules().map(|(_, verdict)| verdict).find(settles);
        settling.or(self.find(resource, "").longest_prefix)
    }

    fn targets(&self, permission: &Permission) -> Targets {
        let Permission { resource, access, ref name } = *permission;
        let everything = (String::new(), Scope::Prefix);
        if !resource.has_names() {
            return Targets::from([everything]);
        }
        if !is_wildcard(permission) || access == Access::Read {
            return Targets::from([(resource.fold(name).collect(), Scope::Exact)]);
        }
        let refusing = self.intention_rules().filter(|(_, verdict)| !verdict.level.grants(access));
        let mut targets: Targets = refusing.map(|(target, _)| target).collect();
        if !self.level(resource, self.find(resource, "").longest_prefix).grants(access) {
            targets.insert(everything);
        }
        targets
    }

    fn intention_rules(&self) -> impl Iterator<Item = ((String, Scope), Verdict)> {
        merge(&self.sources).into_iter().filter_map(|((resource, name, scope), verdict)| {
            (resource == Resource::Intention).then_some(((name, scope), verdict))
        })
    }

    /// The rules that deny the very targets and, if there are any, what is left without them.
    fn without_denies(&self, permission: &Permission) -> (Vec<Citation>, Option<Self>) {
        let targets = self.targets(permission);
        let blocks = |rule: &Rule| {
            rule.states(permission.resource) == Some(Level::Deny)
                && targets.contains(&(rule.resource.fold(&rule.name).collect(), rule.scope))
        };
        let mut denies = Vec::new();
        for (source, rules) in &self.sources {
            let cite = |rule: &Rule| Citation { rule: rule.to_string(), source: source.clone() };
            denies.extend(rules.rules.iter().filter(|rule| blocks(rule)).map(cite));
        }
        let rest = self.sources.iter().map(|(source, rules)| {
            let kept: Rules = rules.rules.iter().filter(|rule| !blocks(rule)).cloned().collect();
            (source.clone(), Arc::new(kept))
        });
        let rest = (!denies.is_empty()).then(|| Self::new(self.default, rest));
        (denies, rest)
    }

    fn additions(&self, permission: &Permission) -> Option<String> {
        if self.permits(permission) {
            return None;
        }
        let targets = self.targets(permission).into_iter();
        let rules = targets.map(|(name, scope)| self.grant(permission, &name, scope).to_string());
        Some(rules.collect::<Vec<_>>().join("\n"))
    }

    /// A service rule decides both the service and its intentions, and hides shorter prefixes for
    /// both. So the half that was not asked about restates what holds now.
    fn grant(&self, permission: &Permission, name: &str, scope: Scope) -> Rule {
        let level = match (permission.access, permission.resource) {
            (Access::Read, _) => Level::Read,
            (Access::List, Resource::Key) => Level::List,
            _ => Level::Write,
        };
        let current = |resource| {
            let found = self.find(resource, name);
            found.exact.filter(|_| scope == Scope::Exact).or(found.longest_prefix)
        };
        match permission.resource {
            Resource::Intention => {
                let policy = match (current(Resource::Service), self.default) {
                    // `policy` is required, and a needless "deny" would beat later grants.
                    (None, DefaultPolicy::Deny) => Level::Read,
                    (verdict, _) => self.level(Resource::Service, verdict),
                };
                Rule {
                    intentions: Some(level),
                    ..Rule::new(Resource::Service, scope, name, policy)
                }
            }
            Resource::Service => {
                let stated = current(Resource::Intention).and_then(|verdict| {
                    let (source, index) = verdict.origin;
                    self.sources[source].1.rules[index].intentions
                });
                let intentions = stated.filter(|&stated| stated != Level::Read);
                Rule { intentions, ..Rule::new(Resource::Service, scope, name, level) }
            }
            resource => Rule::new(resource, scope, name, level),
        }
    }
}

fn is_wildcard(permission: &Permission) -> bool {
    permission.resource == Resource::Intention && permission.name == WILDCARD
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}", if self.allowed { "Allowed" } else { "Denied" }, self.permission)?;
        match (&self.decided_by, self.default_policy) {
            (Some(Citation { rule, source }), _) => writeln!(f, "Decided by {source}:\n  {rule}")?,
            (None, DefaultPolicy::Deny) => {
                writeln!(f, "No rule applies, and the default policy is deny.")?;
            }
            (None, DefaultPolicy::Allow) => {
                let but = if self.allowed { "" } else { ", which never covers acl" };
                writeln!(f, "No rule applies, and the default policy is allow{but}.")?;
            }
        }
        for Citation { rule, source } in &self.remove {
            writeln!(
                f,
                "A deny beats any rule added. To allow it, remove from {source}:\n  {rule}"
            )?;
        }
        if let Some(rules) = &self.add {
            writeln!(f, "{} add:", if self.remove.is_empty() { "To allow it," } else { "Then" })?;
            rules.lines().try_for_each(|rule| writeln!(f, "  {rule}"))?;
        }
        Ok(())
    }
}
