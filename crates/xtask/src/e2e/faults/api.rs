//! Requests to an agent that may be dead, stopped or cut off, and what each outcome proves.

use std::io::ErrorKind;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tribune_testkit::DEADLINE;
use ureq::http;

use super::network::Host;

/// Longer than an election, and short enough that workers soon knock at a stuck agent again.
const TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub enum Outcome {
    /// The body of a success, which is empty if the key was not found.
    Answered(String),
    /// The agent refused the connection, so the request had no effect.
    Unsent,
    /// A timeout, a lost connection or a server's error. A write may yet take effect, at any time.
    Unknown,
}

impl Outcome {
    pub fn json(self) -> Option<Value> {
        let Self::Answered(body) = self else { return None };
        serde_json::from_str(&body).ok()
    }
}

pub struct Api {
    pub host: Host,
    client: ureq::Agent,
}

impl Api {
    pub fn new(host: Host) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // With a new connection each time, a refusal proves that nothing was sent.
            .max_idle_connections(0)
            .proxy(None)
            .timeout_connect(Some(TIMEOUT))
            .timeout_recv_response(Some(TIMEOUT))
            .timeout_recv_body(Some(TIMEOUT))
            .build();
        Self { host, client: config.into() }
    }

    pub fn get(&self, path: &str) -> Result<Outcome> {
        self.send("GET", path, "")
    }

    pub fn put(&self, path: &str, body: &str) -> Result<Outcome> {
        self.send("PUT", path, body)
    }

    /// Whether a write to a key that no history covers is acknowledged.
    pub fn writes(&self, key: &str) -> Result<bool> {
        Ok(self.put(&format!("/v1/kv/probe/{key}"), "")?.json() == Some(Value::Bool(true)))
    }

    /// An error is a reply that no fault explains.
    fn send(&self, method: &str, path: &str, body: &str) -> Result<Outcome> {
        let url = format!("http://{}:8500{path}", self.host.address());
        let request = http::Request::builder().method(method).uri(url).body(body)?;
        let mut response = match self.client.run(request) {
            Ok(response) => response,
            Err(ureq::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                return Ok(Outcome::Unsent);
            }
            Err(_) => return Ok(Outcome::Unknown),
        };
        let Ok(text) = response.body_mut().read_to_string() else { return Ok(Outcome::Unknown) };
        match response.status().as_u16() {
            200 => Ok(Outcome::Answered(text)),
            404 if method == "GET" && text.is_empty() => Ok(Outcome::Answered(text)),
            500.. => Ok(Outcome::Unknown),
            status => bail!("{} answered {method} {path} with {status}: {text}", self.host),
        }
    }
}

/// Polls until `probe` gives a value.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        ensure!(start.elapsed() < DEADLINE, "waited {DEADLINE:?} in vain for {what}");
        thread::sleep(POLL_INTERVAL);
    }
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, || Ok(condition()?.then_some(())))
}
