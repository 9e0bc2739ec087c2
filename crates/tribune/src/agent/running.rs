//! The agent's life: starting its parts in order, reloading them, and stopping them in reverse.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use nix::sys::signal::Signal;
use sd_notify::NotifyState;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tribune_access::AgentGuard;
use tribune_agent::Agent;
use tribune_checks::Prober;
use tribune_config::{AgentFlags, Config, Finding, Purpose};
use tribune_dns::Dns;
use tribune_gossip::RetryJoinError;
use tribune_http::Api;
use tribune_leaves::LeafCache;
use tribune_model::{Error, VERSION};
use tribune_seam::{Diagnostics, Leaves};
use tribune_server::Server;
use tribune_telemetry::Telemetry;
use tribune_tls::Tls;
use tribune_xds::Xds;

use super::auto_reload::Changes;
use super::cluster::Membership;
use super::condition::Examiner;
use super::control::{Controller, Order};
use super::data_dir::{self, DataDir};
use super::peers::GossipPeers;
use super::process::{self, PidFile};
use super::watches::Watches;
use super::{listeners, reload, settings, upkeep};
use crate::cli::{Outcome, Signals, program_name};
use crate::machine::ThisMachine;

const SETTLING_TIME: Duration = Duration::from_secs(10);

pub struct Running {
    flags: AgentFlags,
    config: watch::Sender<Config>,
    node_id: String,
    telemetry: Telemetry,
    tls: Tls,
    membership: Membership,
    upkeep: AbortOnDropHandle<RetryJoinError>,
    guard: Arc<AgentGuard>,
    local: Agent,
    api: Api,
    dns: Dns,
    watches: Watches,
    file_changes: Changes,
    /// Serve HTTP, DNS and gRPC until `stop_edges`.
    edges: TaskTracker,
    stop_edges: CancellationToken,
    signals: Signals,
    orders: mpsc::Receiver<(Order, oneshot::Sender<tribune_model::Result<()>>)>,
    _pid_file: Option<PidFile>,
    _data_dir: Option<DataDir>,
}

