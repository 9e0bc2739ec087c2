//! One call of `grpc.health.v1.Health/Check`.

use bytes::{BufMut, Bytes};
use h2::client::SendRequest;
use http::{HeaderMap, Request};
use percent_encoding::percent_decode;
use prost::Message;
use tribune_model::ProbeTls;

use crate::http2::unanswered;
use crate::net::{driving, split_address};
use crate::{Attempt, Failure, Outcome};

/// A real reply has seven bytes.
const MAX_REPLY: usize = 16 * 1024;
const SERVING: i32 = 1;
const SERVING_STATUSES: [&str; 4] = ["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"];
const CODES: [&str; 17] = [
    "OK",
    "Canceled",
    "Unknown",
    "InvalidArgument",
    "DeadlineExceeded",
    "NotFound",
    "AlreadyExists",
    "PermissionDenied",
    "ResourceExhausted",
    "FailedPrecondition",
    "Aborted",
    "OutOfRange",
    "Unimplemented",
    "Internal",
    "Unavailable",
    "DataLoss",
    "Unauthenticated",
];

#[derive(Clone, PartialEq, Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Clone, PartialEq, Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

impl Attempt<'_> {
    pub(crate) async fn grpc(
        &self,
        target: &str,
        tls: Option<&ProbeTls>,
    ) -> Result<Outcome, Failure> {
        let (address, service) =
            target.split_once('/').filter(|_| !target.contains("://")).unwrap_or((target, ""));
        let unavailable = |failure: Failure| rpc_error("Unavailable", &failure.0);
        let (sender, connection) = self.connect_http2(address, tls).await.map_err(unavailable)?;
        let call = driving(connection, call(sender, request(address, tls)?, service));
        let (trailers, body) =
            self.within("awaiting the reply", call).await.map_err(unavailable)?;
        match serving_status(&trailers, &body)? {
            SERVING => Ok(Outcome::passing(format!("gRPC check {target}: success"))),
            other => Err(Failure(format!(
                "gRPC {target} serving status: {}",
                name_in(&SERVING_STATUSES, other)
            ))),
        }
    }
}

fn request(address: &str, tls: Option<&ProbeTls>) -> Result<Request<()>, Failure> {
    let (host, port) = split_address(address)?;
    let host = tls.and_then(|tls| tls.server_name.as_deref()).unwrap_or(host);
    let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    let scheme = if tls.is_some() { "https" } else { "http" };
    Ok(Request::post(format!("{scheme}://{host}:{port}/grpc.health.v1.Health/Check"))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .header("user-agent", "Consul Health Check")
        .body(())?)
}

/// The reply's trailers and body. A refusal has no body, and its headers stand for the trailers.
async fn call(
    sender: SendRequest<Bytes>,
    request: Request<()>,
    service: &str,
) -> Result<(HeaderMap, Vec<u8>), Failure> {
    let message = HealthCheckRequest { service: service.to_owned() }.encode_to_vec();
    let mut frame = vec![0];
    frame.put_u32(message.len().try_into()?);
    frame.extend(message);
    let (response, mut upload) = sender.ready().await?.send_request(request, false)?;
    upload.send_data(frame.into(), true)?;

    let (head, mut download) = response.await.map_err(unanswered)?.into_parts();
    if head.headers.contains_key("grpc-status") {
        return Ok((head.headers, Vec::new()));
    }
    if !head.status.is_success() {
        return Err(Failure(format!("the server answered HTTP {}, not gRPC", head.status)));
    }
    let mut body = Vec::new();
    while let Some(chunk) = download.data().await {
        body.extend(chunk?);
        if body.len() > MAX_REPLY {
            return Err(Failure(format!("the reply is longer than {MAX_REPLY} bytes")));
        }
    }
    Ok((download.trailers().await?.unwrap_or_default(), body))
}

fn serving_status(trailers: &HeaderMap, body: &[u8]) -> Result<i32, Failure> {
    match trailers.get("grpc-status").and_then(|code| code.to_str().ok()?.parse().ok()) {
        Some(0) => {}
        Some(code) => {
            let message =
                trailers.get("grpc-message").map_or(&[][..], |message| message.as_bytes());
            return Err(rpc_error(
                &name_in(&CODES, code),
                &percent_decode(message).decode_utf8_lossy(),
            ));
        }
        None => return Err(rpc_error("Internal", "the reply has no grpc-status")),
    }
    match body.split_first_chunk() {
        Some((&[0, a, b, c, d], message))
            if u32::try_from(message.len()) == Ok(u32::from_be_bytes([a, b, c, d])) =>
        {
            let response = HealthCheckResponse::decode(message);
            Ok(response.map_err(|error| rpc_error("Internal", &error.to_string()))?.status)
        }
        _ => Err(rpc_error("Internal", "the reply is not one uncompressed message")),
    }
}

fn name_in(names: &[&str], number: i32) -> String {
    let name = usize::try_from(number).ok().and_then(|index| names.get(index));
    name.map_or_else(|| number.to_string(), |&name| name.to_owned())
}

fn rpc_error(code: &str, description: &str) -> Failure {
    Failure(format!("rpc error: code = {code} desc = {description:.1024}"))
}
