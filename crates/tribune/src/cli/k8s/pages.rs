//! A controller's readiness and metrics.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tribune_telemetry::pages::{Page, serve_page};

/// Serves `/health/ready`, which passes once true has been sent.
pub async fn readiness(
    address: SocketAddr,
) -> Result<(watch::Sender<bool>, AbortOnDropHandle<()>)> {
    let (is_ready, readiness) = watch::channel(false);
    Ok((
        is_ready,
        serve(address, "/health/ready".into(), move || readiness.borrow().then(String::new))
            .await?,
    ))
}

/// Serves one path until it is dropped. `page` is `None` while that is not ready.
pub async fn serve(
    address: SocketAddr,
    path: String,
    page: impl Fn() -> Option<String> + Send + Sync + 'static,
) -> Result<AbortOnDropHandle<()>> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("Error listening on {address}"))?;
    let page = Arc::new(Page::new(path, page));
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(serve_page(page.clone(), socket))),
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        }
    })))
}
