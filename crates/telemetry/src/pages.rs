//! One page over HTTP, for a process that serves nothing else: its metrics, or whether it is ready.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

const MAX_READERS: usize = 16;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Page {
    path: String,
    render: Box<dyn Fn() -> Option<String> + Send + Sync>,
    places: Semaphore,
}

impl Page {
    /// `render` gives `None` while there is nothing to show.
    pub fn new(path: String, render: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        Self { path, render: Box::new(render), places: Semaphore::new(MAX_READERS) }
    }

    fn answer(&self, path: &str) -> Response<String> {
        let (status, body) = match (path == self.path).then(&self.render) {
            Some(Some(body)) if body.is_empty() => (StatusCode::NO_CONTENT, body),
            Some(Some(body)) => (StatusCode::OK, body),
            Some(None) => (StatusCode::SERVICE_UNAVAILABLE, "Not ready; the log says why\n".into()),
            None => (StatusCode::NOT_FOUND, format!("Only {} is served here\n", self.path)),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let format = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, format);
        response
    }
}

/// Answers one request.
pub async fn serve_page(page: Arc<Page>, socket: impl AsyncRead + AsyncWrite + Unpin) {
    let Ok(_place) = page.places.try_acquire() else { return };
    let service = service_fn(|request: http::Request<_>| {
        std::future::ready(Ok::<_, Infallible>(page.answer(request.uri().path())))
    });
    let connection = (http1::Builder::new().keep_alive(false).max_buf_size(MAX_REQUEST_BYTES))
        .serve_connection(TokioIo::new(socket), service);
    // A reader that fails sees that for itself.
    let _ = tokio::time::timeout(PATIENCE, connection).await;
}
