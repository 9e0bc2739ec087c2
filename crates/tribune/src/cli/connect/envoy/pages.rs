//! The flags for Envoy's readiness and Prometheus listeners.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use tribune_model::local_ip;
use tribune_xds::bootstrap::{PageTls, Pages};

use super::read_authorities;
use crate::cli::api::non_empty;

#[derive(Args)]
pub struct PageFlags {
    /// Where to serve /ready, with -envoy-ready-bind-port
    #[arg(long, value_name = "IP")]
    envoy_ready_bind_address: Option<String>,
    #[arg(long, value_name = "PORT")]
    envoy_ready_bind_port: Option<u16>,
    /// The path that Prometheus scrapes at envoy_prometheus_bind_addr, if not /metrics
    #[arg(long, value_name = "PATH")]
    prometheus_scrape_path: Option<String>,
    /// A local port whose /stats/prometheus is served in place of Envoy's
    #[arg(long, value_name = "PORT")]
    prometheus_backend_port: Option<String>,
    /// The certificate with which metrics are served over TLS
    #[arg(long, value_name = "FILE")]
    prometheus_cert_file: Option<String>,
    /// That certificate's private key
    #[arg(long, value_name = "FILE")]
    prometheus_key_file: Option<String>,
    /// The authority that signs the certificates of scrapers
    #[arg(long, value_name = "FILE")]
    prometheus_ca_file: Option<String>,
    /// A directory of such authorities
    #[arg(long, value_name = "DIRECTORY")]
    prometheus_ca_path: Option<String>,
}

impl PageFlags {
    pub fn resolve(self) -> Result<Pages> {
        let port = self.envoy_ready_bind_port.filter(|port| *port > 0);
        let ready = match (non_empty(self.envoy_ready_bind_address), port) {
            (None, None) => None,
            (Some(ip), Some(port)) => {
                let ip = local_ip("-envoy-ready-bind-address", &ip).map_err(|it| anyhow!(it))?;
                Some((ip, port).into())
            }
            _ => bail!("-envoy-ready-bind-address and -envoy-ready-bind-port go together"),
        };
        let ca = read_authorities(self.prometheus_ca_file, self.prometheus_ca_path)?;
        let scrape_tls = match (
            ca,
            non_empty(self.prometheus_cert_file),
            non_empty(self.prometheus_key_file),
        ) {
            (None, None, None) => None,
            (Some(ca), Some(certificate_file), Some(key_file)) => {
                Some(PageTls { ca, certificate_file, key_file })
            }
            _ => bail!(
                "-prometheus-cert-file, -prometheus-key-file and -prometheus-ca-file go together"
            ),
        };
        let scrape_path = non_empty(self.prometheus_scrape_path);
        let is_absolute = scrape_path.as_ref().is_none_or(|path| path.starts_with('/'));
        ensure!(is_absolute, "-prometheus-scrape-path must start with a slash");
        let backend = non_empty(self.prometheus_backend_port).map(|port| port.parse()).transpose();
        let scrape_backend = backend.context("-prometheus-backend-port is not a port")?;
        Ok(Pages { ready, gateway_ready: None, scrape_path, scrape_backend, scrape_tls })
    }
}