impl Running {
    pub async fn start(flags: AgentFlags, config: Config, warnings: &[String]) -> Result<Self> {
        let signals = Signals::for_agent()?;
        let data_dir = config.process.data_dir.as_deref().map(DataDir::open).transpose()?;
        let node_id = data_dir::node_id(&config.node.id, data_dir.as_ref())?;
        let telemetry = Telemetry::install(settings::logs(&config), settings::metrics(&config))?;
        let (node, datacenter) = (&config.node.name, &config.node.datacenter);
        tracing::info!(version = VERSION, node, node_id, datacenter, "starting");
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        process::raise_open_file_limit();
        let tls = Tls::load(&config.tls)?;
        let sockets = listeners::bind(&config.listeners, &tls).await?;
        let prober = Prober::new(settings::prober(&config))?.with_docker(process::docker_daemon());
        let pid_file = config.process.pid_file.as_deref().map(PidFile::create).transpose()?;

        let membership = Membership::start(&config, &node_id, data_dir.as_ref(), &tls).await?;
        let tokens_file = data_dir.as_ref().map(DataDir::tokens_file);
        let guard =
            AgentGuard::new(&config.acl, node, tokens_file.as_deref(), membership.cluster());
        let guard = Arc::new(guard?);
        let settled_by = Instant::now() + SETTLING_TIME;
        // First, because the agent's token may be one that the leader is about to make.
        settle_if_alone(&membership, settled_by, Server::established).await?;
        let directory = data_dir.as_ref().map(DataDir::local);
        let own = settings::local(&config, &node_id)?;
        let local =
            Agent::start(own, directory.as_deref(), membership.cluster(), guard.clone(), prober)
                .await?;
        let upkeep = upkeep::run(
            membership.clone(),
            local.clone(),
            guard.clone(),
            tls.clone(),
            config.clone(),
        );
        let upkeep = AbortOnDropHandle::new(tokio::spawn(upkeep));
        settle_if_alone(&membership, settled_by, async |_| local.synced().await).await?;

        let identity =
            tribune_dns::Identity { datacenter: datacenter.clone(), node_name: node.clone() };
        let dns = Dns::new(membership.cluster(), guard.clone(), identity, config.dns.clone());
        let (current, (send_order, orders)) =
            (watch::Sender::new(config.clone()), mpsc::channel(1));
        let leaves: Arc<dyn Leaves> = Arc::new(LeafCache::new(membership.cluster()));
        let xds = Xds::new(tribune_xds::Backend {
            cluster: membership.cluster(),
            guard: guard.clone(),
            local: Arc::new(local.clone()),
            leaves: leaves.clone(),
            node_name: node.clone(),
            surroundings: tribune_xds::Surroundings {
                settings: config.mesh.settings,
                datacenter: datacenter.clone(),
                domains: [&config.dns.domain]
                    .into_iter()
                    .chain(&config.dns.alt_domain)
                    .cloned()
                    .collect(),
                own_addresses: vec![config.node.bind_address, config.node.address],
            },
        });
        let controller = Controller {
            config: current.subscribe(),
            node_id: node_id.clone(),
            membership: membership.clone(),
            guard: guard.clone(),
            local: Arc::new(local.clone()),
            tls: tls.clone(),
            orders: send_order,
            examiner: Examiner {
                flags: flags.clone(),
                config: current.subscribe(),
                gossip: membership.gossip.clone(),
                guard: guard.clone(),
                xds: xds.clone(),
                turn: Default::default(),
            },
        };
        let backend = tribune_http::Backend {
            cluster: membership.cluster(),
            snapshots: membership.snapshots(),
            peers: Arc::new(GossipPeers {
                gossip: membership.gossip.clone(),
                datacenter: datacenter.clone(),
            }),
            guard: guard.clone(),
            local: controller.local.clone(),
            leaves,
            names: Arc::new(dns.clone()),
            mesh: config.mesh.settings,
            control: Arc::new(controller),
            diagnostics: Arc::new(telemetry.clone()),
            datacenter: datacenter.clone(),
            node_name: node.clone(),
        };
        let api = Api::new(backend, settings::http(&config)?);
        let mut running = Self {
            file_changes: Changes::new(&flags, &config),
            flags,
            config: current,
            node_id,
            telemetry,
            tls,
            membership,
            upkeep,
            guard,
            local,
            api,
            dns,
            watches: Watches::default(),
            edges: TaskTracker::new(),
            stop_edges: CancellationToken::new(),
            signals,
            orders,
            _pid_file: pid_file,
            _data_dir: data_dir,
        };
        running.serve(sockets, &xds, &config);
        Ok(running)
    }

    fn serve(&mut self, sockets: listeners::Sockets, xds: &Xds, config: &Config) {
        let stop = || self.stop_edges.clone();
        for listener in sockets.http {
            self.edges.spawn(self.api.clone().serve(listener, stop()));
        }
        for (udp, tcp) in sockets.dns {
            self.edges.spawn(self.dns.clone().serve_udp(udp, stop()));
            self.edges.spawn(self.dns.clone().serve_tcp(tcp, stop()));
        }
        for (listener, accepts) in sockets.grpc {
            self.edges.spawn(xds.clone().serve(listener, accepts, self.tls.clone(), stop()));
        }
        self.watches.configure(config);
        for grpc in &config.listeners.grpc {
            tracing::info!(address = %grpc.address, accepts = ?grpc.accepts, "serving gRPC");
        }
        config.listeners.https.iter().for_each(|address| tracing::info!(%address, "serving HTTPS"));
        config.listeners.http.iter().for_each(|address| tracing::info!(%address, "serving HTTP"));
        config.listeners.dns.iter().for_each(|address| tracing::info!(%address, "serving DNS"));
        // Scripts wait for Consul's words.
        tracing::info!(
            "{} agent running!",
            if program_name() == "consul" { "Consul" } else { "tribune" }
        );
        process::notify_systemd(NotifyState::Ready);
    }

