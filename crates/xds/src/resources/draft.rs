//! A plan's resources while they are being made. It names the clusters, and notes who uses each.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::listener::v3::Listener;
use envoy_types::pb::envoy::config::route::v3::{RouteConfiguration, VirtualHost};
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::Rds;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::{
    RouteSpecifier, Tracing,
};
use envoy_types::util::pack_any;
use tribune_mesh::{Pool, Setting};
use tribune_model::DnsDiscovery;

use super::logs::Logs;
use super::parts::{boolean, same_stream};
use super::{Kind, Resource, Resources, Upstream, clusters, overrides};

pub struct Draft<'a> {
    /// All but the mesh's certificates, and the clusters and endpoints of `upstreams`.
    pub resources: Resources,
    pub upstreams: BTreeMap<String, Upstream>,
    pub(super) setting: &'a Setting,
    pub(super) logs: Logs,
    pub(super) tracing: Option<Tracing>,
    pub(super) dns_discovery: DnsDiscovery,
    /// By the listener or the routes that are being made.
    used: BTreeSet<String>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(setting: &'a Setting, dns_discovery: DnsDiscovery) -> Result<Self, String> {
        Ok(Self {
            resources: Resources::default(),
            upstreams: BTreeMap::new(),
            setting,
            logs: Logs::of(&setting.access_logs)?,
            tracing: overrides::read("envoy_listener_tracing_json", &setting.envoy_tracing)?,
            dns_discovery,
            used: BTreeSet::new(),
        })
    }

    /// Adds a cluster that needs no members, for the listener or routes being made to use.
    pub(super) fn use_cluster(&mut self, cluster: Cluster) -> String {
        let name = cluster.name.clone();
        self.resources.set_cluster(cluster, false);
        self.used.insert(name.clone());
        name
    }

    /// As [`Self::use_cluster`], for one that sends to the first of these that has an instance.
    pub(super) fn use_pools(&mut self, pools: &[Pool]) -> String {
        let mut names: Vec<_> = pools.iter().map(|pool| self.use_pool(pool)).collect();
        if names.len() == 1 {
            return names.remove(0);
        }
        let name =
            format!("failover-{}~{}", digest(&names), pools.first().map_or("", |it| &it.name));
        self.use_cluster(clusters::failover(name, names))
    }

    fn use_pool(&mut self, pool: &Pool) -> String {
        let name = match self.upstreams.get(&pool.name) {
            // Two ways lead to the same instances, with different settings.
            Some(other) if other.pool != *pool => format!("{}~{}", digest(pool), pool.name),
            _ => pool.name.clone(),
        };
        let dns_discovery = self.dns_discovery;
        let new =
            || Upstream { name: name.clone(), pool: pool.clone(), custom: None, dns_discovery };
        let name = self.upstreams.entry(name.clone()).or_insert_with(new).name.clone();
        self.used.insert(name.clone());
        name
    }

    /// Has the user's own cluster stand for a pool. It must come before any use of that.
    pub(super) fn replace_cluster(&mut self, pool: &Pool, custom: Cluster) {
        let name = if custom.name.is_empty() { &pool.name } else { &custom.name }.clone();
        let upstream = Upstream {
            name,
            pool: pool.clone(),
            custom: Some(Box::new(custom)),
            dns_discovery: self.dns_discovery,
        };
        self.upstreams.insert(pool.name.clone(), upstream);
    }

    /// They are sent apart from their listener, so that a change closes no connection.
    pub(super) fn add_routes(
        &mut self,
        name: &str,
        guards: bool,
        hosts: impl FnOnce(&mut Self) -> Vec<VirtualHost>,
    ) -> RouteSpecifier {
        let of_listener = std::mem::take(&mut self.used);
        let routes = RouteConfiguration {
            name: name.into(),
            virtual_hosts: hosts(self),
            validate_clusters: boolean(self.setting.mesh.validate_clusters),
            ignore_port_in_host_matching: true,
            ..Default::default()
        };
        let clusters = std::mem::replace(&mut self.used, of_listener).into_iter().collect();
        let resource = Resource { clusters, guards, ..Resource::new(pack_any(routes)) };
        self.resources[Kind::Routes].insert(name.into(), Arc::new(resource));
        RouteSpecifier::Rds(Rds { config_source: same_stream(), route_config_name: name.into() })
    }

    /// They use whatever has been used since the last were added.
    pub(super) fn add_listeners(
        &mut self,
        guards: bool,
        listeners: impl IntoIterator<Item = Listener>,
    ) {
        let clusters = Vec::from_iter(std::mem::take(&mut self.used));
        for mut listener in listeners {
            listener.access_log.extend(self.logs.of_listener());
            let name = listener.name.clone();
            let resource = Resource {
                clusters: clusters.clone(),
                guards,
                ..Resource::new(pack_any(listener))
            };
            self.resources[Kind::Listener].insert(name, Arc::new(resource));
        }
    }
}

fn digest(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:08x}", hasher.finish() >> 32)
}
