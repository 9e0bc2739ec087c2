//! Request bodies, within their limits.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serde::de::DeserializeOwned;
use tribune_gostyle::json::{self, Unknown};
use tribune_model::{Error, Result};

use crate::exchange::Exchange;
use crate::redact;

const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// An oversized body is read this far past its limit: many clients see no reply until they have
/// finished sending.
const DRAINED_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub bytes: usize,
    /// What to do about a body that is larger.
    pub fix: &'static str,
}

pub(crate) const DEFAULT_LIMIT: Limit = Limit { bytes: 1 << 20, fix: "Send less in one request." };

impl Exchange {
    pub async fn bytes(&mut self, limit: Limit) -> Result<Bytes> {
        let Some(body) = self.body.take() else { return Ok(Bytes::new()) };
        let waits_for_leave = self.header("expect").eq_ignore_ascii_case("100-continue");
        let drained = if waits_for_leave { 0 } else { DRAINED_BYTES };
        tokio::time::timeout(READ_TIMEOUT, read(body, limit, drained)).await.unwrap_or_else(|_| {
            Err(Error::Invalid(format!("The request's body did not arrive in {READ_TIMEOUT:?}")))
        })
    }

    /// The body as JSON, in which an unknown field is a mistake.
    pub async fn strict_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        decode(&self.bytes(DEFAULT_LIMIT).await?, Unknown::Refuse)
    }

    /// The body as JSON, where Consul skips unknown fields, and so clients have come to send them.
    pub async fn lenient_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        let body = self.bytes(DEFAULT_LIMIT).await?;
        self.decode_leniently(&body)
    }

    /// As [`Self::lenient_json`], where the body may be left out.
    pub async fn optional_json<T: DeserializeOwned + Default>(&mut self) -> Result<T> {
        match self.bytes(DEFAULT_LIMIT).await?.trim_ascii() {
            b"" | b"null" => Ok(T::default()),
            body => self.decode_leniently(body),
        }
    }

    pub fn decode_leniently<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        decode(body, Unknown::Refuse).or_else(|unknown_field| {
            let value = decode(body, Unknown::Ignore)?;
            self.api.warnings.once(format!(
                "a request has a field that has no effect, as in Consul: {:.300}",
                unknown_field.to_string()
            ));
            Ok(value)
        })
    }
}

async fn read(mut body: Incoming, limit: Limit, drained: usize) -> Result<Bytes> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let mut kept = Vec::with_capacity(declared.min(limit.bytes));
    let mut size = 0;
    while declared.max(size) <= limit.bytes.saturating_add(drained)
        && let Some(frame) = body.frame().await
    {
        let frame =
            frame.map_err(|error| Error::Invalid(format!("Cannot read the body: {error}")))?;
        let chunk = frame.into_data().unwrap_or_default();
        size += chunk.len();
        if size <= limit.bytes {
            kept.extend_from_slice(&chunk);
        }
    }
    match declared.max(size) {
        size if size > limit.bytes => Err(Error::TooLarge(format!(
            "Request body({size} bytes) too large, max size: {} bytes. {}",
            limit.bytes, limit.fix
        ))),
        _ => Ok(kept.into()),
    }
}

fn decode<T: DeserializeOwned>(body: &[u8], unknown: Unknown) -> Result<T> {
    json::from_slice(body, unknown).map_err(|error| {
        Error::Invalid(format!(
            "Request decode failed: {}",
            redact::decode_error(&error.to_string())
        ))
    })
}
