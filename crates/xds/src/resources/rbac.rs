//! Intentions, as Envoy enforces them. Every form lists what is allowed, so that anything which is
//! not one of the realm's services, such as an agent, is denied.

use std::collections::{BTreeMap, BTreeSet};

use envoy_types::pb::envoy::config::listener::v3::Filter;
use envoy_types::pb::envoy::config::rbac::v3::principal::{Authenticated, Identifier, Set};
use envoy_types::pb::envoy::config::rbac::v3::{
    Permission, Policy, Principal, Rbac, permission, rbac,
};
use envoy_types::pb::envoy::config::route::v3::header_matcher::HeaderMatchSpecifier;
use envoy_types::pb::envoy::extensions::filters::http::rbac::v3 as http;
use envoy_types::pb::envoy::extensions::filters::network::rbac::v3 as network;
use envoy_types::pb::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use envoy_types::pb::envoy::r#type::matcher::v3::{
    PathMatcher, RegexMatcher, StringMatcher, path_matcher,
};
use tribune_mesh::{Admission, Judged, Realm, Setting, Sources};
use tribune_model::{
    Action, EscapedSlashes, HttpPermission, JwtRequirement, Protocol, RequestMatch,
    RequestNormalization, ServiceName,
};

use super::parts::{matcher, network_filter};
use super::{jwt, matchers};

/// What some applications would take for another path than the one that a rule is tried on, and
/// Envoy's normalization leaves or may leave: repeated slashes, dot segments with parameters, and
/// letters, digits and `-._~` that are escaped.
const DISGUISES: &str = r"//|/\.\.?;|%(?:2[de]|3\d|[46][1-9a-f]|[57][\da]|5f|7e)";
const ESCAPED_SLASHES: &str = "%2f|%5c";

pub fn network(setting: &Setting, admission: &Admission) -> Filter {
    let rules = Some(allowing(sources(&setting.realm, &admission.always)));
    network_filter(
        "rbac",
        network::Rbac { rules, stat_prefix: "connect_authz".into(), ..Default::default() },
    )
}

pub fn http(setting: &Setting, admission: &Admission) -> http::Rbac {
    let (realm, normalization) =
        (&setting.realm, &setting.mesh.http.incoming.request_normalization);
    let judged =
        admission.by_request.iter().filter_map(|Judged { sources: who, jwt, permissions }| {
            let judges_paths = permissions.iter().any(|it| it.http.has_path());
            let allowed =
                [any_of(sources(realm, who))?, permitted(permissions, admission.allows_unmatched)?];
            Some(all_of(
                allowed
                    .into_iter()
                    .chain(bearing(jwt))
                    .chain(disguised(normalization, permissions).filter(|_| judges_paths).map(not)),
            ))
        });
    let principals = sources(realm, &admission.always).into_iter().chain(judged).collect();
    http::Rbac { rules: Some(allowing(principals)), ..Default::default() }
}

pub fn nobody() -> http::Rbac {
    http::Rbac { rules: Some(allowing(Vec::new())), ..Default::default() }
}

fn allowing(principals: Vec<Principal>) -> Rbac {
    let permissions = vec![Permission { rule: Some(permission::Rule::Any(true)) }];
    let policy = (!principals.is_empty()).then(|| {
        ("consul-intentions".into(), Policy { permissions, principals, ..Default::default() })
    });
    Rbac {
        action: rbac::Action::Allow.into(),
        policies: policy.into_iter().collect(),
        ..Default::default()
    }
}

/// Any of them.
fn sources(realm: &Realm, sources: &Sources) -> Vec<Principal> {
    let named = |name| authenticated(MatchPattern::Exact(realm.service_uri(name)));
    match sources {
        Sources::Only(allowed) => allowed.iter().map(named).collect(),
        Sources::AllBut(denied) => {
            let any = authenticated(MatchPattern::Prefix(realm.service_prefix()));
            vec![all_of([any].into_iter().chain(denied.iter().map(named).map(not)))]
        }
    }
}

/// The requests that an allowance matches before any denial does. `None` if there are none.
fn permitted(permissions: &[HttpPermission], allows_unmatched: bool) -> Option<Principal> {
    let (mut allowed, mut not_denied) = (Vec::new(), Vec::new());
    for run in permissions.chunk_by(|one, next| one.action == next.action) {
        let with_token =
            |it: &HttpPermission| all_of(request(&it.http, it.action).chain(credentials(it)));
        let matching = any_of(run.iter().map(with_token).collect())?;
        match run.iter().all(|it| it.action == Action::Allow) {
            true => allowed.push(all_of([matching].into_iter().chain(not_denied.clone()))),
            false => not_denied.push(not(matching)),
        }
    }
    // The default policy must not let in what was allowed only with a token.
    let guarded = permissions.iter().filter(|it| it.action == Action::Allow && !it.jwt.is_empty());
    not_denied.extend(guarded.map(|it| not(all_of(request(&it.http, Action::Deny)))));
    allowed.extend(allows_unmatched.then(|| all_of(not_denied)));
    any_of(allowed)
}

