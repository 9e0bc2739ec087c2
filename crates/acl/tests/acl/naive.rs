//! Random policies, decided both by the authorizer and by reading every rule.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tribune_acl::{Access, DefaultPolicy, Permission, Resource};

use crate::authorizer;

const LETTERS: [&str; 4] = ["a", "A", "é", "*"];
/// In no rule, so a name that ends in it is decided by a prefix or the default.
const OTHER: &str = "z";
const PRECEDENCE: [&str; 4] = ["deny", "write", "list", "read"];

struct Rule {
    resource: Resource,
    is_prefix: bool,
    name: String,
    policy: &'static str,
    intentions: Option<&'static str>,
}

impl Rule {
    fn random(rng: &mut StdRng, resource: Resource) -> Self {
        let level = |rng: &mut StdRng| match *PRECEDENCE.choose(rng).unwrap() {
            "list" if resource != Resource::Key => "write",
            level => level,
        };
        let length = if resource.has_names() { rng.random_range(0..=3) } else { 0 };
        Self {
            resource,
            is_prefix: !resource.has_names() || rng.random(),
            name: (0..length).map(|_| *LETTERS.choose(rng).unwrap()).collect(),
            policy: level(rng),
            intentions: (resource == Resource::Service && rng.random()).then(|| level(rng)),
        }
    }

    fn hcl(&self) -> String {
        let Self { resource, name, policy, .. } = self;
        if !resource.has_names() {
            return format!("{resource} = {policy:?}");
        }
        let suffix = if self.is_prefix { "_prefix" } else { "" };
        let intentions = self.intentions.map(|level| format!(" intentions = {level:?}"));
        let intentions = intentions.unwrap_or_default();
        format!("{resource}{suffix} {name:?} {{ policy = {policy:?}{intentions} }}")
    }
}

/// Leaves the wildcard to its caller.
fn naive(
    rules: &[Rule],
    default: DefaultPolicy,
    asked: Resource,
    access: Access,
    name: &str,
) -> bool {
    let resource = match asked {
        Resource::Intention => Resource::Service,
        Resource::Mesh | Resource::Peering if rules.iter().all(|rule| rule.resource != asked) => {
            Resource::Operator
        }
        _ => asked,
    };
    let fold = |name: &str| match resource {
        Resource::Key | Resource::Event => name.to_owned(),
        _ => name.to_lowercase(),
    };
    let applies = |rule: &&Rule| match rule.is_prefix {
        true => fold(name).starts_with(&fold(&rule.name)),
        false => fold(name) == fold(&rule.name),
    };
    let mut rules: Vec<_> =
        rules.iter().filter(|r| r.resource == resource).filter(applies).collect();
    let rank = |rule: &&Rule| (!rule.is_prefix, rule.name.len());
    let best = rules.iter().map(rank).max();
    rules.retain(|rule| Some(rank(rule)) == best);
    let strongest = |field: fn(&Rule) -> Option<&'static str>| {
        PRECEDENCE.into_iter().find(|&level| rules.iter().any(|rule| field(rule) == Some(level)))
    };
    let Some(mut level) = strongest(|rule| Some(rule.policy)) else {
        return default == DefaultPolicy::Allow && asked != Resource::Acl;
    };
    if asked == Resource::Intention {
        let implied = if level == "deny" { "deny" } else { "read" };
        level = strongest(|rule| rule.intentions).unwrap_or(implied);
    }
    level == "write" || level == access.as_str() || (level, access) == ("list", Access::Read)
}

/// Every name of up to three letters, alone and followed by another letter.
fn universe() -> Vec<String> {
    let mut names = vec![String::new()];
    for _ in 0..3 {
        let longer = names.iter().flat_map(|name| LETTERS.map(|letter| format!("{name}{letter}")));
        names = longer.chain([String::new()]).collect();
    }
    names.iter().flat_map(|name| [name.clone(), format!("{name}{OTHER}")]).collect()
}