    pub async fn run(mut self) -> Outcome {
        let outcome = loop {
            tokio::select! {
                signal = self.signals.next() => match signal {
                    Signal::SIGHUP => drop(self.reload().await),
                    Signal::SIGUSR1 => tracing::info!("metrics: {}", self.telemetry.metrics_json()),
                    Signal::SIGUSR2 => {}
                    signal => {
                        tracing::info!(%signal, "caught a signal");
                        let process = self.config.borrow().process.clone();
                        let leave = match signal {
                            Signal::SIGINT => process.leave_on_interrupt,
                            _ => process.leave_on_terminate,
                        };
                        break Ok(self.depart(leave).await);
                    }
                },
                () = self.file_changes.next() => drop(self.reload().await),
                Some((order, reply)) = self.orders.recv() => match order {
                    Order::Reload => drop(reply.send(self.reload().await)),
                    Order::Leave => {
                        let code = self.depart(true).await;
                        drop(reply.send(Ok(())));
                        break Ok(code);
                    }
                },
                Ok(cause) = &mut self.upkeep => break Err(anyhow!("==> The agent stopped: {cause}")),
                cause = self.membership.failed() => break Err(anyhow!("==> The agent stopped: {cause}")),
            }
        };
        self.shut_down().await;
        outcome
    }

    /// Another signal cuts it short.
    async fn depart(&mut self, leave: bool) -> ExitCode {
        process::notify_systemd(NotifyState::Stopping);
        self.upkeep.abort();
        let departure = async {
            // First, or it would put this node back into the catalog.
            self.local.shutdown().await;
            self.membership.depart(leave).await;
        };
        self.signals.interrupt(departure).await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }

    async fn reload(&mut self) -> tribune_model::Result<()> {
        let result = self.try_reload().await;
        match &result {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(error) => tracing::error!("Failed to reload configs: {error:#}"),
        }
        result.map_err(|error| Error::Rejected(format!("Failed to reload configs: {error:#}")))
    }

    async fn try_reload(&mut self) -> Result<()> {
        let loaded = tribune_config::load(&self.flags, &ThisMachine);
        let warnings = super::warnings(&loaded);
        let Some(config) = loaded.config else {
            let faults = loaded.findings.iter().filter(|finding| finding.is_fatal(Purpose::Run));
            bail!("{}", faults.map(Finding::to_string).collect::<Vec<_>>().join("\n"));
        };
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (config, held) = reload::reloadable(&self.config.borrow(), config);
        for settings in held {
            tracing::warn!(settings, "a change takes effect only when the agent restarts");
        }
        let http = settings::http(&config)?;
        self.tls.reload(&config.tls)?;
        self.local.reload(settings::local(&config, &self.node_id)?).await?;
        self.guard.reload(&config.acl.tokens);
        self.api.reload(http);
        self.dns.reload(config.dns.clone());
        self.telemetry.set_log_level(settings::logs(&config).level);
        self.telemetry.set_metrics_filter(settings::metrics(&config).filter);
        self.watches.configure(&config);
        self.file_changes.follow(&self.flags, &config);
        self.config.send_replace(config);
        Ok(())
    }

    async fn shut_down(mut self) {
        self.orders.close();
        self.watches = Watches::default();
        self.stop_edges.cancel();
        self.edges.close();
        self.edges.wait().await;
        self.api.flush_audit_log().await;
        self.local.shutdown().await;
        self.membership.shutdown().await;
        tracing::info!("shutdown complete");
    }
}

/// A lone server is in the catalog, with its services, before it takes its first request. Any other
/// agent must take requests to be joined at all.
async fn settle_if_alone(
    membership: &Membership,
    deadline: Instant,
    settled: impl AsyncFnOnce(&Server),
) -> Result<()> {
    let Some(server) = membership.server().filter(|server| server.is_alone()) else {
        return Ok(());
    };
    tokio::select! {
        // The agent logs whatever keeps it from the catalog, and goes on trying.
        _ = timeout_at(deadline, settled(server)) => Ok(()),
        cause = server.failed() => bail!(cause),
    }
}
