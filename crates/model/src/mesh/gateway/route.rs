//! `http-route` and `tcp-route`: where an API gateway sends what comes to its listeners.

use super::check_host;
use crate::encoding::{records, word_enum};
use crate::mesh::http::check_path;
use crate::mesh::{at, check_service};
use crate::{
    DefaultTenant, EntryKind, EntryStatus, GatewayLimits, HeaderChanges, Nanoseconds, NoExtensions,
    NoGatewayJwt, NoRouteCertificate, Reference, RequestMatch, Retries, ValueMatch,
};

const MAX_MATCHES: usize = 1024;
const MAX_HOSTNAMES: usize = 64;
const MAX_PARENTS: usize = 64;
const MAX_BACKENDS: usize = 64;
/// A gateway is sent each service once for each match and each hostname.
const MAX_WAYS: usize = 16_384;

word_enum!(#[derive(Default)] PathTest, "way to match a path" {
    #[default]
    Prefix = "prefix" | "",
    Exact = "exact",
    Regex = "regex",
    /// A prefix that ends where a segment does, as in Kubernetes. Consul has none.
    Segments = "segments",
});

word_enum!(#[derive(Default)] ValueTest, "way to match a value" {
    #[default]
    Exact = "exact" | "",
    Prefix = "prefix",
    Suffix = "suffix",
    Present = "present",
    Regex = "regex",
});

records! {
    pub struct TcpRoute {
        pub parents: Vec<Reference>,
        /// At most one.
        pub services: Vec<Backend>,
        pub status: EntryStatus,
    }

    pub struct HttpRoute {
        pub parents: Vec<Reference>,
        pub hostnames: Vec<String>,
        pub rules: Vec<HttpRule>,
        pub status: EntryStatus,
    }

    pub struct HttpRule {
        /// Any of them. With none, it matches every request.
        pub matches: Vec<HttpMatch>,
        pub filters: Filters,
        pub response_filters: ResponseFilters,
        /// With none, a request is answered with 500.
        pub services: Vec<Backend>,
    }

    pub struct HttpMatch {
        pub path: PathMatch,
        pub method: String,
        pub headers: Vec<NamedMatch>,
        pub query: Vec<NamedMatch>,
    }

    pub struct PathMatch {
        #[serde(rename = "Match")]
        pub test: PathTest,
        pub value: String,
    }

    pub struct NamedMatch {
        #[serde(rename = "Match")]
        pub test: ValueTest,
        pub name: String,
        pub value: String,
        pub invert: bool,
    }

    pub struct Backend {
        pub name: String,
        /// Zero counts as one.
        pub weight: u32,
        pub filters: Filters,
        pub response_filters: ResponseFilters,
        pub limits: Option<GatewayLimits>,
        #[serde(rename = "TLS")]
        pub tls: NoRouteCertificate,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }

    pub struct Filters {
        pub headers: Vec<HeaderChanges>,
        #[serde(rename = "URLRewrite")]
        pub url_rewrite: Option<UrlRewrite>,
        pub retry_filter: Option<Retries>,
        pub timeout_filter: Option<Timeouts>,
        #[serde(rename = "JWT")]
        pub jwt: NoGatewayJwt,
        pub ext_proc: NoExtensions,
        pub ext_authz: NoExtensions,
    }

    pub struct ResponseFilters {
        pub headers: Vec<HeaderChanges>,
    }

    pub struct UrlRewrite {
        /// Takes the place of the part that matched.
        pub path: String,
    }

    pub struct Timeouts {
        pub request_timeout: Nanoseconds,
        pub idle_timeout: Nanoseconds,
    }
}

impl TcpRoute {
    pub(crate) fn normalize(&mut self) -> Result<(), String> {
        self.status = EntryStatus::default();
        normalize_parents(&mut self.parents)?;
        match &self.services[..] {
            [] => Ok(()),
            [only] if only.has_filters() => Err("Filters need an http-route".into()),
            [only] => only.validate(),
            _ => Err("a tcp-route has one of Services: to share traffic, use an http-route".into()),
        }
    }
}

