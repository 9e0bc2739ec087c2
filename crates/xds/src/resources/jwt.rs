//! Filters that verify a request's JSON web tokens. They refuse nothing: intentions judge what they
//! have verified.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use envoy_types::pb::envoy::config::core::v3::http_uri::HttpUpstreamType;
use envoy_types::pb::envoy::config::core::v3::{BackoffStrategy, HttpUri, RetryPolicy};
use envoy_types::pb::envoy::extensions::filters::http::jwt_authn::v3::jwt_provider::JwksSourceSpecifier;
use envoy_types::pb::envoy::extensions::filters::http::jwt_authn::v3::jwt_requirement::RequiresType;
use envoy_types::pb::envoy::extensions::filters::http::jwt_authn::v3::requirement_rule::RequirementType;
use envoy_types::pb::envoy::extensions::filters::http::jwt_authn::v3::{
    self as authn, JwtAuthentication, JwtRequirementOrList, RemoteJwks, RequirementRule,
};
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpFilter, http_filter,
};
use envoy_types::pb::envoy::r#type::matcher::v3::metadata_matcher::{PathSegment, path_segment};
use envoy_types::pb::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use envoy_types::pb::envoy::r#type::matcher::v3::{MetadataMatcher, ValueMatcher, value_matcher};
use envoy_types::util::pack_any;
use prost::Message;
use tribune_model::{
    JwksDiscovery, JwtProvider, KeysRetries, RemoteKeys, RequestMatch, RequiredJwt, ServiceName,
};

use super::parts::{duration, file, inline, matcher, number};
use super::{Draft, clusters, routes, tls};

const FILTER: &str = "envoy.filters.http.jwt_authn";
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// All of these hold once a token that meets the requirement has been verified.
pub fn evidence(required: &RequiredJwt) -> Vec<MetadataMatcher> {
    let provider = ServiceName::new(&required.name);
    // A payload may be empty, but every token's header names its algorithm.
    let verified = found(
        [header_key(&provider), "alg".into()],
        value_matcher::MatchPattern::PresentMatch(true),
    );
    let claims = required.verify_claims.iter().map(|claim| {
        let value = matcher(MatchPattern::Exact(claim.value.clone()));
        let path = [payload_key(&provider)].into_iter().chain(claim.path.iter().cloned());
        found(path, value_matcher::MatchPattern::StringMatch(value))
    });
    [verified].into_iter().chain(claims).collect()
}

fn header_key(provider: &ServiceName) -> String {
    format!("jwt_header_{provider}")
}

fn payload_key(provider: &ServiceName) -> String {
    format!("jwt_payload_{provider}")
}

fn found(
    path: impl IntoIterator<Item = String>,
    value: value_matcher::MatchPattern,
) -> MetadataMatcher {
    let segment = |key| PathSegment { segment: Some(path_segment::Segment::Key(key)) };
    MetadataMatcher {
        filter: FILTER.into(),
        path: path.into_iter().map(segment).collect(),
        value: Some(ValueMatcher { match_pattern: Some(value) }),
        invert: false,
    }
}