/// Leaving the token out must not escape a denial of its claims.
fn credentials(HttpPermission { action, jwt, .. }: &HttpPermission) -> Option<Principal> {
    let mut any_token = jwt.clone();
    any_token.providers.iter_mut().for_each(|provider| provider.verify_claims.clear());
    match action {
        Action::Deny => any_of(vec![bearing(jwt)?, not(bearing(&any_token)?)]),
        Action::Allow | Action::Unset => bearing(jwt),
    }
}

/// `None` if no token is asked for.
#[expect(deprecated, reason = "Envoy has its successor only from 1.33")]
fn bearing(requirement: &JwtRequirement) -> Option<Principal> {
    let proven =
        |it| all_of(jwt::evidence(it).into_iter().map(Identifier::Metadata).map(principal));
    any_of(requirement.providers.iter().map(proven).collect())
}

/// All of them.
fn request(http: &RequestMatch, action: Action) -> impl Iterator<Item = Principal> {
    let headers = matchers::headers(http).into_iter().map(move |mut header| {
        // Or leaving a header out would escape a denial of all values but one.
        let tests_value =
            matches!(header.header_match_specifier, Some(HeaderMatchSpecifier::StringMatch(_)));
        header.treat_missing_header_as_empty =
            tests_value && header.invert_match && action == Action::Deny;
        principal(Identifier::Header(header))
    });
    matchers::path(http).map(path).into_iter().chain(headers)
}

/// `None` if the mesh has asked for paths to be judged as they come.
fn disguised(
    normalization: &RequestNormalization,
    permissions: &[HttpPermission],
) -> Option<Principal> {
    let keeps_slashes = normalization.path_with_escaped_slashes_action == EscapedSlashes::Keep;
    let denials = permissions
        .iter()
        .filter(|it| it.http.has_path() && (it.action == Action::Deny || !it.jwt.is_empty()));
    let mut patterns: BTreeSet<_> = denials.flat_map(|it| other_spellings(&it.http)).collect();
    patterns.extend(
        [DISGUISES.into()].into_iter().chain((!keeps_slashes).then(|| ESCAPED_SLASHES.into())),
    );
    let pattern = Vec::from_iter(patterns).join("|");
    // `\C` is any byte, where `.` would stop at one that is no UTF-8.
    let pattern = matchers::regex(&format!(r"\C*(?:{pattern})\C*"), true);
    (!normalization.insecure_disable_path_normalization)
        .then(|| path(matcher(MatchPattern::SafeRegex(pattern))))
}

/// Patterns for what would get a denied path past its rule: parameters, which servlet containers
/// strip from any segment; its punctuation escaped; and its escapes in another letter case.
fn other_spellings(denied: &RequestMatch) -> Vec<String> {
    let text =
        [&denied.path_exact, &denied.path_prefix, &denied.path_regex].map(String::as_str).concat();
    let punctuation = text.bytes().filter(|it| b"!$&'()*+,;=:@".contains(it));
    let escapes = text.split('%').skip(1).filter_map(|it| it.get(..2));
    let recased = escapes.filter(|it| u8::from_str_radix(it, 16).is_ok()).flat_map(|written| {
        let cases = |digit: &str| [digit.to_lowercase(), digit.to_uppercase()];
        let (high, low) = written.split_at(1);
        let all = cases(high)
            .into_iter()
            .flat_map(move |high| cases(low).map(|low| format!("{high}{low}")));
        all.filter(move |it| it != written).map(|it| format!("(?-i:%{it})"))
    });
    [";".into()]
        .into_iter()
        .chain(punctuation.map(|it| format!("%{it:02x}")))
        .chain(recased)
        .collect()
}

fn path(matcher: StringMatcher) -> Principal {
    principal(Identifier::UrlPath(PathMatcher { rule: Some(path_matcher::Rule::Path(matcher)) }))
}

fn all_of(all: impl IntoIterator<Item = Principal>) -> Principal {
    let mut ids = Vec::from_iter(all);
    match ids.len() {
        0 | 1 => ids.pop().unwrap_or(principal(Identifier::Any(true))),
        _ => principal(Identifier::AndIds(Set { ids })),
    }
}

fn any_of(mut ids: Vec<Principal>) -> Option<Principal> {
    if ids.len() > 1 { Some(principal(Identifier::OrIds(Set { ids }))) } else { ids.pop() }
}

fn not(other: Principal) -> Principal {
    principal(Identifier::NotId(other.into()))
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
pub fn handshake(realm: &Realm, admission: &Admission, protocol: Protocol) -> Vec<MatchPattern> {
    let any_service = || vec![MatchPattern::Prefix(realm.service_prefix())];
    match &admission.always {
        // Its clients are better served by a 403.
        _ if protocol.is_http() => any_service(),
        Sources::AllBut(denied) if denied.is_empty() => any_service(),
        Sources::AllBut(denied) => all_but(realm, denied),
        Sources::Only(allowed) => {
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