impl HttpRoute {
    pub(crate) fn normalize(&mut self) -> Result<(), String> {
        self.status = EntryStatus::default();
        normalize_parents(&mut self.parents)?;
        let matches: usize = self.rules.iter().map(|rule| rule.matches.len().max(1)).sum();
        if matches > MAX_MATCHES || self.hostnames.len() > MAX_HOSTNAMES {
            return Err(format!(
                "a route may have {MAX_MATCHES} matches and {MAX_HOSTNAMES} Hostnames"
            ));
        }
        let ways = self.rules.iter().map(|it| it.matches.len().max(1) * it.services.len().max(1));
        if ways.sum::<usize>() * self.hostnames.len().max(1) > MAX_WAYS {
            return Err(format!(
                "its Hostnames times its Matches times their Services may be {MAX_WAYS}"
            ));
        }
        self.hostnames.iter().try_for_each(|host| check_host(host))?;
        let mut rules = self.rules.iter().enumerate();
        rules.try_for_each(|(position, rule)| rule.validate().map_err(at("Rules", position)))
    }
}

fn normalize_parents(parents: &mut [Reference]) -> Result<(), String> {
    if parents.len() > MAX_PARENTS {
        return Err(format!("a route may have {MAX_PARENTS} Parents"));
    }
    parents.iter_mut().try_for_each(|parent| parent.normalize(&[EntryKind::ApiGateway]))
}

impl HttpRule {
    /// Its own, and for what those leave unset, its only service's.
    pub fn effective_filters(&self) -> Filters {
        let own = self.filters.clone();
        let [Backend { filters, .. }] = &self.services[..] else { return own };
        Filters {
            url_rewrite: filters.url_rewrite.clone().or(own.url_rewrite),
            retry_filter: filters.retry_filter.clone().or(own.retry_filter),
            timeout_filter: filters.timeout_filter.clone().or(own.timeout_filter),
            ..own
        }
    }

    fn validate(&self) -> Result<(), String> {
        if self.services.len() > MAX_BACKENDS {
            return Err(format!("a rule may have {MAX_BACKENDS} Services"));
        }
        self.matches.iter().try_for_each(|it| it.as_request_match().normalize())?;
        self.filters.validate(&self.response_filters)?;
        self.services.iter().try_for_each(Backend::validate)?;
        let changes_more = |it: &Backend| {
            Filters { headers: Vec::new(), ..it.filters.clone() } != Filters::default()
        };
        let has_regex = self.matches.iter().any(|it| it.path.test == PathTest::Regex);
        if self.services.len() > 1 && self.services.iter().any(changes_more) {
            Err("one of several Services can change only headers: move its other Filters to the rule".into())
        } else if has_regex && self.effective_filters().url_rewrite.is_some() {
            Err("URLRewrite cannot replace what a regex has matched: match a prefix".into())
        } else {
            Ok(())
        }
    }
}

impl HttpMatch {
    pub fn as_request_match(&self) -> RequestMatch {
        let mut all = RequestMatch {
            methods: Vec::from_iter(
                Some(self.method.to_ascii_uppercase()).filter(|it| !it.is_empty()),
            ),
            header: self.headers.iter().map(NamedMatch::as_value_match).collect(),
            query_param: self.query.iter().map(NamedMatch::as_value_match).collect(),
            ..RequestMatch::default()
        };
        self.path.value.clone_into(match self.path.test {
            PathTest::Prefix | PathTest::Segments => &mut all.path_prefix,
            PathTest::Exact => &mut all.path_exact,
            PathTest::Regex => &mut all.path_regex,
        });
        all
    }
}

impl NamedMatch {
    fn as_value_match(&self) -> ValueMatch {
        let (name, value) = (self.name.clone(), self.value.clone());
        let base = ValueMatch { name, invert: self.invert, ..ValueMatch::default() };
        match self.test {
            ValueTest::Exact => ValueMatch { exact: value, ..base },
            ValueTest::Prefix => ValueMatch { prefix: value, ..base },
            ValueTest::Suffix => ValueMatch { suffix: value, ..base },
            ValueTest::Regex => ValueMatch { regex: value, ..base },
            ValueTest::Present => ValueMatch { present: true, ..base },
        }
    }
}

impl Backend {
    fn has_filters(&self) -> bool {
        self.filters != Filters::default() || !self.response_filters.headers.is_empty()
    }

    fn validate(&self) -> Result<(), String> {
        check_service(&self.name)?;
        self.limits.iter().try_for_each(GatewayLimits::validate)?;
        self.filters.validate(&self.response_filters)
    }
}

impl Filters {
    fn validate(&self, of_responses: &ResponseFilters) -> Result<(), String> {
        self.headers.iter().chain(&of_responses.headers).try_for_each(HeaderChanges::validate)?;
        self.url_rewrite.iter().try_for_each(|rewrite| check_path(&rewrite.absolute_path()))?;
        self.retry_filter.iter().try_for_each(Retries::validate)
    }
}

impl UrlRewrite {
    pub fn absolute_path(&self) -> String {
        format!("/{}", self.path.trim_start_matches('/'))
    }
}
