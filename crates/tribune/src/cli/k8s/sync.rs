//! `k8s sync-catalog`, with consul-k8s's flags.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Command, FromArgMatches, ValueEnum};
use tribune_gostyle::flags;
use tribune_kubernetes::sync::{
    self, IngressAddress, NodeAddresses, Options, ToCatalog, ToKubernetes,
};
use tribune_model::{is_dns_label, parse_bind_address};

use super::pages;
use super::servers::ServerFlags;
use crate::cli::api::non_empty;
use crate::cli::daemon::LogFlags;
use crate::cli::{Outcome, SUCCESS, Signals};

#[derive(Args)]
pub struct SyncCatalog {
    /// Register Services in the catalog; on by default
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    to_consul: Option<bool>,
    /// Make a Service for each of the catalog's; on by default
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    to_k8s: Option<bool>,
    /// The tag that marks what came from Kubernetes
    #[arg(long, value_name = "TAG", default_value = "k8s")]
    consul_k8s_tag: String,
    /// The catalog's node that holds it. Each cluster needs its own
    #[arg(long, value_name = "NAME", default_value = "k8s-sync")]
    consul_node_name: String,
    /// Remove that node from the catalog, and exit
    #[arg(long)]
    purge_k8s_services_from_node: bool,
    #[command(flatten)]
    selection: Selection,
    /// Where the catalog's Services are made
    #[arg(long, value_name = "NAME", default_value = "default")]
    k8s_write_namespace: String,
    /// Goes before their names
    #[arg(long, value_name = "TEXT", default_value = "")]
    k8s_service_prefix: String,
    /// The DNS domain that they point into
    #[arg(long, value_name = "DOMAIN", default_value = "consul")]
    consul_domain: String,
    /// Sync only while holding a Lease, so that several may run; on by default
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    leader_elect: Option<bool>,
    /// That Lease; by default the node's name with -sync-catalog after it
    #[arg(long, value_name = "NAME")]
    lease_name: Option<String>,
    /// Has no effect: changes are written at once
    #[arg(long, value_name = "DURATION")]
    consul_write_interval: Option<String>,
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where to serve /health/ready, which passes once the servers have been reached
    #[arg(long, value_name = "ADDRESS", default_value = ":8080", value_parser = parse_bind_address)]
    listen: SocketAddr,
    /// Serve metrics for Prometheus
    #[arg(long)]
    enable_metrics: bool,
    #[arg(long, value_name = "PORT", default_value_t = 20300)]
    metrics_port: u16,
    #[arg(long, value_name = "PATH", default_value = "/metrics")]
    metrics_path: String,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

#[derive(Args)]
struct Selection {
    /// Register a Service that has no service-sync annotation; on by default
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    k8s_default_sync: Option<bool>,
    /// A namespace to sync, or * for all; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_k8s_namespace: Vec<String>,
    /// One never to sync; may be repeated
    #[arg(long, value_name = "NAME")]
    deny_k8s_namespace: Vec<String>,
    /// The only namespace to sync
    #[arg(long, value_name = "NAME")]
    k8s_source_namespace: Option<String>,
    /// Goes before each name in the catalog
    #[arg(long, value_name = "TEXT", default_value = "")]
    consul_service_prefix: String,
    /// Put the namespace after each name
    #[arg(long)]
    add_k8s_namespace_suffix: bool,
    /// Register the pods of ClusterIP Services; on by default
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    sync_clusterip_services: Option<bool>,
    /// Register a LoadBalancer's pods instead of its addresses
    #[arg(long)]
    sync_lb_services_endpoints: bool,
    /// Which of a node's addresses a NodePort is registered at
    #[arg(long, value_name = "TYPE", default_value = "ExternalOnly", ignore_case = true)]
    node_port_sync_type: NodePortType,
    /// Register a Service at the host of an Ingress that routes / to it
    #[arg(long)]
    enable_ingress: bool,
    /// Register it at the Ingress's address instead
    #[arg(long = "loadBalancer-ips", requires = "enable_ingress")]
    load_balancer_ips: bool,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "PascalCase")]
enum NodePortType {
    ExternalOnly,
    InternalOnly,
    ExternalFirst,
}

