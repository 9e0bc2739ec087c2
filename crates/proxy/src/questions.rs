//! What the sidecar asks its agent.

use std::fmt::{self, Display, Formatter};

use http::StatusCode;
use parking_lot::Mutex;
use tribune_client::{ChainEffect, Client, Error, Indexed, Since};
use tribune_mesh::{Endpoint, Realm, Target};
use tribune_model::{
    CaRoots, Destination, Instance, Intentions, Leaf, MeshDefaults, Service, ServiceName,
};

use crate::Registration;
use crate::follow::{Answered, Question};

/// No intention has this source, because `*` cannot be part of a name.
const STRANGER: &str = "*stranger*";
/// How many times intentions that keep changing are read, before the latest will do.
const MAX_READINGS: usize = 4;

pub const STEERED: &str = "its discovery chain routes, splits, redirects or picks a subset, which \
                           needs Envoy: run `connect envoy` in place of this sidecar";

pub struct Roots;
pub struct Mesh;
pub struct LeafOf(pub ServiceName);
pub struct IntentionsOf(pub Realm, pub ServiceName);
pub struct DestinationsOf(pub ServiceName);
pub struct InstancesOf(pub Target, pub metrics::Gauge);
/// With the effect that was last warned of.
pub struct ChainOf(pub Target, pub Mutex<ChainEffect>);

/// Where an upstream is, and whose certificate to expect there.
#[derive(PartialEq)]
pub struct Members {
    pub service: ServiceName,
    pub endpoints: Vec<Endpoint>,
}

/// An answer that cannot be waited on.
fn polled<T>(value: T) -> Indexed<T> {
    Indexed { value, index: 0, hash: None }
}

impl Question for Registration {
    type Answer = Service;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<Service> {
        match self {
            Self::Agent { id } => client.follow_service(id, since).await,
            Self::Catalog { node, id } => {
                let Indexed { value, index, hash } =
                    client.follow_node_service(node, id, since).await?;
                let absent = "the catalog has no such service, or the token cannot read it";
                Ok(Indexed { value: value.ok_or(Error::Invalid(absent.into()))?, index, hash })
            }
            Self::Given(service) => Ok(polled(Service::clone(service))),
        }
    }
}

impl Question for Roots {
    type Answer = CaRoots;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<CaRoots> {
        client.follow_roots(since).await
    }
}

impl Question for Mesh {
    type Answer = MeshDefaults;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<MeshDefaults> {
        client.follow_mesh(since).await
    }
}

impl Question for LeafOf {
    type Answer = Leaf;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<Leaf> {
        client.follow_leaf(self.0.as_str(), since).await
    }
}

impl Question for IntentionsOf {
    type Answer = Intentions;

    /// A stranger's verdict must be of the same moment as the rows: a newer one could come from a
    /// wildcard whose exceptions the rows lack. So they are read again after it.
    async fn ask(&self, client: &Client, since: &Since) -> Answered<Intentions> {
        let (stranger, service) =
            (self.0.service_uri(&ServiceName::new(STRANGER)), self.1.as_str());
        let mut rows = client.follow_intentions(service, since).await?;
        let mut allows_others = false;
        for _ in 0..MAX_READINGS {
            allows_others = client.authorize_connection(&stranger, service).await?;
            let again = client.follow_intentions(service, &Since::default()).await?;
            if std::mem::replace(&mut rows, again).value == rows.value {
                break;
            }
        }
        Ok(rows.map(|rows| Intentions::new(rows, allows_others)))
    }
}

impl Question for DestinationsOf {
    type Answer = Vec<Destination>;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<Self::Answer> {
        client.follow_destinations(self.0.as_str(), since).await
    }
}

impl Question for InstancesOf {
    type Answer = Members;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<Members> {
        let answer = match &self.0 {
            Target::Service(name) => (client.follow_mesh_instances(name.as_str(), since).await?)
                .map(|instances| Members::new(name.as_str(), &instances, Endpoint::of)),
            Target::Query(name) => polled(match client.query_mesh_instances(name).await {
                Ok(found) => Members::new(&found.service, &found.nodes, Endpoint::chosen_by_query),
                Err(Error::Status { status: StatusCode::NOT_FOUND, .. }) => {
                    Members::new(name, &[], Endpoint::of)
                }
                Err(error) => return Err(error),
            }),
        };
        self.1.set(answer.value.endpoints.len() as f64);
        Ok(answer)
    }
}

impl Question for ChainOf {
    type Answer = ChainEffect;

    async fn ask(&self, client: &Client, since: &Since) -> Answered<ChainEffect> {
        let Target::Service(upstream) = &self.0 else { return Ok(polled(ChainEffect::None)) };
        let answer = client.follow_chain(upstream.as_str(), since).await?;
        match answer.value {
            effect if std::mem::replace(&mut *self.1.lock(), effect) == effect => {}
            ChainEffect::None => {}
            ChainEffect::Tunes => tracing::warn!(
                %upstream,
                "The built-in sidecar ignores a service-resolver's failover, balancing and timeouts; `connect envoy` honours them"
            ),
            ChainEffect::Steers => {
                tracing::warn!(%upstream, "Connections to an upstream will fail: {STEERED}")
            }
        }
        Ok(answer)
    }
}

impl Members {
    fn new(
        service: &str,
        instances: &[Instance],
        endpoint: fn(&Instance) -> Option<Endpoint>,
    ) -> Self {
        let endpoints = instances.iter().filter_map(endpoint).collect();
        Self { service: ServiceName::new(service), endpoints }
    }
}

impl Display for Registration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent { id } => write!(f, "the registration of {id}"),
            Self::Catalog { node, id } => write!(f, "the registration of {id} on {node}"),
            Self::Given(_) => f.write_str("the flags"),
        }
    }
}

impl Display for Roots {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("the CA's roots")
    }
}

impl Display for Mesh {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("the mesh entry")
    }
}

impl Display for LeafOf {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the certificate of {}", self.0)
    }
}

impl Display for IntentionsOf {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the intentions of {}", self.1)
    }
}

impl Display for DestinationsOf {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the services that {} may call", self.0)
    }
}

impl Display for ChainOf {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the discovery chain of {}", self.0)
    }
}

impl Display for InstancesOf {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the instances of {}", self.0)
    }
}
