//! Tests of a request, which routes and intentions share.

use envoy_types::pb::envoy::config::route::v3::header_matcher::HeaderMatchSpecifier;
use envoy_types::pb::envoy::config::route::v3::query_parameter_matcher::QueryParameterMatchSpecifier;
use envoy_types::pb::envoy::config::route::v3::route_match::PathSpecifier;
use envoy_types::pb::envoy::config::route::v3::{HeaderMatcher, QueryParameterMatcher, RouteMatch};
use envoy_types::pb::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use envoy_types::pb::envoy::r#type::matcher::v3::{RegexMatcher, StringMatcher};
use tribune_model::{RequestMatch, ValueMatch};

use super::parts::boolean;

pub fn route_match(condition: &RequestMatch, whole_segments: bool) -> RouteMatch {
    let path = match path(condition).and_then(|it| it.match_pattern) {
        Some(MatchPattern::Exact(path)) => PathSpecifier::Path(path),
        Some(MatchPattern::SafeRegex(regex)) => PathSpecifier::SafeRegex(regex),
        Some(MatchPattern::Prefix(prefix)) if !whole_segments => PathSpecifier::Prefix(prefix),
        Some(MatchPattern::Prefix(prefix)) if !prefix.trim_end_matches('/').is_empty() => {
            PathSpecifier::PathSeparatedPrefix(prefix.trim_end_matches('/').into())
        }
        _ => PathSpecifier::Prefix("/".into()),
    };
    let parameter = |test: &ValueMatch| QueryParameterMatcher {
        name: test.name.clone(),
        query_parameter_match_specifier: Some(match value(test) {
            Some(matcher) => QueryParameterMatchSpecifier::StringMatch(matcher),
            None => QueryParameterMatchSpecifier::PresentMatch(true),
        }),
    };
    RouteMatch {
        path_specifier: Some(path),
        case_sensitive: boolean(false).filter(|_| condition.case_insensitive),
        headers: headers(condition),
        query_parameters: condition.query_param.iter().map(parameter).collect(),
        ..Default::default()
    }
}

/// `None` if any path will do.
pub fn path(condition: &RequestMatch) -> Option<StringMatcher> {
    value(&ValueMatch {
        exact: condition.path_exact.clone(),
        prefix: condition.path_prefix.clone(),
        regex: condition.path_regex.clone(),
        ignore_case: condition.case_insensitive,
        ..ValueMatch::default()
    })
}

/// The method is one of them.
pub fn headers(condition: &RequestMatch) -> Vec<HeaderMatcher> {
    let method = ValueMatch {
        name: ":method".into(),
        regex: condition.methods.join("|"),
        ..ValueMatch::default()
    };
    let header = |test: &ValueMatch| HeaderMatcher {
        // Envoy knows that one only by its name in HTTP/2.
        name: if test.name.eq_ignore_ascii_case("host") { ":authority" } else { &test.name }.into(),
        invert_match: test.invert,
        header_match_specifier: Some(
            value(test).map_or(
                HeaderMatchSpecifier::PresentMatch(true),
                HeaderMatchSpecifier::StringMatch,
            ),
        ),
        ..Default::default()
    };
    condition
        .header
        .iter()
        .chain((!condition.methods.is_empty()).then_some(&method))
        .map(header)
        .collect()
}

pub fn regex(pattern: &str, ignore_case: bool) -> RegexMatcher {
    RegexMatcher {
        regex: format!("{}{pattern}", if ignore_case { "(?i)" } else { "" }),
        ..Default::default()
    }
}

/// `None` if it asks nothing of the value.
fn value(test: &ValueMatch) -> Option<StringMatcher> {
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let pattern = (given(&test.exact).map(MatchPattern::Exact))
        .or(given(&test.prefix).map(MatchPattern::Prefix))
        .or(given(&test.suffix).map(MatchPattern::Suffix))
        .or(given(&test.contains).map(MatchPattern::Contains))
        .or(given(&test.regex).map(|it| MatchPattern::SafeRegex(regex(&it, test.ignore_case))))?;
    Some(StringMatcher {
        match_pattern: Some(pattern),
        ignore_case: test.ignore_case && test.regex.is_empty(),
    })
}
