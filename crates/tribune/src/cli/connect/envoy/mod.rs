//! `connect envoy`

mod gateway;
mod grpc;
mod pages;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde_json::Value;
use tribune_model::{Secret, parse_bind_address};
use tribune_xds::bootstrap::Bootstrap;

use super::sidecar::SidecarFlags;
use crate::cli::api::{AgentFlags, non_empty};
use crate::cli::{Outcome, SUCCESS, output};

/// With any of these, the user has taken charge of hot restarts.
const RESTART_OPTIONS: [&str; 4] = [
    "--disable-hot-restart",
    "--restart-epoch",
    "--hot-restart-version",
    "--parent-shutdown-time-s",
];

#[derive(Args)]
pub struct Envoy {
    #[command(flatten)]
    sidecar: SidecarFlags,
    /// Prints the bootstrap, which holds the token, instead of running Envoy
    #[arg(long)]
    bootstrap: bool,
    /// The program to run, if not `envoy` on PATH
    #[arg(long, value_name = "PATH")]
    envoy_binary: Option<String>,
    /// Where Envoy's admin interface listens
    #[arg(long, value_name = "ADDRESS", default_value = "localhost:19000", value_parser = parse_bind_address)]
    admin_bind: SocketAddr,
    /// A file that records each request to the admin interface
    #[arg(long, value_name = "FILE")]
    admin_access_log_path: Option<String>,
    /// Leaves the envoy_* keys of the proxy's Config out of the bootstrap
    #[arg(long)]
    no_central_config: bool,
    /// Leaves out the stats tags that have no `destination` in their names
    #[arg(long)]
    omit_deprecated_tags: bool,
    #[command(flatten)]
    grpc: grpc::GrpcFlags,
    #[command(flatten)]
    pages: pages::PageFlags,
    #[command(flatten)]
    gateway: gateway::GatewayFlags,
    #[command(flatten)]
    _idle: IdleFlags,
    #[command(flatten)]
    agent: AgentFlags,
    /// Passed on to Envoy, after --
    #[arg(value_name = "ENVOY_OPTION")]
    passed_on: Vec<OsString>,
}

// These ask for what happens anyway.
#[derive(Args)]
struct IdleFlags {
    /// One bootstrap suits every version
    #[arg(long, hide = true)]
    envoy_version: Option<String>,
    /// No version is refused
    #[arg(long, hide = true)]
    ignore_envoy_compatibility: bool,
    /// Whatever goes wrong is always said
    #[arg(long, hide = true)]
    enable_config_gen_logging: bool,
}

impl Envoy {
    pub async fn run(self) -> Outcome {
        let (client, mut pages) = (self.agent.client()?, self.pages.resolve()?);
        let registered = self.gateway.find(&client, self.sidecar.find(&client).await?).await?;
        let registered = registered
            .context("No proxy ID specified: give -sidecar-for, -proxy-id or -gateway")?;
        let mut service = registered.read(&client).await?;
        pages.gateway_ready = self.gateway.ready_address(&service)?;
        if let Some(proxy) = service.proxy.as_mut().filter(|_| self.no_central_config) {
            proxy.config.clear();
        }
        let datacenter = client.get("catalog/datacenters").json::<Vec<String>>().await;
        let (agent, agent_ca) = self.grpc.resolve(&client).await?;
        let bootstrap = Bootstrap {
            service,
            datacenter: datacenter
                .context("Error asking for the datacenter")?
                .into_iter()
                .next()
                .unwrap_or_default(),
            node_name: registered.node,
            token: client.token().map(|token| Secret(token.into())),
            agent,
            agent_ca,
            admin: self.admin_bind,
            admin_log_path: non_empty(self.admin_access_log_path),
            pages,
            omit_deprecated_tags: self.omit_deprecated_tags,
        };
        let rendered = bootstrap.render(|name| std::env::var(name).ok());
        let rendered =
            rendered.map_err(|fault| anyhow!("Error generating the bootstrap: {fault}"))?;
        rendered.warnings.iter().for_each(output::warn);
        if self.bootstrap {
            return output::json(&rendered.document).and(SUCCESS);
        }
        let program = non_empty(self.envoy_binary).unwrap_or("envoy".into());
        become_envoy(&program, &rendered.document, &self.passed_on)
    }
}

/// Returns only if that fails.
fn become_envoy(program: &str, bootstrap: &Value, passed_on: &[OsString]) -> Outcome {
    // A file with no name, since it holds the token.
    let mut file = tempfile::tempfile().context("Error storing the bootstrap")?;
    serde_json::to_writer(&mut file, bootstrap).context("Error storing the bootstrap")?;
    let is_about_restarts = |word: &OsString| {
        RESTART_OPTIONS.iter().any(|option| word.as_encoded_bytes().starts_with(option.as_bytes()))
    };
    // Or a second Envoy on this machine would not start.
    let alone = (!passed_on.iter().any(is_about_restarts)).then_some(RESTART_OPTIONS[0]);
    let mut command = Command::new(program);
    let error =
        command.args(["--config-path", "/dev/fd/0"]).args(alone).args(passed_on).stdin(file).exec();
    Err(anyhow!("Couldn't run {program}: {error}; install Envoy, or name it with -envoy-binary"))
}

/// As PEM. `None` if neither is given.
fn read_authorities(file: Option<String>, directory: Option<String>) -> Result<Option<String>> {
    let [file, directory] = [file, directory].map(non_empty);
    let [file, directory] =
        [&file, &directory].map(|path| path.as_deref().map(str::trim).map(Path::new));
    Ok(tribune_tls::files::roots(file, directory)?.map(|roots| roots.to_pem()))
}
