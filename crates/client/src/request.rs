//! One call to the API: its path and parameters going out, and its reply coming back.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, LOCATION};
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tribune_gostyle::json::{self, Unknown};
use tribune_model::Index;

use crate::endpoint::Upload;
use crate::{Client, Error};

/// How long an agent has to answer, beyond any wait that the request asks for.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Holds a read back until its answer is newer than `index`, or `wait` has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// Zero for an answer at once.
    pub index: Index,
    pub wait: Duration,
}

/// An answer, and the index or hash with which to wait for the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indexed<T> {
    pub value: T,
    pub index: Index,
    pub hash: Option<String>,
}

impl<T> Indexed<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Indexed<U> {
        Indexed { value: change(self.value), index: self.index, hash: self.hash }
    }
}

#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    params: Vec<(&'static str, String)>,
    body: Bytes,
    wait: Duration,
}

impl Client {
    /// Starts a read of `/v1/<path>`. The path is plain text, and is escaped here.
    pub fn get(&self, path: impl Into<String>) -> Request<'_> {
        self.request(Method::GET, path.into()).flag("stale", self.stale)
    }

    pub fn put(&self, path: impl Into<String>) -> Request<'_> {
        self.request(Method::PUT, path.into())
    }

    pub fn post(&self, path: impl Into<String>) -> Request<'_> {
        self.request(Method::POST, path.into())
    }

    pub fn delete(&self, path: impl Into<String>) -> Request<'_> {
        self.request(Method::DELETE, path.into())
    }

    fn request(&self, method: Method, path: String) -> Request<'_> {
        let (params, body, wait) = Default::default();
        Request { client: self, method, path, params, body, wait }
            .params("dc", &self.datacenter)
            .params("ns", &self.namespace)
            .params("partition", &self.partition)
    }
}

