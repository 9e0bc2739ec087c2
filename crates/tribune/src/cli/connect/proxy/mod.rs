//! `connect proxy`

mod described;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use tribune_gostyle::GoDuration;
use tribune_model::parse_bind_address;
use tribune_proxy::{Announcement, Options, Registration, Sidecar, Uplink};
use tribune_telemetry::pages::Page;

use self::described::Described;
use super::sidecar::{Registered, SidecarFlags};
use crate::cli::api::{AgentFlags, non_empty};
use crate::cli::daemon::LogFlags;
use crate::cli::{Outcome, SUCCESS, Signals};

#[derive(Args)]
pub struct Proxy {
    #[command(flatten)]
    sidecar: SidecarFlags,
    #[command(flatten)]
    described: Described,
    /// Where to serve /metrics, in place of the registration's envoy_prometheus_bind_addr
    #[arg(long, value_name = "ADDRESS", value_parser = parse_bind_address)]
    metrics_addr: Option<SocketAddr>,
    /// How long open connections may go on after SIGINT or SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "20s")]
    drain_timeout: GoDuration,
    #[command(flatten)]
    log: LogFlags,
    /// Has no effect: it serves Go's profiles in Consul
    #[arg(long, value_name = "ADDRESS")]
    pprof_addr: Option<String>,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Proxy {
    pub async fn run(self) -> Outcome {
        let metrics = Page::new("/metrics".into(), self.log.start()?);
        if non_empty(self.pprof_addr).is_some() {
            tracing::warn!("-pprof-addr has no effect, because tribune is not a Go program");
        }
        let client = self.agent.client()?;
        let registration = registration(self.sidecar.find(&client).await?, &self.described)?;
        let options = Options {
            registration: registration.clone(),
            metrics_address: self.metrics_addr,
            metrics: Some(metrics),
        };
        let mut signals = Signals::stopping()?;
        let Ok(started) =
            signals.interrupt(Sidecar::start(Uplink::new(client.clone()), options)).await
        else {
            return SUCCESS;
        };
        let mut sidecar = started.context("Error starting the proxy")?;
        let announcement = match registration {
            Registration::Given(service) if self.described.register => {
                Some(Announcement::make(client, &service).await.context("Error registering")?)
            }
            _ => None,
        };
        sidecar.serve_until(signals.next()).await;
        if let Some(announcement) = announcement {
            announcement.withdraw().await;
        }
        // A second signal cuts it short.
        let deadline = signals.interrupt(tokio::time::sleep(self.drain_timeout.0));
        sidecar.drain(async { deadline.await.unwrap_or_default() }).await;
        SUCCESS
    }
}

fn registration(registered: Option<Registered>, described: &Described) -> Result<Registration> {
    Ok(match (registered, described.service()?) {
        (Some(Registered { id, node: None }), None) => Registration::Agent { id },
        (Some(Registered { id, node: Some(node) }), None) => Registration::Catalog { node, id },
        (None, Some(service)) => Registration::Given(Arc::new(service)),
        _ => bail!("Give exactly one of -sidecar-for, -proxy-id and -service"),
    })
}
