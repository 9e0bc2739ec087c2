//! What the sidecar answers over HTTP: to the kubelet, to Prometheus and to the application.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tribune_checks::{Prober, ProberOptions};
use tribune_client::{Endpoint, TlsSettings};
use tribune_kubernetes::pods::{
    DEPARTURE_PATH, Lifecycle, Metrics, MovedProbe, READY_PATH, STATUS_PORT,
};
use tribune_model::{Probe, Service};
use tribune_proxy::{Uplink, registered_metrics_address};

use crate::proxy::Status;
use crate::{Pod, departure};

/// Of each port. Beyond it the oldest is closed, so that idle ones cannot keep the kubelet out.
const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST_BYTES: usize = 32 << 10;
const MAX_METRICS_BYTES: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
const SCRAPE_PATIENCE: Duration = Duration::from_secs(8);
/// An answer that is held back this long saves the kubelet a round of its probe.
const READY_PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

pub struct Pages {
    pub pod: Arc<Pod>,
    pub proxy: Service,
    pub uplink: Uplink,
    pub status: Arc<Status>,
}

enum Role {
    Status,
    Lifecycle(Lifecycle),
    Probe(MovedProbe),
    /// At this path.
    Metrics(String),
}

impl Pages {
    /// Until what it returns is dropped.
    pub async fn serve(self) -> Result<JoinSet<()>> {
        let (pages, mut tasks) = (Arc::new(self), JoinSet::new());
        for (address, role) in pages.roles() {
            let listener = TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))?;
            tasks.spawn(pages.clone().accept(listener, Arc::new(role)));
        }
        Ok(tasks)
    }

    fn roles(&self) -> Vec<(SocketAddr, Role)> {
        let brief = &self.pod.brief;
        let any: IpAddr = if self.pod.ip.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let mut roles = vec![((any, STATUS_PORT + brief.position).into(), Role::Status)];
        roles
            .extend(brief.probes.iter().map(|it| ((any, it.port).into(), Role::Probe(it.clone()))));
        roles.extend(
            brief
                .lifecycle
                .clone()
                .map(|it| (loopback(it.port.saturating_add(brief.position)), Role::Lifecycle(it))),
        );
        roles.extend(match (&*self.status, &brief.metrics) {
            (Status::Envoy(_), Some(Metrics { merged: Some(merged), .. })) => {
                Some((loopback(merged.port), Role::Metrics("/stats/prometheus".into())))
            }
            (Status::Envoy(_), _) => None,
            (Status::BuiltIn { .. }, metrics) => {
                let path = metrics.as_ref().map_or("/metrics", |it| &it.path);
                registered_metrics_address(&self.proxy)
                    .and_then(Result::ok)
                    .map(|address| (address, Role::Metrics(path.into())))
            }
        });
        roles
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, role: Arc<Role>) {
        let (mut tasks, mut open) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(POLL).await;
                continue;
            };
            while tasks.try_join_next().is_some() {}
            open.retain(|it| !it.is_finished());
            open.push_back(tasks.spawn(self.clone().converse(socket, role.clone())));
            open.drain(..open.len().saturating_sub(MAX_CONNECTIONS)).for_each(|it| it.abort());
        }
    }

    async fn converse(self: Arc<Self>, socket: TcpStream, role: Arc<Role>) {
        let service = service_fn(|request: Request<_>| {
            let (pages, role, (head, _)) = (self.clone(), role.clone(), request.into_parts());
            async move {
                Ok::<_, Infallible>(respond(
                    pages.answer(&role, head.uri.path(), head.headers).await,
                ))
            }
        });
        let connection = (http1::Builder::new().keep_alive(false).max_buf_size(MAX_REQUEST_BYTES))
            .serve_connection(TokioIo::new(socket), service);
        timeout(PATIENCE, connection).await.ok();
    }

    /// `None` if there is no such page.
    async fn answer(&self, role: &Role, path: &str, headers: HeaderMap) -> Option<Result<Bytes>> {
        let outcome = match role {
            Role::Status if path == READY_PATH => self.ready().await,
            Role::Status if path == DEPARTURE_PATH => return Some(Ok(self.departed().await)),
            Role::Lifecycle(it) if path == it.startup_path => self.ready().await,
            // Jobs call it. The kubelet stops the sidecar when they end, and would restart it before.
            Role::Lifecycle(it) if path == it.shutdown_path => Ok(()),
            Role::Probe(probe) => timeout(probe.timeout, run_probe(probe, headers))
                .await
                .unwrap_or_else(|late| Err(late.into())),
            Role::Metrics(own) if path == own => return Some(self.metrics().await),
            _ => return None,
        };
        Some(outcome.map(|()| Bytes::new()))
    }

    async fn ready(&self) -> Result<()> {
        let waiting = async {
            while !self.status.is_ready().await {
                sleep(POLL).await;
            }
        };
        timeout(READY_PATIENCE, waiting).await.context("the proxy has yet to be configured")
    }

    async fn departed(&self) -> Bytes {
        let withdrawn = || async {
            let outcome = self.pod.withdrawn(&self.uplink.client(), &self.proxy.id).await;
            outcome.inspect_err(|_| self.uplink.report_trouble())
        };
        departure::wait(withdrawn, || self.status.inbound(self.proxy.port)).await;
        Bytes::new()
    }

    /// The proxy's are worth having even if the application's are not to be had.
    async fn metrics(&self) -> Result<Bytes> {
        let own = self.status.metrics().await?;
        let Some(merged) = self.pod.brief.metrics.as_ref().and_then(|it| it.merged.as_ref()) else {
            return Ok(own);
        };
        let (application, path) = Endpoint::parse(&merged.url, false, &TlsSettings::default())?;
        let theirs = timeout(SCRAPE_PATIENCE, fetch(&application, Method::GET, &path))
            .await
            .ok()
            .and_then(Result::ok);
        let verdict =
            format!("\nconsul_merged_service_metrics_success {}\n", u8::from(theirs.is_some()));
        Ok([own, verdict.into(), theirs.unwrap_or_default()].concat().into())
    }
}

