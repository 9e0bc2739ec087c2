//! The server's end of a connection for the seam.

use std::sync::Arc;
use std::time::Duration;

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::sync::{Notify, Semaphore, TryAcquireError};
use tokio::time::timeout;
use tribune_model::{Call, Error, Query, Result, Subject};

use crate::message::{self, Encoded, Envelope, MAX_REQUEST_BYTES, Operation, Returned};
use crate::{Handler, Stream, census};

/// An agent's open watches each take one.
const MAX_STREAMS: u32 = 100_000;
/// For a caller that has shown no certificate. It watches the roots, and asks to be signed.
const MAX_APPLICANT_STREAMS: u32 = 8;
/// For all the large requests that are still arriving, whoever sends them.
const ARRIVING_BYTES: usize = 128 << 20;
/// A request this small is never turned away because of the large ones.
const SMALL_BYTES: usize = 1024;
/// A connection with more requests than this begun and not finished is no agent's, and is closed.
const ARRIVING_REQUESTS: usize = 4096;
const APPLICATION_BYTES: usize = 20 << 10;
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(30);
/// Finds agents that vanished, so that their watches end.
const PING_INTERVAL: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct Answerer {
    handler: Arc<dyn Handler>,
    arriving: Arc<Semaphore>,
    is_for_applicants: bool,
}

impl Answerer {
    pub fn new(handler: Arc<dyn Handler>) -> Self {
        Self {
            handler,
            arriving: Arc::new(Semaphore::new(ARRIVING_BYTES)),
            is_for_applicants: false,
        }
    }

    /// One that signs agents' certificates, shows the roots, and does nothing else.
    pub fn for_applicants(&self) -> Self {
        Self { is_for_applicants: true, ..self.clone() }
    }

    pub async fn serve(&self, stream: Box<dyn Stream>) {
        let (turns, flooded) =
            (Arc::new(Semaphore::new(ARRIVING_REQUESTS)), Arc::new(Notify::new()));
        let service = service_fn(|request: http::Request<Incoming>| {
            let (this, turns, flooded) = (self.clone(), turns.clone(), flooded.clone());
            async move {
                let turn = turns.try_acquire().inspect_err(|_| flooded.notify_one())?;
                let envelope = this.receive(request.into_body()).await;
                drop(turn);
                Ok::<_, TryAcquireError>(http::Response::new(this.respond(envelope).await))
            }
        });
        let served = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .max_concurrent_streams(if self.is_for_applicants {
                MAX_APPLICANT_STREAMS
            } else {
                MAX_STREAMS
            })
            // An agent may well drop many watches at once.
            .max_pending_accept_reset_streams(MAX_STREAMS as usize)
            .serve_connection(TokioIo::new(stream), service);
        tokio::select! {
            ended = served => tracing::debug!(error = ?ended.err(), "an RPC connection ended"),
            () = flooded.notified() => tracing::debug!("closed an RPC connection that finished no request"),
        }
    }

    async fn respond(&self, envelope: Result<Envelope<'_>>) -> Full<Chain<Bytes, Bytes>> {
        let (result, answer) = match async { self.perform(envelope?).await }.await {
            Ok((returned, answer)) => (Ok(returned), answer),
            Err(error) => (Err(error), Bytes::new()),
        };
        // An empty result is one that the caller reports as undecodable.
        Full::new(message::encode_returned(&result).unwrap_or_default().chain(answer))
    }

    async fn receive(&self, mut body: Incoming) -> Result<Envelope<'static>> {
        let size = body.size_hint().exact().and_then(|size| usize::try_from(size).ok());
        let limit = if self.is_for_applicants { APPLICATION_BYTES } else { MAX_REQUEST_BYTES };
        let Some(size) = size.filter(|size| *size <= limit) else {
            return Err(Error::TooLarge(format!("A request may have {limit} bytes")));
        };
        // Room is taken as bytes come, or a caller could take it all just by announcing sizes. None
        // is waited for, or half-arrived requests could wait for one another.
        let arrival = async {
            let (mut bytes, mut room) = (Vec::new(), self.arriving.try_acquire_many(0).ok()?);
            while let Some(frame) = body.frame().await {
                let data = frame.ok()?.into_data().ok()?;
                let total = Some(bytes.len() + data.len()).filter(|total| *total <= size)?;
                let more = total.saturating_sub(SMALL_BYTES) - room.num_permits();
                room.merge(self.arriving.try_acquire_many(more as u32).ok()?);
                bytes.extend_from_slice(&data);
            }
            Some(bytes)
        };
        match timeout(ARRIVAL_TIMEOUT, arrival).await {
            Ok(Some(bytes)) => census::check(&bytes).and_then(|()| Envelope::decode(&bytes)),
            Ok(None) | Err(_) => Err(Error::Interrupted(
                "The request did not arrive whole, or the server had no room for it".into(),
            )),
        }
    }

    async fn perform(&self, envelope: Envelope<'_>) -> Result<(Returned, Bytes)> {
        let (handler, Envelope { from, caller, operation }) = (&self.handler, envelope);
        if self.is_for_applicants && !is_application(&operation) {
            return Err(Error::Forbidden(
                "Permission denied: this needs an agent's certificate".into(),
            ));
        }
        let returned = match operation {
            Operation::Write(id, request) => {
                Returned::Outcome(handler.write(from, &caller, id, &request).await?)
            }
            Operation::Call(call) => Returned::Response(handler.call(from, &caller, &call).await?),
            Operation::Read { query, block, held } => {
                let reply = match block {
                    Some((seen, wait)) => {
                        handler.watch(from, &caller, &query, seen, wait.min(MAX_WAIT)).await?
                    }
                    None => handler.read(from, &caller, &query).await?,
                };
                let encoded = reply.shared.rendered(|_| true, Encoded::of);
                let Encoded { bytes, fingerprint } = (*encoded).as_ref().map_err(Error::clone)?;
                let answer = if held == Some(*fingerprint) { Bytes::new() } else { bytes.clone() };
                let (index, known_leader, last_contact) =
                    (reply.index, reply.known_leader, reply.last_contact);
                return Ok((
                    Returned::Reply {
                        index,
                        filtered: reply.filtered,
                        known_leader,
                        last_contact,
                        fingerprint: *fingerprint,
                    },
                    answer,
                ));
            }
        };
        Ok((returned, Bytes::new()))
    }
}

fn is_application(operation: &Operation) -> bool {
    match operation {
        Operation::Call(call) => matches!(**call, Call::Sign { subject: Subject::Agent(_), .. }),
        Operation::Read { query, .. } => **query == Query::CaRoots,
        Operation::Write(..) => false,
    }
}
