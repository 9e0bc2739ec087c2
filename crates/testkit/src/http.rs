//! HTTP requests whose replies, whatever their status, are values to assert on.

use std::fmt;
use std::net::SocketAddr;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use serde_json::Value;
use ureq::http::{self, HeaderMap};

use crate::wait::DEADLINE;

/// A client of one server. It uses a new connection for each request and follows no redirects.
#[derive(Clone)]
pub struct Http {
    addr: SocketAddr,
    client: ureq::Agent,
    token: Option<String>,
}

impl Http {
    pub fn new(addr: SocketAddr) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .max_idle_connections(0)
            .proxy(None)
            // Not one global timeout, which costs a thread for each request.
            .timeout_connect(Some(DEADLINE))
            .timeout_send_body(Some(DEADLINE))
            .timeout_recv_response(Some(DEADLINE))
            .timeout_recv_body(Some(DEADLINE))
            .build();
        Self { addr, client: config.into(), token: None }
    }

    /// A client that sends this ACL token with every request.
    pub fn with_token(&self, secret: &str) -> Self {
        Self { token: Some(secret.into()), ..self.clone() }
    }

    /// Spaces, quotes and angle brackets in `path` are escaped, so filters can be written as is.
    pub fn request(&self, method: &str, path: &str) -> Request {
        let escapes = [(' ', "%20"), ('"', "%22"), ('<', "%3C"), ('>', "%3E"), ('`', "%60")];
        let escaped = escapes.iter().fold(path.to_owned(), |s, (from, to)| s.replace(*from, to));
        let request = Request {
            client: self.client.clone(),
            title: format!("{method} {path}"),
            head: http::Request::builder()
                .method(method)
                .uri(format!("http://{}{escaped}", self.addr)),
            body: Vec::new(),
        };
        self.token.iter().fold(request, |request, token| request.header("X-Consul-Token", token))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path).send()
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: impl Body) -> Response {
        self.request("PUT", path).body(body).send()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl Body) -> Response {
        self.request("POST", path).body(body).send()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        self.request("DELETE", path).send()
    }

    /// Reads `path`, then blocks on the index of that reply in the background.
    #[track_caller]
    pub fn watch(&self, path: &str) -> Pending {
        let index = self.get(path).index();
        let separator = if path.contains('?') { '&' } else { '?' };
        self.request("GET", &format!("{path}{separator}index={index}")).background()
    }
}

/// What can be sent: text and bytes as they are, a `json!` value as JSON.
pub trait Body {
    fn into_bytes(self) -> Vec<u8>;
}

macro_rules! raw_bodies {
    ($($type:ty),*) => {$(
        impl Body for $type {
            fn into_bytes(self) -> Vec<u8> {
                AsRef::<[u8]>::as_ref(&self).to_vec()
            }
        }
    )*};
}
raw_bodies!(&str, String, &String, &[u8], Vec<u8>);

impl Body for &Value {
    fn into_bytes(self) -> Vec<u8> {
        self.to_string().into()
    }
}

impl Body for Value {
    fn into_bytes(self) -> Vec<u8> {
        Body::into_bytes(&self)
    }
}

#[must_use]
pub struct Request {
    client: ureq::Agent,
    title: String,
    head: http::request::Builder,
    body: Vec<u8>,
}

impl Request {
    /// For a watch that stays open through many other waits, each of which may take a while.
    pub fn unhurried(self) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { client: config.timeout_recv_response(Some(DEADLINE * 5)).build().into(), ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.header(name, value), ..self }
    }

    pub fn body(self, body: impl Body) -> Self {
        Self { body: body.into_bytes(), ..self }
    }

    #[track_caller]
    pub fn send(self) -> Response {
        let title = self.title.clone();
        match self.try_send() {
            Ok(response) => response,
            Err(error) => panic!("{title}: {error}"),
        }
    }

    /// For a server that may be down, or may go down before it answers.
    pub fn try_send(self) -> Result<Response, ureq::Error> {
        let is_get = self.head.method_ref() == Some(&http::Method::GET);
        let response = if is_get && self.body.is_empty() {
            self.client.run(self.head.body(())?)
        } else {
            self.client.run(self.head.body(self.body)?)
        };
        let (head, body) = response?.into_parts();
        let body = body.into_with_config().read_to_vec()?;
        Ok(Response { title: self.title, status: head.status.into(), headers: head.headers, body })
    }

    /// Sends the request from another thread, as a blocking query needs.
    pub fn background(self) -> Pending {
        Pending(thread::spawn(move || self.try_send()))
    }
}

/// A request in the background.
pub struct Pending(JoinHandle<Result<Response, ureq::Error>>);

impl Pending {
    pub fn is_answered(&self) -> bool {
        self.0.is_finished()
    }

    #[track_caller]
    pub fn wait(self) -> Response {
        self.0.join().unwrap_or_else(|panic| resume_unwind(panic)).expect("a reply")
    }
}

pub struct Response {
    title: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    /// Asserts that the status is 200.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.has_status(200)
    }

    #[track_caller]
    pub fn has_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    /// Asserts that the body contains `phrase`.
    #[track_caller]
    pub fn mentions(self, phrase: &str) -> Self {
        assert!(self.text().contains(phrase), "no {phrase:?} in {self:?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The value of `X-Consul-Index`.
    #[track_caller]
    pub fn index(&self) -> u64 {
        match self.header("X-Consul-Index").map(str::parse) {
            Some(Ok(index)) => index,
            _ => panic!("no X-Consul-Index in {self:?}"),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self:?}"),
        }
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} => {} {:.2000}", self.title, self.status, self.text())
    }
}
