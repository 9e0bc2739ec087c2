//! A route's rules. One that cannot be applied whole answers 500: left out, its requests would
//! fall to a wider rule, and applied in part, they would skip a filter that may guard them.

use std::time::Duration;

use serde_json::Value;
use tribune_gostyle::flags::parse_bool;
use tribune_model::{
    Backend, ConfigEntry, EntryBody, Filters, HeaderChanges, HttpMatch, HttpRoute, HttpRule,
    NamedMatch, Nanoseconds, PathMatch, PathTest, ResponseFilters, Retries, Timeouts, UrlRewrite,
    ValueTest,
};

use super::super::api::{self, HeaderFilter, PathRewrite, Reference, RetryFilter, TimeoutFilter};
use super::super::kinds::Kind;
use super::super::objects::read;
use super::super::status::{Fault, because, fault};
use super::Context;
use crate::mirror::Key;
use crate::pods::prefixed;

/// Takes the share of a backend that cannot be used. No Service can have this name.
const NOWHERE: &str = "unresolved.backend";
/// For a timeout that is turned off.
const FOREVER: Duration = Duration::from_secs(365 * 86_400);
/// More would be cut from a condition's message.
const MAX_FAULTS: usize = 16;

pub struct Translator<'a> {
    pub kind: Kind,
    pub key: &'a Key,
    context: &'a Context<'a>,
    /// Of the first reference that leads nowhere.
    pub unresolved: Option<Fault>,
    /// Why rules are not applied.
    pub dropped: Vec<String>,
    pub has_good_rule: bool,
}

impl<'a> Translator<'a> {
    pub fn new(kind: Kind, key: &'a Key, context: &'a Context<'a>) -> Self {
        Self { kind, key, context, unresolved: None, dropped: Vec::new(), has_good_rule: false }
    }

    /// `None` if not even its matches can be used.
    pub fn rule(&mut self, position: usize, given: &Value) -> Option<HttpRule> {
        let matches = read::<Vec<api::Match>>(&given["matches"])
            .and_then(|all| all.iter().map(request_match).collect());
        let failing =
            matches.and_then(|matches| checked(HttpRule { matches, ..HttpRule::default() }));
        let whole =
            failing.clone().and_then(|failing| checked(self.complete(failing, &read(given)?)?));
        self.has_good_rule |= whole.is_ok();
        if let (Err(cause), true) = (&whole, self.dropped.len() < MAX_FAULTS) {
            let effect = if failing.is_ok() { "answers 500" } else { "matches nothing" };
            self.dropped.push(format!("Dropped Rule {position}, which {effect}: {cause:.1000}"));
        }
        whole.or(failing).ok()
    }

    fn complete(&mut self, mut rule: HttpRule, spec: &api::Rule) -> Result<HttpRule, String> {
        (rule.filters, rule.response_filters) = self.filters(&spec.filters, &rule.matches)?;
        if let Some(api::Retry { attempts, codes }) = spec.retry.clone() {
            let retry_on = vec!["reset".into()];
            rule.filters.retry_filter = Some(Retries {
                num_retries: attempts,
                retry_on_status_codes: codes,
                retry_on_connect_failure: true,
                retry_on,
            });
        }
        if spec.timeouts.backend_request.is_some() && rule.filters.retry_filter.is_some() {
            return Err(
                "timeouts.backendRequest cannot be applied to each retry: use timeouts.request"
                    .into(),
            );
        }
        let limits = [spec.timeouts.request, spec.timeouts.backend_request].into_iter().flatten();
        if let Some(limit) = limits.map(|it| it.non_zero().unwrap_or(FOREVER)).min() {
            rule.filters.timeout_filter.get_or_insert_default().request_timeout =
                Nanoseconds(limit);
        }
        Ok(HttpRule { services: self.backends(spec)?, ..rule })
    }

    /// Empty if none of them can be used.
    pub fn backends(&mut self, spec: &api::Rule) -> Result<Vec<Backend>, String> {
        let mut backends = Vec::new();
        for reference in spec.backend_refs.iter().filter(|it| it.weight != Some(0)) {
            let name = self.service(reference).unwrap_or_else(|fault| {
                self.unresolved.get_or_insert(fault);
                NOWHERE.into()
            });
            let (filters, response_filters) = self.filters(&reference.filters, &[])?;
            let weight =
                if self.kind == Kind::HttpRoute { reference.weight.unwrap_or(1) } else { 0 };
            backends.push(Backend {
                name,
                weight,
                filters,
                response_filters,
                ..Backend::default()
            });
        }
        Ok(if backends.iter().all(|it| it.name == NOWHERE) { Vec::new() } else { backends })
    }

    /// Its name in the mesh.
    fn service(&self, reference: &Reference) -> Result<String, Fault> {
        const MISSING: &str = "BackendNotFound";
        let (from, key) = ((self.kind, self.key), reference.key(self.key));
        if reference.is_to(Kind::MeshService, Kind::Service) {
            let found = self.context.follow(from, (Kind::MeshService, &key), MISSING)?;
            return found.read::<api::MeshService>().map(|it| it.name).map_err(because(MISSING));
        } else if !reference.is_to(Kind::Service, Kind::Service) {
            return fault("InvalidKind", "a backend must be a Service or a MeshService");
        }
        let service = self.context.follow(from, (Kind::Service, &key), MISSING)?;
        if service
            .labels
            .get(&prefixed("service-ignore"))
            .is_some_and(|it| parse_bool(it) == Ok(true))
        {
            return fault(
                MISSING,
                format!(
                    "the Service {key} is not in the mesh, since it has the label {}",
                    prefixed("service-ignore")
                ),
            );
        }
        let members = Vec::from_iter(self.context.directory.behind(&key));
        let has_port = |ports: &[i32]| {
            ports.is_empty() || reference.port.is_none_or(|port| ports.contains(&port.into()))
        };
        match (members.iter().find(|it| has_port(&it.ports)), members.first()) {
            (Some(member), _) => Ok(member.name.clone()),
            (None, Some(other)) => fault(
                MISSING,
                format!("the mesh reaches the Service {key} only at its ports {:?}", other.ports),
            ),
            // Its bare name may be that of another namespace's service.
            (None, None) => fault(
                MISSING,
                format!(
                    "no pod is in the mesh as one of the Service {key}: if it has any, `kubectl describe pod` says why"
                ),
            ),
        }
    }

