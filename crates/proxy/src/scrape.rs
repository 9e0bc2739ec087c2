//! Serves `/metrics` to Prometheus.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::sync::Semaphore;
use tribune_model::{Service, parse_bind_address};

use crate::MetricsPage;
use crate::wire::Socket;

pub const ADDRESS_KEY: &str = "envoy_prometheus_bind_addr";

const MAX_SCRAPES: usize = 16;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Scrapes {
    page: MetricsPage,
    places: Semaphore,
}

impl Scrapes {
    pub fn new(page: MetricsPage) -> Self {
        Self { page, places: Semaphore::new(MAX_SCRAPES) }
    }

    pub async fn serve(self: Arc<Self>, mut socket: Socket) {
        let Ok(_place) = self.places.try_acquire() else { return };
        socket.close_gently();
        let service = service_fn(|request: http::Request<_>| {
            std::future::ready(Ok::<_, Infallible>(self.answer(request.uri().path())))
        });
        let connection = (http1::Builder::new().keep_alive(false).max_buf_size(MAX_REQUEST_BYTES))
            .serve_connection(TokioIo::new(socket), service);
        // A scraper that fails sees that for itself.
        let _ = tokio::time::timeout(PATIENCE, connection).await;
    }

    fn answer(&self, path: &str) -> Response<String> {
        let (status, body) = match path {
            "/metrics" => (StatusCode::OK, (self.page)()),
            _ => (StatusCode::NOT_FOUND, "Only /metrics is served here\n".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let format = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, format);
        response
    }
}

/// `None` if the registration asks for no metrics.
pub fn registered_address(registration: &Service) -> Option<Result<SocketAddr, String>> {
    let config = &registration.proxy.as_ref()?.config;
    let (_, value) = config.iter().find(|(key, _)| key.eq_ignore_ascii_case(ADDRESS_KEY))?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    (!text.is_empty()).then(|| parse_bind_address(&text))
}
