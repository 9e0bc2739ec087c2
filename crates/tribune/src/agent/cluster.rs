//! This agent's place in its datacenter: gossip, and a server of its own or a relay to others.

use std::sync::Arc;

use anyhow::Result;
use tribune_config::{Config, Role};
use tribune_gossip::{Gossip, Tags};
use tribune_model::{AutoEncrypt, Stats, VERSION, figures};
use tribune_rpc::{Dialer, Relay};
use tribune_seam::{Cluster, Snapshots};
use tribune_server::{Server, Storage};
use tribune_tls::Tls;

use super::data_dir::DataDir;
use super::{acl, listeners, recovery, settings};

#[derive(Clone)]
pub struct Membership {
    pub gossip: Gossip,
    pub seam: Seam,
    /// Reaches the servers without a certificate, on a client that asks them for one.
    pub applicant: Option<Arc<Relay>>,
}

#[derive(Clone)]
pub enum Seam {
    Server(Arc<Server>),
    Client(Arc<Relay>),
}

impl Membership {
    pub async fn start(
        config: &Config,
        node_id: &str,
        directory: Option<&DataDir>,
        tls: &Tls,
    ) -> Result<Self> {
        let (datacenter, source) = (config.node.datacenter.clone(), config.node.bind_address);
        let dialer = Dialer { datacenter, source, tls: tls.clone(), is_applicant: false };
        let start_gossip = async |tags: Tags| {
            let mut options = settings::gossip(config, node_id, directory)?;
            options.tags = common_tags(config, node_id)
                .into_iter()
                .chain(acl::tags(config))
                .chain(tags)
                .collect();
            anyhow::Ok(Gossip::start(options).await?)
        };
        let Role::Server { bootstrap } = config.role else {
            let relay = |is_applicant| {
                let dialer = Dialer { is_applicant, ..dialer.clone() };
                Arc::new(Relay::new(
                    dialer,
                    config.rpc.hold_timeout,
                    settings::request_timeout(config),
                ))
            };
            return Ok(Self {
                gossip: start_gossip(Tags::new()).await?,
                seam: Seam::Client(relay(false)),
                applicant: matches!(config.tls.auto_encrypt, AutoEncrypt::Asks(_))
                    .then(|| relay(true)),
            });
        };
        let listener = listeners::tcp(config.rpc.bind, "server")?;
        let peers_file = directory.map(DataDir::peers_file);
        let mut settings = settings::server(config, node_id, bootstrap, directory);
        settings.recover = peers_file.as_deref().map(recovery::read).transpose()?.flatten();
        let recovered_by = peers_file.filter(|_| settings.recover.is_some());
        let storage =
            directory.map_or(Storage::Memory, |directory| Storage::Disk(directory.raft()));
        let lost = directory.filter(|directory| directory.has_lost_raft());
        let server = Server::start(settings, storage, dialer).await?;
        if let Some(directory) = lost {
            warn_of_lost_log(directory, &server);
        }
        directory.map(DataDir::mark_raft).transpose()?;
        recovered_by.as_deref().map(recovery::finish).transpose()?;
        let tags = server.tags().into_iter().chain(super::control::grpc_tags(&config.listeners));
        let gossip = start_gossip(tags.collect()).await?;
        server.serve(gossip.clone(), listener);
        Ok(Self { gossip, seam: Seam::Server(server), applicant: None })
    }

    pub fn cluster(&self) -> Arc<dyn Cluster> {
        match &self.seam {
            Seam::Server(server) => server.clone(),
            Seam::Client(relay) => relay.clone(),
        }
    }

    pub fn snapshots(&self) -> Arc<dyn Snapshots> {
        match &self.seam {
            Seam::Server(server) => server.clone(),
            Seam::Client(relay) => relay.clone(),
        }
    }

    pub fn server(&self) -> Option<&Server> {
        match &self.seam {
            Seam::Server(server) => Some(server),
            Seam::Client(_) => None,
        }
    }

    /// Whether the agent needs to find servers that it does not know.
    pub fn is_stranded(&self) -> bool {
        match &self.seam {
            Seam::Server(server) => !server.knows_leader(),
            Seam::Client(relay) => relay.live_servers() == 0,
        }
    }

    pub fn stats(&self) -> Stats {
        let mut stats = match &self.seam {
            Seam::Server(server) => server.stats(),
            Seam::Client(relay) => {
                let known_servers = ("known_servers", relay.live_servers().to_string());
                let client = [known_servers, ("server", "false".into())];
                Stats::from([("consul".into(), figures(client))])
            }
        };
        stats.insert("serf_lan".into(), self.gossip.stats());
        stats
    }

    /// Resolves with the cause if this agent's server can no longer keep its log.
    pub async fn failed(&self) -> String {
        match self.server() {
            Some(server) => server.failed().await,
            None => std::future::pending().await,
        }
    }

    /// Spares the others an election and, with `leave`, tells them not to expect this agent back.
    pub async fn depart(&self, leave: bool) {
        if let Some(server) = self.server() {
            server.hand_over().await;
        }
        if leave {
            self.gossip.leave().await;
            if let Some(server) = self.server() {
                server.await_removal().await;
            }
        }
    }

    pub async fn shutdown(&self) {
        if let Some(server) = self.server() {
            server.shutdown().await;
        }
        self.gossip.shutdown().await;
    }
}

fn warn_of_lost_log(directory: &DataDir, server: &Server) {
    let consequence = match server.is_alone() {
        true => {
            "it has started a new, empty cluster. To get the data back, stop it and put that \
             directory back, or run `snapshot restore`"
        }
        false => "it has no data and no vote until the other servers have filled it again",
    };
    tracing::warn!(
        "this server's Raft data in {:?} has been deleted, so {consequence}",
        directory.raft()
    );
}

/// Consul's tags, which people's tools read from `members`.
fn common_tags(config: &Config, node_id: &str) -> Tags {
    figures([
        ("role", "node".into()),
        ("dc", config.node.datacenter.clone()),
        ("id", node_id.into()),
        ("build", VERSION.into()),
        ("segment", String::new()),
        ("vsn", "2".into()),
    ])
}
