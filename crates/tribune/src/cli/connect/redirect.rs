//! `connect redirect-traffic`

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use tribune_dataplane::iptables;
use tribune_mesh::redirection::{DEFAULT_INBOUND_PORT, Redirection};

use super::sidecar::SidecarFlags;
use crate::cli::api::{AgentFlags, non_empty};
use crate::cli::{Outcome, SUCCESS, output};

#[derive(Args)]
pub struct RedirectTraffic {
    /// The user that the proxy runs as. Its traffic is not redirected
    #[arg(long, value_name = "UID")]
    proxy_uid: String,
    #[command(flatten)]
    sidecar: SidecarFlags,
    /// For a proxy that is not named: where it takes inbound connections, if not 20000
    #[arg(long, value_name = "PORT")]
    proxy_inbound_port: Option<u16>,
    /// And outbound ones, if not 15001
    #[arg(long, value_name = "PORT")]
    proxy_outbound_port: Option<u16>,
    /// A port, or a range as FIRST:LAST, that stays open to all; may be repeated, as may the next three
    #[arg(long, value_name = "PORT")]
    exclude_inbound_port: Vec<String>,
    /// One that is dialed without the proxy
    #[arg(long, value_name = "PORT")]
    exclude_outbound_port: Vec<String>,
    /// A network that is
    #[arg(long, value_name = "CIDR")]
    exclude_outbound_cidr: Vec<String>,
    /// A user who dials everything without it
    #[arg(long, value_name = "UID")]
    exclude_uid: Vec<String>,
    /// Where to send all DNS
    #[arg(long, value_name = "IP", default_value = "")]
    consul_dns_ip: String,
    /// Send only that address's port 53, or else that of 127.0.0.1, to this port of it
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    consul_dns_port: u16,
    /// The network namespace to change, if not this one
    #[arg(long, value_name = "PATH")]
    netns: Option<String>,
    #[command(flatten)]
    agent: AgentFlags,
}

impl RedirectTraffic {
    pub async fn run(self) -> Outcome {
        let mut redirection = Redirection {
            proxy_user: self.proxy_uid,
            proxy_inbound_port: self.proxy_inbound_port.unwrap_or(DEFAULT_INBOUND_PORT),
            proxy_outbound_port: self.proxy_outbound_port.unwrap_or_default(),
            exclude_inbound_ports: self.exclude_inbound_port,
            exclude_outbound_ports: self.exclude_outbound_port,
            exclude_outbound_networks: self.exclude_outbound_cidr,
            exclude_users: self.exclude_uid,
            dns_ip: self.consul_dns_ip,
            dns_port: self.consul_dns_port,
            ..Redirection::default()
        };
        let client = self.agent.client()?;
        match (
            self.sidecar.find(&client).await?,
            self.proxy_inbound_port.or(self.proxy_outbound_port),
        ) {
            (Some(registered), port) => {
                ensure!(
                    port.is_none(),
                    "Give -proxy-id or the proxy's ports: a registration has its own"
                );
                redirection
                    .adopt(&registered.read(&client).await?)
                    .map_err(|fault| anyhow!(fault))?;
            }
            (None, port) => ensure!(port.is_some(), "Give -proxy-id, or else -proxy-inbound-port"),
        }
        let warnings =
            iptables::apply(&redirection, non_empty(self.netns).as_deref().map(Path::new));
        warnings
            .context("Error setting up traffic redirection rules")?
            .iter()
            .for_each(output::warn);
        output::line("Successfully applied traffic redirection rules").and(SUCCESS)
    }
}
