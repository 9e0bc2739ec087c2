//! What to send: the first request of a probe, and the one that follows each redirect.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{
    ACCEPT, AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION, USER_AGENT,
};
use http::response::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use http_body_util::Full;
use percent_encoding::percent_decode_str;
use tribune_model::HttpProbe;
use url::{ParseError, Position, Url};

use crate::Failure;

/// Any other header might be a credential, whatever its name.
const SAFE_FOR_STRANGERS: [HeaderName; 3] = [ACCEPT, CONTENT_TYPE, USER_AGENT];

#[derive(Clone)]
pub(super) struct Hop {
    /// Its user and password have been moved into `headers`.
    url: Url,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
}

impl Hop {
    pub(super) fn first(probe: &HttpProbe) -> Result<Self, Failure> {
        let mut headers = HeaderMap::new();
        for (name, values) in &probe.headers {
            let invalid = |part| {
                Failure(format!("the header {name:?} has a {part} that HTTP does not allow"))
            };
            let name = HeaderName::try_from(name).map_err(|_| invalid("name"))?;
            for value in values {
                headers.try_append(
                    &name,
                    HeaderValue::try_from(value.trim()).map_err(|_| invalid("value"))?,
                )?;
            }
        }
        headers
            .try_entry(USER_AGENT)?
            .or_try_insert(HeaderValue::from_static("Consul Health Check"))?;
        headers
            .try_entry(ACCEPT)?
            .or_try_insert(HeaderValue::from_static("text/plain, text/*, */*"))?;
        let url = match Url::parse(&probe.url) {
            // As in Go, an empty host is this machine.
            Err(ParseError::EmptyHost) => {
                Url::parse(&probe.url.replacen("://:", "://127.0.0.1:", 1))?
            }
            Err(ParseError::RelativeUrlWithoutBase) => return Err(unsupported_scheme("")),
            parsed => parsed?,
        };
        Self { url, method: probe.method.parse()?, headers, body: probe.body.clone().into() }
            .checked()
    }

    pub(super) fn redirect(&self, status: StatusCode, location: &str) -> Result<Self, Failure> {
        let url = self
            .url
            .join(location)
            .map_err(|error| Failure::from(error).during("redirect's Location"))?;
        let mut next = Self { url, ..self.clone() };
        if !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
            next.method = if self.method == Method::HEAD { Method::HEAD } else { Method::GET };
            next.body.clear();
            next.headers.remove(CONTENT_TYPE);
        }
        let upgraded = self.url.host() == next.url.host() && !self.is_https() && next.is_https();
        if !upgraded && self.url.origin() != next.url.origin() {
            for name in self.headers.keys().filter(|name| !SAFE_FOR_STRANGERS.contains(name)) {
                next.headers.remove(name);
            }
        }
        next.checked()
    }

    fn checked(mut self) -> Result<Self, Failure> {
        if !matches!(self.url.scheme(), "http" | "https") {
            return Err(unsupported_scheme(self.url.scheme()));
        }
        if !self.url.username().is_empty() || self.url.password().is_some() {
            let pair =
                format!("{}:{}", self.url.username(), self.url.password().unwrap_or_default());
            let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
            self.headers
                .try_entry(AUTHORIZATION)?
                .or_try_insert(format!("Basic {encoded}").try_into()?)?;
            // These fail only for URLs without a host.
            let _ = (self.url.set_username(""), self.url.set_password(None));
        }
        Ok(self)
    }

    pub(super) fn url(&self) -> &str {
        self.url.as_str()
    }

    pub(super) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub(super) fn address(&self) -> String {
        format!(
            "{}:{}",
            self.url.host_str().unwrap_or_default(),
            self.url.port_or_known_default().unwrap_or_default()
        )
    }

    pub(super) fn request(&self) -> Result<Request<Full<Bytes>>, Failure> {
        let mut headers = self.headers.clone();
        headers
            .try_entry(HOST)?
            .or_try_insert(self.url[Position::BeforeHost..Position::AfterPort].parse()?)?;
        headers.try_entry(CONNECTION)?.or_try_insert(HeaderValue::from_static("close"))?;
        headers.remove(CONTENT_LENGTH);
        // Some servers answer 411 to these methods without a length, even of zero.
        if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.try_insert(CONTENT_LENGTH, self.body.len().into())?;
        }
        let target = &self.url[Position::BeforePath..Position::AfterQuery];
        let mut request = Request::builder()
            .method(&self.method)
            .uri(target)
            .body(Full::new(self.body.clone()))?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

fn unsupported_scheme(scheme: &str) -> Failure {
    Failure(format!(
        "unsupported protocol scheme {scheme:?}; start the URL with http:// or https://"
    ))
}

pub(super) fn redirect_location(head: &Parts) -> Option<String> {
    let location = head
        .headers
        .get(LOCATION)
        .filter(|_| matches!(head.status.as_u16(), 301..=303 | 307 | 308))?;
    Some(String::from_utf8_lossy(location.as_bytes()).into_owned())
}

/// The URL as it was written, less its password: anyone who can discover a service can read its checks' output.
pub(super) fn without_password(url: &str) -> String {
    let redacted = || {
        let (scheme, rest) = url.split_once("://")?;
        let authority = rest.split(['/', '?', '#']).next()?;
        let (credentials, _) = authority.rsplit_once('@')?;
        let (user, _) = credentials.split_once(':')?;
        Some(format!("{scheme}://{user}:***{}", &rest[credentials.len()..]))
    };
    redacted().unwrap_or_else(|| url.to_owned())
}
