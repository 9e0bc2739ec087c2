//! From a plan to Envoy's resources, under the names that Consul gives them.

mod clusters;
mod endpoints;
mod http;
mod listeners;
mod parts;
mod rbac;
mod tls;
mod transparent;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::google::protobuf::Any;
use envoy_types::util::pack_any;
use sha2::{Digest, Sha256};
use tribune_mesh::{Outbound, ProxyPlan};
use tribune_model::{CaRoots, Leaf, ServiceName};

pub use self::endpoints::Members;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cluster,
    Endpoints,
    Secret,
    Listener,
}

impl Kind {
    /// In the order in which they are sent.
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Endpoints, Self::Secret, Self::Listener];

    pub fn of(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.type_url() == type_url)
    }

    pub fn type_url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
        }
    }

    pub fn name(self) -> &'static str {
        self.type_url().rsplit('.').next().unwrap_or_default()
    }

    /// Whether a proxy takes all that there are, instead of asking for them by name.
    pub fn is_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

#[derive(Default)]
pub struct ByKind<T>([T; Kind::ALL.len()]);

impl<T> Index<Kind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<Kind> for ByKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

pub struct Resource {
    /// The same on every agent, so that a proxy which reconnects is sent only what it lacks.
    pub version: String,
    pub body: Any,
    /// Where a listener sends its traffic.
    pub clusters: Vec<String>,
}

impl Resource {
    pub fn new(body: Any) -> Arc<Self> {
        Self::sending_to(body, Vec::new())
    }

    /// Maps encode in any order, so none may have two entries: the version is a hash of the bytes.
    pub fn sending_to(body: Any, clusters: Vec<String>) -> Arc<Self> {
        let version = hex::encode(&Sha256::digest(&body.value)[..16]);
        Arc::new(Self { version, body, clusters })
    }
}

pub type Named = BTreeMap<String, Arc<Resource>>;
pub type Resources = ByKind<Named>;

impl Resources {
    /// All but the certificate, and the upstreams' clusters and endpoints.
    pub fn of(plan: &ProxyPlan, roots: &CaRoots, own_addresses: &[IpAddr]) -> Self {
        let mut resources = Self::default();
        for cluster in clusters::local(plan).chain(clusters::as_dialed(plan)) {
            resources.set_cluster(cluster);
        }
        for (listener, clusters) in listeners::all(plan, own_addresses) {
            let name = listener.name.clone();
            resources[Kind::Listener]
                .insert(name, Resource::sending_to(pack_any(listener), clusters));
        }
        let secret = Resource::new(pack_any(tls::roots(roots)));
        resources[Kind::Secret].insert(tls::ROOTS.into(), secret);
        resources
    }

    /// Envoy answers a listener that it rejects by keeping the old one, and its old intentions.
    pub fn withdraw_public_listener(&mut self, is_rejected: impl Fn(&str, &Resource) -> bool) {
        self[Kind::Listener]
            .retain(|name, it| !(listeners::is_public(name) && is_rejected(name, it)));
    }

    pub fn set_leaf(&mut self, service: &ServiceName, leaf: &Leaf) {
        let secret = tls::leaf(service, leaf);
        self[Kind::Secret].insert(secret.name.clone(), Resource::new(pack_any(secret)));
    }

    /// The cluster is made again only if it would differ from that of the `earlier` members.
    pub fn set_members(
        &mut self,
        plan: &ProxyPlan,
        outbound: &Outbound,
        earlier: Option<&Members>,
        members: &Members,
    ) {
        if earlier.is_none_or(|earlier| earlier.shape != members.shape) {
            self.set_cluster(clusters::upstream(plan, outbound, members));
        }
        match &members.assignment {
            Some(assignment) => {
                self[Kind::Endpoints].insert(members.cluster.clone(), assignment.clone())
            }
            None => self[Kind::Endpoints].remove(&members.cluster),
        };
    }

    fn set_cluster(&mut self, cluster: Cluster) {
        self[Kind::Cluster].insert(cluster.name.clone(), Resource::new(pack_any(cluster)));
    }
}
