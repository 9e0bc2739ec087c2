//! JSON from the servers that an auth method names, within limits of time and size.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tribune_client::{Endpoint, TlsSettings};
use tribune_tls::Roots;
use url::{Position, Url};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;

pub(crate) struct Fetcher {
    tls: TlsSettings,
}

pub(crate) fn parse_url(setting: &str, text: &str) -> Result<Url, String> {
    let fix = "write it as https://host/path";
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(format!("{setting} is not an HTTP or HTTPS URL; {fix}")),
        Err(cause) => Err(format!("{setting} is not a URL: {cause}; {fix}")),
    }
}

/// `url` with more segments on its path, each escaped.
pub(crate) fn below(url: &Url, segments: &[&str]) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// `url` for a message: without the parts that can hold a password.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

impl Fetcher {
    /// Trusts the CAs in `ca_pem` or, if it is blank, the system's.
    pub fn new(setting: &str, ca_pem: &str) -> Result<Self, String> {
        let mut tls = TlsSettings::default();
        if !ca_pem.trim().is_empty() {
            let fix = "give the text from -----BEGIN CERTIFICATE----- to its end";
            let blocks = pem::parse_many(ca_pem)
                .map_err(|cause| format!("{setting} is not PEM: {cause}; {fix}"))?;
            let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
            tls.ca_certificates = certificates.map(|block| block.into_contents().into()).collect();
            if Roots::new(tls.ca_certificates.clone()).is_none() {
                return Err(format!("{setting} holds no usable certificate; {fix}"));
            }
        }
        Ok(Self { tls })
    }

    /// Reads a public document, following redirects.
    pub async fn document<T: DeserializeOwned>(&self, url: &Url) -> Result<T, String> {
        in_time(url, async {
            let mut at = url.clone();
            for _ in 0..=MAX_REDIRECTS {
                let reply = self.exchange(&at, None, None).await?;
                match reply.headers().get(LOCATION).and_then(|location| location.to_str().ok()) {
                    Some(next) if reply.status().is_redirection() => at = onward(&at, next)?,
                    _ => return decode(&at, &reply),
                }
            }
            Err(format!("{} redirects more than {MAX_REDIRECTS} times", shown(url)))
        })
        .await
    }

    /// A GET or, with a body, a POST. It follows no redirect, which would pass on the secrets.
    pub async fn call(
        &self,
        url: &Url,
        authorization: &HeaderValue,
        body: Option<&Value>,
    ) -> Result<Response<Bytes>, String> {
        in_time(url, self.exchange(url, Some(authorization), body)).await
    }

    async fn exchange(
        &self,
        url: &Url,
        authorization: Option<&HeaderValue>,
        body: Option<&Value>,
    ) -> Result<Response<Bytes>, String> {
        let (address, tls) = (url.to_string(), self.tls.clone());
        // It may read the system's CAs from disk.
        let parsed = tokio::task::spawn_blocking(move || Endpoint::parse(&address, false, &tls));
        let parsed = parsed.await.map_err(|error| error.to_string())?;
        let (endpoint, path) = parsed.map_err(|error| error.to_string())?;

        let mut request = Request::get(path).header(ACCEPT, "application/json");
        request = request.header(USER_AGENT, "tribune");
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if body.is_some() {
            request = request.method(Method::POST).header(CONTENT_TYPE, "application/json");
        }
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into());
        let request = request.map_err(|cause| format!("cannot ask {}: {cause}", shown(url)))?;

        let reply = endpoint.stream(request).await.map_err(|error| error.to_string())?;
        let (head, body) = reply.into_parts();
        match Limited::new(body, MAX_REPLY_BYTES).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(cause) if cause.is::<LengthLimitError>() => {
                Err(format!("the reply from {} is longer than {MAX_REPLY_BYTES} bytes", shown(url)))
            }
            Err(cause) => Err(format!("the reply from {} broke off: {cause}", shown(url))),
        }
    }
}

/// Where one server sends us next. What began encrypted stays so.
pub(crate) fn onward(from: &Url, reference: &str) -> Result<Url, String> {
    match from.join(reference) {
        Ok(to) if to.scheme() == "https" || to.scheme() == from.scheme() => Ok(to),
        Ok(to) => Err(format!("{} leads to {}, which is not HTTPS", shown(from), shown(&to))),
        Err(cause) => Err(format!("{} leads to an invalid URL: {cause}", shown(from))),
    }
}

/// Whoever is logging in sees the error, so it quotes nothing of the reply.
pub(crate) fn decode<T: DeserializeOwned>(url: &Url, reply: &Response<Bytes>) -> Result<T, String> {
    if !matches!(reply.status(), StatusCode::OK | StatusCode::CREATED) {
        return Err(format!("{} answered {}", shown(url), reply.status()));
    }
    serde_json::from_slice(reply.body()).map_err(|_| {
        format!("the reply from {} is not the JSON expected; check the URL", shown(url))
    })
}

async fn in_time<T>(url: &Url, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let timed = tokio::time::timeout(TIMEOUT, work).await;
    timed.unwrap_or_else(|_| Err(format!("{} did not answer within {TIMEOUT:?}", shown(url))))
}