impl Request<'_> {
    pub fn param(mut self, name: &'static str, value: impl Display) -> Self {
        self.params.push((name, value.to_string()));
        self
    }

    /// Adds the parameter once for each value that is not empty.
    pub fn params(self, name: &'static str, values: impl IntoIterator<Item: Display>) -> Self {
        let values = values.into_iter().map(|value| value.to_string()).filter(|v| !v.is_empty());
        values.fold(self, |request, value| request.param(name, value))
    }

    pub fn flag(self, name: &'static str, is_set: bool) -> Self {
        if is_set { self.param(name, "") } else { self }
    }

    pub fn block(self, block: Block) -> Self {
        if block.index == 0 { self } else { self.param("index", block.index).wait(block.wait) }
    }

    pub fn wait(self, wait: Duration) -> Self {
        // A wait of zero would mean the agent's default, which is minutes.
        Self { wait, ..self.param("wait", format_args!("{}ms", wait.as_millis().max(1))) }
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sends a request whose reply says nothing more than its status.
    pub async fn send(self) -> Result<(), Error> {
        succeeded(self.exchange().await?).map(drop)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        Ok(self.indexed().await?.value)
    }

    /// With what the agent warns of.
    pub async fn json_with_warnings<T: DeserializeOwned>(self) -> Result<(T, Vec<String>), Error> {
        let response = succeeded(self.exchange().await?)?;
        let warnings = response.headers().get_all(tribune_model::WARNING_HEADER).iter();
        let warnings = warnings.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        Ok((self.decode(response.body())?, warnings.collect()))
    }

    pub async fn indexed<T: DeserializeOwned>(self) -> Result<Indexed<T>, Error> {
        let response = succeeded(self.exchange().await?)?;
        Ok(indexed(self.decode(response.body())?, &response))
    }

    /// The reply as it came. Decoding it any other way takes many times its size for a moment.
    pub async fn raw(self) -> Result<Indexed<Bytes>, Error> {
        let response = succeeded(self.exchange().await?)?;
        Ok(indexed(response.body().clone(), &response))
    }

    /// For reads that answer 404 when there is nothing.
    pub async fn optional<T: DeserializeOwned>(self) -> Result<Indexed<Option<T>>, Error> {
        let response = self.exchange().await?;
        // Without an index, the 404 is from some other server, or for a wrong path.
        let is_from_agent = response.headers().contains_key("x-consul-index");
        if response.status() == StatusCode::NOT_FOUND && is_from_agent {
            return Ok(indexed(None, &response));
        }
        let response = succeeded(response)?;
        Ok(indexed(self.decode(response.body())?, &response))
    }

    /// For reports of health, which come with 429 when they are bad.
    pub(crate) async fn report<T: DeserializeOwned>(self) -> Result<T, Error> {
        let response = self.exchange().await?;
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            // A rate limit has the same status, and explains itself in text.
            return self.decode(response.body()).map_err(|_| refusal(&response));
        }
        self.decode(succeeded(response)?.body())
    }

    pub(crate) async fn stream(self) -> Result<Incoming, Error> {
        self.accepted(self.client.endpoint.stream(self.to_http()?).await?).await
    }

    /// Sends a body of any length, and waits as long as the agent takes.
    pub(crate) async fn upload(self, body: Upload) -> Result<(), Error> {
        let response = self.client.endpoint.upload(self.to_http()?.map(|_| body)).await?;
        self.accepted(response).await.map(drop)
    }

    async fn accepted(&self, response: Response<Incoming>) -> Result<Incoming, Error> {
        let (endpoint, (head, body)) = (&self.client.endpoint, response.into_parts());
        if head.status.is_success() {
            return Ok(body);
        }
        let body = body.collect().await.map_err(|error| endpoint.broken(&error))?;
        Err(refusal(&Response::from_parts(head, body.to_bytes())))
    }

    async fn exchange(&self) -> Result<Response<Bytes>, Error> {
        // Agents add up to a sixteenth to a wait, to spread wake-ups out.
        let limit = self.wait + self.wait / 16 + self.client.patience;
        let endpoint = &self.client.endpoint;
        endpoint.within(limit, endpoint.exchange(self.to_http()?)).await
    }

    fn to_http(&self) -> Result<http::Request<Bytes>, Error> {
        let mut request = http::Request::builder().method(&self.method).uri(self.uri());
        if let Some(token) = &self.client.token {
            let token = HeaderValue::try_from(token).map_err(|_| {
                Error::Invalid("the token has a line break or control character in it".into())
            })?;
            request = request.header("x-consul-token", token);
        }
        if let Some(credentials) = &self.client.basic_auth {
            request = request.header(AUTHORIZATION, credentials);
        }
        let request = request.body(self.body.clone());
        request.map_err(|error| Error::Invalid(format!("cannot send this request: {error}")))
    }

    fn uri(&self) -> String {
        let path = utf8_percent_encode(&self.path, ESCAPED);
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs(&self.params).finish();
        let mark = if query.is_empty() { "" } else { "?" };
        format!("{}/v1/{path}{mark}{query}", self.client.path_prefix)
    }

    fn decode<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Error> {
        json::from_slice(body, Unknown::Ignore).map_err(|error| Error::Decode {
            address: self.client.endpoint.to_string(),
            cause: error.to_string(),
        })
    }
}

fn succeeded(response: Response<Bytes>) -> Result<Response<Bytes>, Error> {
    if response.status().is_success() { Ok(response) } else { Err(refusal(&response)) }
}

fn refusal(response: &Response<Bytes>) -> Error {
    // Following a redirect would act on another key than the one named, or leak the token.
    let body = match header(response, LOCATION.as_str()) {
        Some(location) => format!("redirected to {location}: use that name or address"),
        None => String::from_utf8_lossy(response.body()).trim().to_owned(),
    };
    Error::Status { status: response.status(), body }
}

fn indexed<T>(value: T, response: &Response<Bytes>) -> Indexed<T> {
    let index = header(response, "x-consul-index").and_then(|index| index.parse().ok());
    let hash = header(response, "x-consul-contenthash").map(str::to_owned);
    Indexed { value, index: index.unwrap_or_default(), hash }
}

fn header<'a>(response: &'a Response<Bytes>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_paths_and_queries() {
        let client = Client::unix("unused").with_datacenter(Some("a&b".into())).with_stale(true);
        let request = client.get("kv/a b/50%?#é").param("separator", "+ =");
        let expected = "/v1/kv/a%20b/50%25%3F%23%C3%A9?dc=a%26b&stale=&separator=%2B+%3D";
        assert_eq!(request.uri(), expected);
    }
}
