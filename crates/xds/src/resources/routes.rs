//! From rules to Envoy's routes.

use envoy_types::pb::envoy::config::core::v3::header_value_option::HeaderAppendAction;
use envoy_types::pb::envoy::config::core::v3::{HeaderValue, HeaderValueOption};
use envoy_types::pb::envoy::config::route::v3::route_action::{self, ClusterSpecifier, hash_policy};
use envoy_types::pb::envoy::config::route::v3::weighted_cluster::ClusterWeight;
use envoy_types::pb::envoy::config::route::v3::{
    DirectResponseAction, RetryPolicy, Route, RouteAction, RouteConfiguration, VirtualHost,
    WeightedCluster, route,
};
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::RouteSpecifier;
use envoy_types::pb::envoy::r#type::matcher::v3::RegexMatchAndSubstitute;
use tribune_mesh::{Rule, Share, Site};
use tribune_model::{HashField, HashPolicy, HeaderChanges, RequestMatch, Retries};

use super::parts::{duration, number};
use super::{Draft, matchers};

/// Virtual hosts, routes and weighted clusters all have these fields.
macro_rules! changing {
    ($message:expr, $changes:expr) => {{
        let (mut message, changes) = ($message, &$changes);
        (message.request_headers_to_add, message.request_headers_to_remove) =
            headers(&changes.requests);
        (message.response_headers_to_add, message.response_headers_to_remove) =
            headers(&changes.responses);
        message
    }};
}

