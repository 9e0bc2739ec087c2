//! The HTTPS server that the API server calls.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::OptionFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::admission::Admission;

/// An object may have 3 MiB, and a review of an update has two.
const MAX_REVIEW_BYTES: usize = 7 << 20;
/// Larger ones take turns, which bounds their memory. A stalled one then holds up no ordinary pod.
const ORDINARY_REVIEW_BYTES: u64 = 128 << 10;
const MAX_LARGE_REVIEWS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps a connection idle, so that it is never the one surprised.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// It never returns.
pub async fn serve(
    listener: TcpListener,
    identity: watch::Receiver<Option<TlsAcceptor>>,
    admission: Arc<Admission>,
) {
    let turns = Arc::new(Semaphore::new(MAX_LARGE_REVIEWS));
    loop {
        let accepted = listener.accept().await;
        let acceptor = identity.borrow().clone();
        match accepted.ok().zip(acceptor) {
            Some(((socket, _), acceptor)) => {
                drop(tokio::spawn(converse(socket, acceptor, admission.clone(), turns.clone())))
            }
            None => sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn converse(
    socket: TcpStream,
    acceptor: TlsAcceptor,
    admission: Arc<Admission>,
    turns: Arc<Semaphore>,
) {
    socket.set_nodelay(true).ok();
    let Ok(Ok(socket)) = timeout(PATIENCE, acceptor.accept(socket)).await else { return };
    let service = service_fn(async |request| {
        let _turn = OptionFuture::from(is_large(&request).then(|| turns.acquire())).await;
        let reviewed = timeout(PATIENCE, review(&admission, request)).await;
        Ok::<_, Infallible>(respond(reviewed.unwrap_or_else(|late| Err(late.into()))))
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    // The API server reports whatever fails, to whoever made the object.
    builder.serve_connection(TokioIo::new(socket), service).await.ok();
}

fn is_large(request: &Request<Incoming>) -> bool {
    request.body().size_hint().upper().is_none_or(|bytes| bytes > ORDINARY_REVIEW_BYTES)
}

async fn review(admission: &Admission, request: Request<Incoming>) -> Result<String> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_REVIEW_BYTES).collect().await.map_err(|it| anyhow!(it))?;
    admission.review(head.uri.path(), &body.to_bytes()).await
}

fn respond(review: Result<String>) -> Response<String> {
    let (status, kind, body) = match review {
        Ok(review) => (StatusCode::OK, "application/json", review),
        Err(error) => (StatusCode::BAD_REQUEST, "text/plain", format!("{error:#}\n")),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