impl Draft<'_> {
    /// A filter first removes the header that it forwards a payload in, so providers that use the
    /// same header share one.
    pub(super) fn jwt_filters(
        &mut self,
        providers: &BTreeMap<ServiceName, JwtProvider>,
    ) -> Vec<HttpFilter> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (name, provider) in providers {
            let header = provider.forwarding.header_name.to_ascii_lowercase();
            let group = groups.entry((header.is_empty().then_some(name), header)).or_default();
            group.push((name.to_string(), self.provider(name, provider)));
        }
        groups.into_values().map(filter).collect()
    }

    fn provider(&mut self, name: &ServiceName, provider: &JwtProvider) -> authn::JwtProvider {
        let JwtProvider { keys, locations, forwarding, .. } = provider;
        let headers = || locations.iter().filter_map(|it| it.header.as_ref());
        let local = keys.local.as_ref().map(|local| match local.text() {
            Ok(text) if !text.is_empty() => inline(text),
            _ => file(local.filename.clone()),
        });
        let remote = keys.remote.as_ref().and_then(|remote| self.remote_keys(name, remote));
        authn::JwtProvider {
            issuer: provider.issuer.clone(),
            audiences: provider.audiences.clone(),
            forward: headers().any(|it| it.forward),
            from_headers: Vec::from_iter(headers().map(|it| authn::JwtHeader {
                name: it.name.clone(),
                value_prefix: it.value_prefix.clone(),
            })),
            from_params: locations
                .iter()
                .filter_map(|it| Some(it.query_param.clone()?.name))
                .collect(),
            from_cookies: locations.iter().filter_map(|it| Some(it.cookie.clone()?.name)).collect(),
            forward_payload_header: forwarding.header_name.clone(),
            pad_forward_payload_header: forwarding.pad_forward_payload_header,
            payload_in_metadata: payload_key(name),
            header_in_metadata: header_key(name),
            clock_skew_seconds: provider.clock_skew_seconds,
            jwt_cache_config: provider
                .cache_config
                .as_ref()
                .map(|it| authn::JwtCacheConfig { jwt_cache_size: it.size, ..Default::default() }),
            jwks_source_specifier: (local.map(JwksSourceSpecifier::LocalJwks))
                .or(remote.map(JwksSourceSpecifier::RemoteJwks)),
            ..Default::default()
        }
    }

    fn remote_keys(&mut self, provider: &ServiceName, remote: &RemoteKeys) -> Option<RemoteJwks> {
        let (server, settings) = (remote.server().ok()?, &remote.cluster);
        let is_logical = settings.discovery_type == JwksDiscovery::LogicalDns
            && server.host.parse::<IpAddr>().is_err();
        let mut cluster = clusters::by_name(
            format!("jwks_cluster_{provider}"),
            (&server.host, server.port),
            is_logical,
            settings.connect_timeout.non_zero(),
        );
        cluster.transport_socket =
            server.is_https.then(|| tls::to_key_server(&server.host, &settings.tls.trusted_ca));
        let timeout = match remote.request_timeout_ms {
            0 => FETCH_TIMEOUT,
            given => Duration::from_millis(given.into()),
        };
        Some(RemoteJwks {
            http_uri: Some(HttpUri {
                uri: remote.uri.clone(),
                timeout: Some(duration(timeout)),
                http_upstream_type: Some(HttpUpstreamType::Cluster(self.use_cluster(cluster))),
            }),
            cache_duration: remote.cache_duration.non_zero().map(duration),
            // The service must open even while the issuer is down.
            async_fetch: (remote.fetch_asynchronously)
                .then_some(authn::JwksAsyncFetch { fast_listener: true, ..Default::default() }),
            retry_policy: remote.retry_policy.as_ref().map(retries),
        })
    }
}

fn retries(
    KeysRetries { num_retries, retry_policy_back_off: back_off }: &KeysRetries,
) -> RetryPolicy {
    RetryPolicy {
        num_retries: Some(number(*num_retries)),
        retry_back_off: back_off.base_interval.non_zero().map(|base| BackoffStrategy {
            base_interval: Some(duration(base)),
            max_interval: back_off.max_interval.non_zero().map(duration),
        }),
        ..Default::default()
    }
}

fn filter(providers: Vec<(String, authn::JwtProvider)>) -> HttpFilter {
    let requirement = |kind| authn::JwtRequirement { requires_type: Some(kind) };
    let named = providers.iter().map(|(name, _)| RequiresType::ProviderName(name.clone()));
    let or_none = named.chain([RequiresType::AllowMissingOrFailed(Default::default())]);
    let any = JwtRequirementOrList { requirements: or_none.map(requirement).collect() };
    let rule = RequirementRule {
        r#match: routes::route(&RequestMatch::default(), Default::default()).r#match,
        requirement_type: Some(RequirementType::Requires(requirement(RequiresType::RequiresAny(
            any,
        )))),
    };
    let mut config = pack_any(JwtAuthentication { rules: vec![rule], ..Default::default() });
    // Messages that follow each other merge, and unlike a map's entries they keep their order.
    for provider in providers {
        let one = JwtAuthentication { providers: [provider].into(), ..Default::default() };
        config.value.extend(one.encode_to_vec());
    }
    HttpFilter {
        name: FILTER.into(),
        config_type: Some(http_filter::ConfigType::TypedConfig(config)),
        ..Default::default()
    }
}