    fn filters(
        &mut self,
        all: &[Value],
        matches: &[HttpMatch],
    ) -> Result<(Filters, ResponseFilters), String> {
        let (mut filters, mut of_responses) = (Filters::default(), ResponseFilters::default());
        for filter in all {
            let kind = filter["type"].as_str().unwrap_or_default();
            let applied = match kind {
                "RequestHeaderModifier" => read(&filter["requestHeaderModifier"]).map(|it| filters.headers.push(changes(it))),
                "ResponseHeaderModifier" => read(&filter["responseHeaderModifier"]).map(|it| of_responses.headers.push(changes(it))),
                "URLRewrite" => read(&filter["urlRewrite"]).and_then(|it| rewrite(it, matches)).map(|it| filters.url_rewrite = Some(it)),
                "ExtensionRef" => read(&filter["extensionRef"]).and_then(|it| self.extend(&it, &mut filters)),
                _ => Err("only RequestHeaderModifier, ResponseHeaderModifier, URLRewrite and ExtensionRef can".into()),
            };
            applied.map_err(|cause| format!("the filter {kind:.80} cannot be applied: {cause}"))?;
        }
        Ok((filters, of_responses))
    }

    fn extend(&mut self, reference: &Reference, filters: &mut Filters) -> Result<(), String> {
        let kind = [Kind::RouteRetryFilter, Kind::RouteTimeoutFilter]
            .into_iter()
            .find(|it| reference.is_to(*it, Kind::Service));
        let kind = kind.ok_or("it must name a RouteRetryFilter or a RouteTimeoutFilter")?;
        let found = self.context.follow(
            (self.kind, self.key),
            (kind, &self.key.beside(&reference.name)),
            "BackendNotFound",
        );
        let found = found.map_err(|fault| fault.message)?;
        if kind == Kind::RouteRetryFilter {
            let RetryFilter {
                num_retries,
                retry_on,
                retry_on_status_codes,
                retry_on_connect_failure,
            } = found.read()?;
            filters.retry_filter = Some(Retries {
                num_retries,
                retry_on,
                retry_on_status_codes,
                retry_on_connect_failure,
            });
        } else {
            let TimeoutFilter { request_timeout, idle_timeout } = found.read()?;
            filters.timeout_filter = Some(Timeouts {
                request_timeout: Nanoseconds(request_timeout.0),
                idle_timeout: Nanoseconds(idle_timeout.0),
            });
        }
        Ok(())
    }
}

/// As the servers will.
fn checked(rule: HttpRule) -> Result<HttpRule, String> {
    let alone = HttpRoute { rules: vec![rule.clone()], ..HttpRoute::default() };
    let verdict = ConfigEntry::new("route", EntryBody::HttpRoute(alone))
        .normalize()
        .map_err(|error| error.to_string());
    verdict
        .map(|()| rule)
        .map_err(|cause| cause.split_once("Rules[0]: ").map_or(cause.as_str(), |it| it.1).into())
}

fn request_match(given: &api::Match) -> Result<HttpMatch, String> {
    let unknown = |test: &str| format!("{test:.40?} is no type of match");
    let named = |it: &api::ValueMatch| {
        let test = match it.test.as_deref().unwrap_or("Exact") {
            "Exact" => ValueTest::Exact,
            "RegularExpression" => ValueTest::Regex,
            other => return Err(unknown(other)),
        };
        Ok(NamedMatch {
            test,
            name: it.name.clone(),
            value: it.value.clone().unwrap_or_default(),
            invert: false,
        })
    };
    let test = match given.path.test.as_deref().unwrap_or("PathPrefix") {
        "PathPrefix" => PathTest::Segments,
        "Exact" => PathTest::Exact,
        "RegularExpression" => PathTest::Regex,
        other => return Err(unknown(other)),
    };
    Ok(HttpMatch {
        path: PathMatch { test, value: given.path.value.clone().unwrap_or("/".into()) },
        method: given.method.clone(),
        headers: given.headers.iter().map(named).collect::<Result<_, _>>()?,
        query: given.query_params.iter().map(named).collect::<Result<_, _>>()?,
    })
}

fn changes(HeaderFilter { set, add, remove }: HeaderFilter) -> HeaderChanges {
    // Here a value is only text, where to Envoy it could name variables.
    let literal = |all: Vec<api::Header>| {
        all.into_iter().map(|it| (it.name, it.value.replace('%', "%%"))).collect()
    };
    HeaderChanges { add: literal(add), set: literal(set), remove }
}

fn rewrite(
    api::Rewrite { path }: api::Rewrite,
    matches: &[HttpMatch],
) -> Result<UrlRewrite, String> {
    let is_exact = !matches.is_empty() && matches.iter().all(|it| it.path.test == PathTest::Exact);
    match path {
        PathRewrite { replace_prefix_match: Some(path), .. } => Ok(UrlRewrite { path }),
        PathRewrite { replace_full_path: Some(path), .. } if is_exact => Ok(UrlRewrite { path }),
        _ => Err("it can replace a prefix, or the full path of an Exact match".into()),
    }
}