impl Draft<'_> {
    pub(super) fn site(&mut self, site: &Site) -> VirtualHost {
        let host = VirtualHost {
            domains: site.hosts.clone(),
            ..any_host(&site.name, self.routes(&site.rules))
        };
        changing!(host, site.changes)
    }

    pub(super) fn routes(&mut self, rules: &[Rule]) -> Vec<Route> {
        let route = |rule: &Rule| {
            let failure = || {
                route::Action::DirectResponse(DirectResponseAction {
                    status: 500,
                    ..Default::default()
                })
            };
            let action = Some(self.action(rule).map_or_else(failure, route::Action::Route));
            let r#match = Some(matchers::route_match(&rule.condition, rule.whole_segments));
            changing!(Route { r#match, action, ..Default::default() }, rule.changes)
        };
        rules.iter().map(route).collect()
    }

    /// `None` if the rule leads nowhere.
    fn action(&mut self, rule: &Rule) -> Option<RouteAction> {
        // A share of nothing keeps its cluster, which is then warm when its weight is raised.
        let weighted = |share: &Share| {
            let (name, weight) = (self.use_pools(&share.pools), Some(number(share.weight)));
            changing!(ClusterWeight { name, weight, ..Default::default() }, share.changes)
        };
        let clusters: Vec<_> = rule.shares.iter().map(weighted).collect();
        let to = match &rule.shares[..] {
            [] => return None,
            [only] if only.changes == Default::default() => {
                ClusterSpecifier::Cluster(clusters.into_iter().next()?.name)
            }
            _ => ClusterSpecifier::WeightedClusters(WeightedCluster {
                clusters,
                ..Default::default()
            }),
        };
        let mut action = RouteAction {
            cluster_specifier: Some(to),
            timeout: rule.request_timeout.map(duration),
            idle_timeout: rule.idle_timeout.map(duration),
            retry_policy: retry_policy(&rule.retries),
            hash_policy: rule.hash_policies().iter().map(hashed).collect(),
            ..Default::default()
        };
        match &rule.rewrite {
            Some(path) if rule.whole_segments => {
                action.regex_rewrite = Some(replacing_segments(&rule.condition.path_prefix, path))
            }
            Some(path) => action.prefix_rewrite.clone_from(path),
            None => {}
        }
        Some(action)
    }
}

pub fn any_host(name: &str, routes: Vec<Route>) -> VirtualHost {
    VirtualHost { name: name.into(), domains: vec!["*".into()], routes, ..Default::default() }
}

/// Within the listener, for routes that change only when that does.
pub fn inline(host: VirtualHost) -> RouteSpecifier {
    RouteSpecifier::RouteConfig(RouteConfiguration {
        name: host.name.clone(),
        virtual_hosts: vec![host],
        ..Default::default()
    })
}

pub fn route(condition: &RequestMatch, action: RouteAction) -> Route {
    let (r#match, action) =
        (Some(matchers::route_match(condition, false)), Some(route::Action::Route(action)));
    Route { r#match, action, ..Default::default() }
}

pub fn to(cluster: String) -> RouteAction {
    RouteAction {
        cluster_specifier: Some(ClusterSpecifier::Cluster(cluster)),
        ..Default::default()
    }
}

/// One slash is left between the new prefix and the rest, however either was written.
fn replacing_segments(prefix: &str, path: &str) -> RegexMatchAndSubstitute {
    let (prefix, path) = (
        regex::escape(prefix.trim_end_matches('/')),
        path.trim_end_matches('/').replace('\\', r"\\"),
    );
    let (pattern, substitution) = match path.is_empty() {
        true => (format!("^{prefix}/*"), "/".into()),
        false => (format!("^{prefix}(.*)"), format!(r"{path}\1")),
    };
    RegexMatchAndSubstitute { pattern: Some(matchers::regex(&pattern, false)), substitution }
}

/// Those to add, and those to remove first.
fn headers(changes: &[HeaderChanges]) -> (Vec<HeaderValueOption>, Vec<String>) {
    let option = |(key, value): (&String, &String), action: HeaderAppendAction| HeaderValueOption {
        header: Some(HeaderValue { key: key.clone(), value: value.clone(), ..Default::default() }),
        append_action: action.into(),
        ..Default::default()
    };
    let added = changes.iter().flat_map(|it| {
        let set =
            it.set.iter().map(move |pair| option(pair, HeaderAppendAction::OverwriteIfExistsOrAdd));
        it.add
            .iter()
            .map(move |pair| option(pair, HeaderAppendAction::AppendIfExistsOrAdd))
            .chain(set)
    });
    (added.collect(), changes.iter().flat_map(|it| it.remove.clone()).collect())
}

fn retry_policy(retries: &Retries) -> Option<RetryPolicy> {
    let implied = [
        ("connect-failure", retries.retry_on_connect_failure),
        ("retriable-status-codes", !retries.retry_on_status_codes.is_empty()),
    ];
    let implied =
        implied.into_iter().filter(|(_, is_asked)| *is_asked).map(|(condition, _)| condition);
    (*retries != Retries::default()).then(|| RetryPolicy {
        retry_on: Vec::from_iter(retries.retry_on.iter().map(String::as_str).chain(implied))
            .join(","),
        num_retries: (retries.num_retries > 0).then(|| number(retries.num_retries)),
        retriable_status_codes: retries.retry_on_status_codes.clone(),
        ..Default::default()
    })
}

fn hashed(policy: &HashPolicy) -> route_action::HashPolicy {
    use hash_policy::{ConnectionProperties, Cookie, Header, PolicySpecifier, QueryParameter};
    let (name, cookie) = (policy.field_value.clone(), &policy.cookie_config);
    let specifier = match policy.field {
        HashField::Header => {
            PolicySpecifier::Header(Header { header_name: name, regex_rewrite: None })
        }
        HashField::QueryParameter => PolicySpecifier::QueryParameter(QueryParameter { name }),
        HashField::Cookie => PolicySpecifier::Cookie(Cookie {
            name,
            // To Envoy, a lifetime of zero is a session's.
            ttl: (cookie.session || !cookie.ttl.0.is_zero()).then(|| duration(cookie.ttl.0)),
            path: cookie.path.clone(),
            ..Default::default()
        }),
        HashField::Unset => {
            PolicySpecifier::ConnectionProperties(ConnectionProperties { source_ip: true })
        }
    };
    route_action::HashPolicy { terminal: policy.terminal, policy_specifier: Some(specifier) }
}
