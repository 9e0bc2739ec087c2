//! Intentions, as Envoy enforces them. Every form lists what is allowed, so that anything which is
//! not one of the realm's services, such as an agent, is denied.

use std::collections::{BTreeMap, BTreeSet};

use envoy_types::pb::envoy::config::listener::v3::Filter;
use envoy_types::pb::envoy::config::rbac::v3::principal::{Authenticated, Identifier, Set};
use envoy_types::pb::envoy::config::rbac::v3::{
    Permission, Policy, Principal, Rbac, permission, rbac,
};
use envoy_types::pb::envoy::extensions::filters::http::rbac::v3 as http;
use envoy_types::pb::envoy::extensions::filters::network::rbac::v3 as network;
use envoy_types::pb::envoy::r#type::matcher::v3::RegexMatcher;
use envoy_types::pb::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use tribune_mesh::{Admission, ProxyPlan, Realm};
use tribune_model::ServiceName;

use super::parts::{matcher, network_filter};

pub fn network(plan: &ProxyPlan) -> Filter {
    let (rules, stat_prefix) = (Some(rules(plan)), "connect_authz".into());
    network_filter("rbac", network::Rbac { rules, stat_prefix, ..Default::default() })
}

pub fn http(plan: &ProxyPlan) -> http::Rbac {
    http::Rbac { rules: Some(rules(plan)), ..Default::default() }
}

fn rules(plan: &ProxyPlan) -> Rbac {
    let realm = &plan.realm;
    let named = |name| authenticated(MatchPattern::Exact(realm.service_uri(name)));
    let principals: Vec<_> = match &plan.inbound.admission {
        Admission::Only(allowed) => allowed.iter().map(named).collect(),
        Admission::AllBut(denied) => {
            let any = authenticated(MatchPattern::Prefix(realm.service_prefix()));
            let but = denied.iter().map(|name| principal(Identifier::NotId(named(name).into())));
            vec![principal(Identifier::AndIds(Set { ids: [any].into_iter().chain(but).collect() }))]
        }
    };
    let permissions = vec![Permission { rule: Some(permission::Rule::Any(true)) }];
    let policy = (!principals.is_empty()).then(|| {
        (
            "consul-intentions-layer4".into(),
            Policy { permissions, principals, ..Default::default() },
        )
    });
    Rbac {
        action: rbac::Action::Allow.into(),
        policies: policy.into_iter().collect(),
        ..Default::default()
    }
}

fn authenticated(pattern: MatchPattern) -> Principal {
    principal(Identifier::Authenticated(Authenticated { principal_name: Some(matcher(pattern)) }))
}

fn principal(identifier: Identifier) -> Principal {
    Principal { identifier: Some(identifier) }
}

/// The IDs with which a client may complete its handshake.
///
/// The network filter judges a client at its first byte, so one that sent none could read all that
/// the application says unasked. For TCP, then, the handshake enforces intentions too.
pub fn handshake(plan: &ProxyPlan) -> Vec<MatchPattern> {
    let realm = &plan.realm;
    let any_service = || vec![MatchPattern::Prefix(realm.service_prefix())];
    match &plan.inbound.admission {
        // Its clients are better served by a 403.
        _ if plan.inbound.protocol.is_http() => any_service(),
        Admission::AllBut(denied) if denied.is_empty() => any_service(),
        Admission::AllBut(denied) => all_but(realm, denied),
        Admission::Only(allowed) => {
            allowed.iter().map(|name| MatchPattern::Exact(realm.service_uri(name))).collect()
        }
    }
}

/// Matchers cannot negate, and Envoy bounds each regex's size. So there is a small one for each
/// start of a denied ID, which matches the IDs that part from all denied ones there.
fn all_but(realm: &Realm, denied: &BTreeSet<ServiceName>) -> Vec<MatchPattern> {
    let shortest = realm.service_prefix().len();
    let ids: BTreeSet<_> = denied.iter().map(|name| realm.service_uri(name)).collect();
    let mut next_bytes = BTreeMap::<_, BTreeSet<_>>::new();
    for id in ids.iter().map(String::as_bytes) {
        for length in shortest..=id.len() {
            next_bytes.entry(&id[..length]).or_default().extend(id.get(length));
        }
    }
    let regexes = next_bytes.into_iter().map(|(start, taken)| {
        let other = if taken.is_empty() { ".".into() } else { format!("[^{}]", literal(taken)) };
        let may_end = start.len() > shortest && !ids.contains(&*String::from_utf8_lossy(start));
        // An anchored literal does not count towards the size.
        let regex = format!("^{}(?:{other}.*){}", literal(start), if may_end { "?" } else { "" });
        MatchPattern::SafeRegex(RegexMatcher { regex, ..Default::default() })
    });
    regexes.collect()
}

/// An ID is ASCII.
fn literal<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> String {
    let escaped = bytes.into_iter().map(|&byte| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02x}"),
    });
    escaped.collect()
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn the_regexes_match_every_service_but_the_denied() {
        let realm = Realm { trust_domain: "t.consul".into(), datacenter: "dc1".into() };
        let denied = ["web", "web-2", "a.b", "ü"].map(ServiceName::new).into();
        let matches = |id: &str| {
            all_but(&realm, &denied).iter().any(|pattern| {
                let MatchPattern::SafeRegex(RegexMatcher { regex, .. }) = pattern else {
                    return true;
                };
                Regex::new(&format!("{regex}$")).unwrap().is_match(id)
            })
        };
        for name in
            ["web", "web-2", "a.b", "ü", "w", "we", "webs", "web-", "web-22", "axb", "ö", "db"]
        {
            let name = ServiceName::new(name);
            assert_eq!(matches(&realm.service_uri(&name)), !denied.contains(&name), "{name}");
        }
        assert!(!matches(&realm.service_prefix()));
        assert!(!matches(&realm.uri(&tribune_model::Subject::Agent("db".into()))));
    }
}