#[test]
fn the_authorizer_agrees_with_a_naive_one() {
    let names = universe();
    for seed in 0..1000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let default = *[DefaultPolicy::Allow, DefaultPolicy::Deny].choose(rng).unwrap();
        let resource = *Resource::ALL.choose(rng).unwrap();
        let resource = *[resource, Resource::Intention, Resource::Key].choose(rng).unwrap();
        let access = *Access::ALL.choose(rng).unwrap();
        let access = if access == Access::List && resource != Resource::Key {
            Access::Write
        } else {
            access
        };
        let own = if resource == Resource::Intention { Resource::Service } else { resource };
        let rules: Vec<_> = (0..rng.random_range(0..12))
            .map(|_| {
                let of = *[own, own, own, Resource::Operator, Resource::Node].choose(rng).unwrap();
                Rule::random(rng, of)
            })
            .collect();
        let policies: Vec<_> = rules.iter().map(Rule::hcl).collect();
        let case = format!("seed {seed}: {resource}:{access}, {default:?}, {policies:#?}");
        let real = authorizer(default, &policies);

        let reversed: Vec<_> = policies.iter().rev().collect();
        assert_eq!(real.fingerprint(), authorizer(default, &reversed).fingerprint(), "{case}");

        let decided: Vec<_> = names
            .iter()
            .map(|name| (name, naive(&rules, default, resource, access, name)))
            .collect();
        let any = decided.iter().any(|&(_, allowed)| allowed);
        let all = |prefix: &str| {
            let under = |name: &str| match resource.ignores_case() {
                true => name.to_lowercase().starts_with(&prefix.to_lowercase()),
                false => name.starts_with(prefix),
            };
            decided.iter().all(|&(name, allowed)| allowed || !under(name))
        };
        assert_eq!(real.allows_any(resource, access), any, "{case}");
        for &(name, allowed) in &decided {
            let expected = match (resource, access, name.as_str()) {
                (Resource::Intention, Access::Read, "*") => any,
                (Resource::Intention, _, "*") => all(""),
                _ => allowed,
            };
            assert_eq!(real.allows(resource, access, name), expected, "{name:?}, {case}");
        }
        let ruled = rules.iter().map(|rule| rule.name.as_str()).take(3);
        for name in ruled.chain(names.sample(rng, 4).map(String::as_str)).chain(["", "*"]) {
            assert_eq!(real.allows_all(resource, access, name), all(name), "{name:?}, {case}");
            check_remedy(default, &policies, &Permission::new(resource, access, name), &case);
        }
    }
}

/// Following an explanation allows what was denied, and no part of it can be left out.
fn check_remedy(default: DefaultPolicy, policies: &[String], asked: &Permission, case: &str) {
    let real = authorizer(default, policies);
    let explanation = real.explain(asked);
    let case = format!("{explanation}{case}");
    assert_eq!(explanation.allowed, real.permits(asked), "{case}");
    let index = |source: &str| source["policy ".len()..].parse::<usize>().unwrap() - 1;
    if let Some(citation) = &explanation.decided_by {
        assert_eq!(policies[index(&citation.source)], citation.rule, "{case}");
    }
    let removals: Vec<_> = explanation.remove.iter().map(|cited| index(&cited.source)).collect();
    let additions: Vec<_> = explanation.add.iter().flat_map(|rules| rules.lines()).collect();
    let mended = |removals: &[usize], additions: &[&str]| {
        let kept = policies.iter().enumerate().filter(|(index, _)| !removals.contains(index));
        let texts: Vec<_> = kept.map(|(_, text)| text.as_str()).chain(additions.to_vec()).collect();
        authorizer(default, &texts)
    };
    let after = mended(&removals, &additions);
    assert!(after.permits(asked), "{case}");
    assert_eq!(removals.is_empty() && additions.is_empty(), explanation.allowed, "{case}");
    if let [_, rest @ ..] = &additions[..] {
        assert!(!mended(&removals, rest).permits(asked), "{case}");
    }
    let is_wildcard = asked.resource == Resource::Intention && asked.name == "*";
    if let ([_, rest @ ..], false) = (&removals[..], is_wildcard) {
        assert!(!mended(rest, &additions).permits(asked), "{case}");
    }
    if asked.resource.has_names() && !is_wildcard {
        let longer = Permission { name: format!("{}{OTHER}", asked.name), ..asked.clone() };
        assert_eq!(after.permits(&longer), real.permits(&longer), "{case}");
    }
}
