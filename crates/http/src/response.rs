//! Building responses, and the one place where errors become statuses.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::{Stream, StreamExt};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{Either, Full, StreamBody};
use hyper::body::Frame;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use tribune_model::{Error, Result};

use crate::redact;

pub(crate) type Response = http::Response<Either<Full<Bytes>, UnsyncBoxBody<Bytes, io::Error>>>;
pub(crate) type Handled = Result<Response>;

pub(crate) const INDEX: HeaderName = HeaderName::from_static("x-consul-index");
pub(crate) const KNOWN_LEADER: HeaderName = HeaderName::from_static("x-consul-knownleader");
pub(crate) const LAST_CONTACT: HeaderName = HeaderName::from_static("x-consul-lastcontact");
pub(crate) const CONSISTENCY: HeaderName =
    HeaderName::from_static("x-consul-effective-consistency");
pub(crate) const QUERY_BACKEND: HeaderName = HeaderName::from_static("x-consul-query-backend");
pub(crate) const CONTENT_HASH: HeaderName = HeaderName::from_static("x-consul-contenthash");
pub(crate) const REASON: HeaderName = HeaderName::from_static("x-consul-reason");
pub(crate) const CACHE: HeaderName = HeaderName::from_static("x-cache");
pub(crate) const DEFAULT_ACL_POLICY: HeaderName =
    HeaderName::from_static("x-consul-default-acl-policy");
const FILTERED: HeaderName = HeaderName::from_static("x-consul-results-filtered-by-acls");
pub(crate) const TRANSLATE_ADDRESSES: HeaderName =
    HeaderName::from_static("x-consul-translate-addresses");

pub(crate) const JSON: &str = "application/json";
pub(crate) const TEXT: &str = "text/plain; charset=utf-8";

/// A body that fits in one packet gains nothing from compression.
const MIN_GZIP_BYTES: usize = 1400;
/// Room for a read's headers, so that the map never grows.
const USUAL_HEADERS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub pretty: bool,
    pub gzip: bool,
}

impl Format {
    pub const PLAIN: Self = Self { pretty: false, gzip: false };
}

/// A body as it is sent. Clones share the bytes.
#[derive(Clone)]
pub(crate) struct Payload {
    content_type: &'static str,
    bytes: Bytes,
    gzipped: bool,
}

impl Payload {
    pub fn new(content_type: &'static str, bytes: Bytes, format: Format) -> Result<Self> {
        let gzipped = format.gzip && bytes.len() >= MIN_GZIP_BYTES;
        let bytes = if gzipped { gzip(&bytes).map_err(unrenderable)? } else { bytes };
        Ok(Self { content_type, bytes, gzipped })
    }

    pub fn json(value: &impl Serialize, format: Format) -> Result<Self> {
        let mut bytes = Vec::new();
        if format.pretty {
            let formatter = PrettyFormatter::with_indent(b"    ");
            let written = value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter));
            written.map_err(unrenderable)?;
            bytes.push(b'\n');
        } else {
            serde_json::to_writer(&mut bytes, value).map_err(unrenderable)?;
        }
        // Without spare capacity, because a shared reply is kept.
        Self::new(JSON, bytes.into_boxed_slice().into(), format)
    }

    pub fn into_response(self) -> Response {
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        headers.insert(VARY, HeaderValue::from_static("Accept-Encoding"));
        if self.content_type != JSON {
            // Text may quote a user, and no browser must take it for a page.
            headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        }
        if self.gzipped {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let mut response = Response::new(Either::Left(Full::new(self.bytes)));
        *response.headers_mut() = headers;
        response
    }
}

fn gzip(bytes: &[u8]) -> io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?.into_boxed_slice().into())
}

fn unrenderable(error: impl std::error::Error) -> Error {
    Error::Failed(format!("Cannot render the reply: {error}"))
}

pub(crate) fn status(status: StatusCode) -> Response {
    with_status(Response::new(Either::Left(Full::default())), status)
}

/// Success, with no body.
pub(crate) fn done() -> Response {
    status(StatusCode::OK)
}

pub(crate) fn text(status: StatusCode, text: impl Into<Bytes>) -> Response {
    let payload = Payload { content_type: TEXT, bytes: text.into(), gzipped: false };
    with_status(payload.into_response(), status)
}

pub(crate) fn stream(
    content_type: &'static str,
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    let body = UnsyncBoxBody::new(StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))));
    let headers = Payload { content_type, bytes: Bytes::new(), gzipped: false };
    headers.into_response().map(|_| Either::Right(body))
}

pub(crate) fn with_status(mut response: Response, status: StatusCode) -> Response {
    *response.status_mut() = status;
    response
}

pub(crate) fn filtered(mut response: Response, is_filtered: bool) -> Response {
    if is_filtered {
        response.headers_mut().insert(FILTERED, HeaderValue::from_static("true"));
    }
    response
}

pub(crate) fn error(error: Error) -> Response {
    text(status_of(&error), redact::stray_tokens(&error.to_string()))
}

pub(crate) fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::AclDisabled => StatusCode::UNAUTHORIZED,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Error::Unsupported(_) => StatusCode::NOT_IMPLEMENTED,
        Error::Rejected(_)
        | Error::UnknownDatacenter(_)
        | Error::NoLeader
        | Error::Interrupted(_)
        | Error::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