impl SyncCatalog {
    pub async fn run(self) -> Outcome {
        let metrics = self.log.start()?;
        let (node, tag, servers) =
            (self.consul_node_name, self.consul_k8s_tag, self.servers.settings()?);
        ensure!(
            is_dns_label(&node),
            "-consul-node-name takes at most 63 letters, digits and dashes"
        );
        ensure!(
            !tag.is_empty(),
            "-consul-k8s-tag cannot be empty: it tells what the sync may remove"
        );
        if self.purge_k8s_services_from_node {
            return sync::purge(servers, &node)
                .await
                .context("Error removing the node")
                .and(SUCCESS);
        }
        if non_empty(self.consul_write_interval).is_some() {
            tracing::warn!(
                "-consul-write-interval has no effect, because changes are written at once"
            );
        }
        let options = Options {
            servers,
            lease: (self.leader_elect != Some(false)).then(|| {
                self.lease_name.unwrap_or(format!("{}-sync-catalog", node.to_lowercase()))
            }),
            to_kubernetes: (self.to_k8s != Some(false)).then(|| ToKubernetes {
                tag: tag.clone(),
                namespace: self.k8s_write_namespace,
                prefix: self.k8s_service_prefix,
                domain: self.consul_domain,
            }),
            to_catalog: (self.to_consul != Some(false))
                .then(|| self.selection.options(node, tag))
                .transpose()?,
        };
        let client = tribune_kubernetes::connect(self.kubeconfig.as_deref()).await;
        let client = client.context("Error connecting to Kubernetes")?;
        let (is_ready, page) = pages::readiness(self.listen).await?;
        let mut pages = vec![page];
        if self.enable_metrics {
            pages.push(
                pages::serve(
                    (self.listen.ip(), self.metrics_port).into(),
                    self.metrics_path,
                    metrics,
                )
                .await?,
            );
        }
        sync::run(client, options, &is_ready, Signals::stopping()?.next()).await;
        SUCCESS
    }
}

/// From the command line of a running sync, which may be consul-k8s's. `None` if it writes nothing
/// to the catalog.
pub fn sync_options(words: &[String]) -> Option<ToCatalog> {
    let command = Selection::augment_args(Command::new("sync-catalog"));
    let is_selection = |word: &&String| {
        let name =
            word.strip_prefix('-').and_then(|it| it.trim_start_matches('-').split('=').next());
        command.get_arguments().any(|flag| flag.get_long() == name)
    };
    let own = words.iter().filter(is_selection);
    let selection = Selection::from_arg_matches(&flags::parse(command.clone(), own).ok()?).ok()?;
    let options = selection.options(String::new(), String::new()).ok();
    options.filter(|_| !words.iter().any(|word| word.ends_with("-to-consul=false")))
}

impl Selection {
    fn options(self, node: String, tag: String) -> Result<ToCatalog> {
        let allowed = non_empty(self.k8s_source_namespace)
            .map_or(self.allow_k8s_namespace, |only| vec![only]);
        // Or forgetting the flag would remove every instance.
        ensure!(
            !allowed.is_empty(),
            "No namespace is allowed: give -allow-k8s-namespace='*', or -to-consul=false"
        );
        let address = if self.load_balancer_ips {
            IngressAddress::LoadBalancer
        } else {
            IngressAddress::Host
        };
        Ok(ToCatalog {
            node,
            tag,
            by_default: self.k8s_default_sync != Some(false),
            allowed_namespaces: allowed.into_iter().collect(),
            denied_namespaces: self.deny_k8s_namespace.into_iter().collect(),
            prefix: self.consul_service_prefix,
            namespace_suffix: self.add_k8s_namespace_suffix,
            cluster_ips: self.sync_clusterip_services != Some(false),
            load_balancer_endpoints: self.sync_lb_services_endpoints,
            node_addresses: match self.node_port_sync_type {
                NodePortType::ExternalOnly => NodeAddresses::ExternalOnly,
                NodePortType::InternalOnly => NodeAddresses::InternalOnly,
                NodePortType::ExternalFirst => NodeAddresses::ExternalFirst,
            },
            ingress: self.enable_ingress.then_some(address),
        })
    }
}
