//! From a plan to Envoy's resources, under the names that Consul gives them.

mod clusters;
mod draft;
mod endpoints;
mod gateway;
mod guard;
mod http;
mod jwt;
mod listeners;
mod logs;
mod matchers;
mod outside;
pub mod overrides;
mod parts;
mod rbac;
mod routes;
mod sidecar;
mod tls;
mod transparent;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::route::v3::RouteConfiguration;
use envoy_types::pb::envoy::extensions::transport_sockets::tls::v3::Secret;
use envoy_types::pb::google::protobuf::Any;
use envoy_types::util::pack_any;
use sha2::{Digest, Sha256};
use tribune_mesh::Setting;
use tribune_model::{CaRoots, Leaf};

pub use self::clusters::Upstream;
pub use self::draft::Draft;
pub use self::endpoints::Members;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cluster,
    Endpoints,
    Secret,
    Listener,
    Routes,
}

impl Kind {
    /// In the order in which they are sent.
    pub const ALL: [Self; 5] =
        [Self::Cluster, Self::Endpoints, Self::Secret, Self::Listener, Self::Routes];

    pub fn of(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.type_url() == type_url)
    }

    pub fn type_url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Routes => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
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
    /// Where a listener or its routes send their traffic.
    pub clusters: Vec<String>,
    /// Whether it enforces intentions, or TLS to a service outside the mesh.
    pub guards: bool,
}

impl Resource {
    /// Maps encode in any order, so none should have two entries: the version is a hash of the bytes.
    pub fn new(body: Any) -> Self {
        let version = hex::encode(&Sha256::digest(&body.value)[..16]);
        Self { version, body, clusters: Vec::new(), guards: false }
    }
}

pub type Named = BTreeMap<String, Arc<Resource>>;
pub type Resources = ByKind<Named>;

impl Resources {
    /// Envoy answers a resource that it rejects by keeping the old one, and its old intentions.
    pub fn withdraw_guards(&mut self, is_rejected: impl Fn(Kind, &str, &Resource) -> bool) {
        self[Kind::Listener]
            .retain(|name, it| !(it.guards && is_rejected(Kind::Listener, name, it)));
        for kind in [Kind::Routes, Kind::Cluster] {
            let guards =
                self[kind].iter_mut().filter(|(name, it)| it.guards && is_rejected(kind, name, it));
            for (name, it) in guards {
                let name = name.clone();
                *it = Arc::new(Resource::new(match kind {
                    Kind::Routes => pack_any(RouteConfiguration { name, ..Default::default() }),
                    _ => pack_any(Cluster { name, ..Default::default() }),
                }));
            }
        }
    }

    pub fn set_roots(&mut self, roots: &CaRoots) {
        self.set_secret(tls::roots(roots));
    }

    pub fn set_leaf(&mut self, leaf: &Leaf) {
        self.set_secret(tls::leaf(leaf));
    }

    /// The cluster is made again only if it would differ from that of the `earlier` members.
    pub fn set_members(
        &mut self,
        setting: &Setting,
        upstream: &Upstream,
        earlier: Option<&Members>,
        members: &Members,
    ) {
        if earlier.is_none_or(|earlier| earlier.shape != members.shape) {
            let guards = upstream.pool.link.as_ref().is_some_and(|it| !it.ca_file.is_empty());
            self.set_cluster(upstream.cluster(setting, &members.shape), guards);
        }
        match &members.assignment {
            Some(assignment) => {
                self[Kind::Endpoints].insert(upstream.name.clone(), assignment.clone())
            }
            None => self[Kind::Endpoints].remove(&upstream.name),
        };
    }

    fn set_secret(&mut self, secret: Secret) {
        self[Kind::Secret].insert(secret.name.clone(), Arc::new(Resource::new(pack_any(secret))));
    }

    fn set_cluster(&mut self, cluster: Cluster, guards: bool) {
        let name = cluster.name.clone();
        self[Kind::Cluster]
            .insert(name, Arc::new(Resource { guards, ..Resource::new(pack_any(cluster)) }));
    }
}