/// Anybody may ask, so only the verdict is given, and nothing that the application said.
async fn run_probe(
    MovedProbe { probe, timeout, .. }: &MovedProbe,
    headers: HeaderMap,
) -> Result<()> {
    let Probe::Http(http) = probe else {
        let outcome = Prober::new(ProberOptions { output_max_size: 0, agent_tls: None })?
            .run(probe, *timeout)
            .await;
        ensure!(
            outcome.status == tribune_model::Status::Passing,
            "the application fails its {} probe",
            probe.kind()
        );
        return Ok(());
    };
    // As the kubelet does it, and with its headers.
    let (application, path) = Endpoint::parse(
        &http.url,
        false,
        &TlsSettings { skip_verify: true, ..Default::default() },
    )?;
    let mut request = Request::get(path).body(Bytes::new())?;
    *request.headers_mut() = headers;
    request.headers_mut().remove(http::header::CONTENT_LENGTH);
    request.headers_mut().remove(http::header::TRANSFER_ENCODING);
    match application.stream(request).await?.status().as_u16() {
        200..400 => Ok(()),
        status => bail!("the application answered {status}"),
    }
}

pub async fn fetch(from: &Endpoint, method: Method, path: &str) -> Result<Bytes> {
    let response =
        from.stream(Request::builder().method(method).uri(path).body(Bytes::new())?).await?;
    ensure!(response.status().is_success(), "{from} answered {}", response.status());
    Ok(Limited::new(response.into_body(), MAX_METRICS_BYTES)
        .collect()
        .await
        .map_err(anyhow::Error::from_boxed)?
        .to_bytes())
}

fn respond(answer: Option<Result<Bytes>>) -> Response<Full<Bytes>> {
    let (status, body) = match answer {
        Some(Ok(body)) => (StatusCode::OK, body),
        Some(Err(error)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}\n").into()),
        None => (StatusCode::NOT_FOUND, Bytes::new()),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response
}
