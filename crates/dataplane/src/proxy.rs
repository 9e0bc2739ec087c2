//! Either kind of proxy: running it, and asking how it is.

use std::pin::pin;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::sleep;
use tribune_kubernetes::Server;
use tribune_kubernetes::pods::Brief;
use tribune_model::Service;
use tribune_proxy::{Connections, Inflow, Options, Registration, Sidecar, Uplink};

use crate::Pod;
use crate::envoy::{self, Admin};

pub struct Proxy<'a> {
    pub pod: &'a Pod,
    pub service: &'a Service,
    pub uplink: &'a Uplink,
    pub status: &'a Status,
    pub server: watch::Receiver<Server>,
    pub grpc_port: u16,
}

pub enum Status {
    Envoy(Admin),
    BuiltIn {
        /// Set once it is ready.
        inflow: OnceLock<Inflow>,
        metrics: Box<dyn Fn() -> Option<String> + Send + Sync>,
    },
}

impl Proxy<'_> {
    /// Until `stop`, and then until its connections have ended.
    pub async fn run(&self, stop: impl Future<Output = ()>) -> Result<()> {
        match self.status {
            Status::Envoy(admin) => envoy::run(self, admin, stop).await,
            Status::BuiltIn { inflow, .. } => self.run_built_in(inflow, stop).await,
        }
    }

    async fn run_built_in(
        &self,
        inflow: &OnceLock<Inflow>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let registration =
            Registration::Catalog { node: self.pod.node.clone(), id: self.service.id.clone() };
        let (options, mut stop) =
            (Options { registration, metrics_address: None, metrics: None }, pin!(stop));
        let mut sidecar = tokio::select! {
            started = Sidecar::start(self.uplink.clone(), options) => started.context("cannot start the proxy")?,
            () = &mut stop => return Ok(()),
        };
        inflow.get_or_init(|| sidecar.inflow());
        sidecar.serve_until(stop).await;
        sidecar.drain(sleep(self.pod.brief.drain_timeout)).await;
        Ok(())
    }
}

impl Status {
    pub fn new(
        brief: &Brief,
        metrics: Box<dyn Fn() -> Option<String> + Send + Sync>,
    ) -> Result<Self> {
        Ok(match brief.envoy_arguments {
            Some(_) => Self::Envoy(Admin::of(brief)?),
            None => Self::BuiltIn { inflow: OnceLock::new(), metrics },
        })
    }

    pub async fn is_ready(&self) -> bool {
        match self {
            Self::Envoy(admin) => admin.get("/ready").await.is_ok(),
            Self::BuiltIn { inflow, .. } => inflow.get().is_some(),
        }
    }

    /// From the mesh, to the `port` with which the proxy is registered.
    pub async fn inbound(&self, port: u16) -> Connections {
        match self {
            Self::Envoy(admin) => admin.connections(port).await,
            Self::BuiltIn { inflow, .. } => {
                inflow.get().map(Inflow::connections).unwrap_or_default()
            }
        }
    }

    pub async fn metrics(&self) -> Result<Bytes> {
        match self {
            Self::Envoy(admin) => admin.get("/stats/prometheus").await,
            Self::BuiltIn { metrics, .. } => Ok(metrics().unwrap_or_default().into()),
        }
    }
}
