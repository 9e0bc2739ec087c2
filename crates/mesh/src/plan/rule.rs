//! Where a proxy sends a request, and how.

use std::time::Duration;

use tribune_model::{
    HashField, HashPolicy, LinkedService, LoadBalancer, PassiveHealthCheck, Protocol, RequestMatch,
    Retries, ServiceName, Subset, UpstreamLimits,
};
use tribune_routing::{CONNECT_TIMEOUT, Chain, Changes, Resolution, Step, WHOLE_WEIGHT};

use crate::{Endpoint, Realm, Target};

/// Of several, the first that matches decides. A TCP listener has one, with one share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub condition: RequestMatch,
    /// Whether its path prefix must end where a segment does.
    pub whole_segments: bool,
    /// Takes the place of the path or prefix that matched.
    pub rewrite: Option<String>,
    pub request_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub retries: Retries,
    pub changes: Changes,
    /// With none, the request fails.
    pub shares: Vec<Share>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    pub weight: u32,
    pub changes: Changes,
    /// Each takes over when all before it have no healthy instance.
    pub pools: Vec<Pool>,
}

/// Instances that are dialed alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pool {
    /// By which the mesh asks for it in a TLS handshake.
    pub name: String,
    pub origin: Origin,
    pub subset: Subset,
    /// Set if its instances are outside the mesh, and have none of its certificates.
    pub link: Option<Box<LinkedService>>,
    pub dialing: Dialing,
    pub balancer: LoadBalancer,
}

/// Where a pool's instances come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Mesh(Target),
    /// A service's own, not its proxies.
    Catalog(ServiceName),
    Fixed(Vec<Endpoint>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dialing {
    pub protocol: Protocol,
    /// `None` leaves it to the resolver, and then to the default.
    pub connect_timeout: Option<Duration>,
    pub limits: UpstreamLimits,
    pub ejection: PassiveHealthCheck,
}

impl Rule {
    /// For every request.
    pub fn to(pool: Pool) -> Self {
        let only = Share { weight: WHOLE_WEIGHT, changes: Changes::default(), pools: vec![pool] };
        Self { shares: vec![only], ..Self::default() }
    }

    /// The last is for every request.
    pub(super) fn of_chain(chain: &Chain, realm: &Realm, dialing: &Dialing) -> Vec<Self> {
        let taking = |step: &Step| {
            let shares = step.shares();
            let share = |it: &tribune_routing::Share| Share {
                weight: it.weight,
                changes: it.changes.clone(),
                pools: pools(chain, &it.to, realm, dialing),
            };
            Self {
                // One limit covers the request, whichever share it falls to.
                request_timeout: shares.iter().filter_map(|it| it.to.request_timeout).max(),
                shares: shares.iter().map(share).collect(),
                ..Self::default()
            }
        };
        let routed = chain.routes.iter().flatten().map(|(route, step)| {
            let (to, rest) = (&route.destination, taking(step));
            Self {
                condition: route.condition.http.clone(),
                rewrite: Some(to.prefix_rewrite.clone()).filter(|it| !it.is_empty()),
                request_timeout: to.request_timeout.non_zero().or(rest.request_timeout),
                idle_timeout: to.idle_timeout.non_zero(),
                retries: to.retries(),
                changes: Changes::of([&to.request_headers], [&to.response_headers]),
                ..rest
            }
        });
        routed.chain([taking(&chain.rest)]).collect()
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.shares.iter().flat_map(|share| &share.pools)
    }

    /// Those of the first pool that chooses by a hash.
    pub fn hash_policies(&self) -> &[HashPolicy] {
        self.pools()
            .find(|pool| pool.balancer.hashes())
            .map_or(&[], |it| &it.balancer.hash_policies)
    }
}

impl Dialing {
    /// How long one attempt to connect may take.
    pub fn patience(&self) -> Duration {
        self.connect_timeout.unwrap_or(CONNECT_TIMEOUT)
    }
}

impl Pool {
    pub fn in_mesh(name: String, target: Target, dialing: &Dialing) -> Self {
        Self {
            name,
            origin: Origin::Mesh(target),
            subset: Subset::default(),
            link: None,
            dialing: *dialing,
            balancer: LoadBalancer::default(),
        }
    }
}

fn pools(chain: &Chain, resolution: &Resolution, realm: &Realm, dialing: &Dialing) -> Vec<Pool> {
    let pool = |target: &tribune_routing::ChainTarget| Pool {
        name: realm.name_of(&target.place),
        origin: match chain.reaches(&target.place) {
            true => Origin::Mesh(Target::Service(target.place.service.clone())),
            false => Origin::Fixed(Vec::new()),
        },
        subset: target.subset.clone(),
        link: None,
        dialing: Dialing { connect_timeout: Some(target.connect_timeout), ..*dialing },
        balancer: resolution.balancer.clone(),
    };
    resolution.targets().map(pool).collect()
}

/// What a chain says that no proxy will do.
pub(crate) fn caveats(chain: &Chain) -> Vec<String> {
    let (service, mut found) = (&chain.service, Vec::new());
    let shares = Vec::from_iter(chain.steps().map(Step::shares));
    for share in shares.iter().flat_map(|it| it.iter()) {
        let remote = share.to.targets().map(|it| &it.place).filter(|it| !chain.reaches(it));
        found.extend(remote.map(|place| {
            format!("the chain of {service} leads to {place}, which has no instance: tribune reaches no other datacenter or peer")
        }));
        let hashes_requests =
            share.to.balancer.hash_policies.iter().any(|it| it.field != HashField::Unset);
        if !chain.protocol.is_http() && (hashes_requests || share.to.request_timeout.is_some()) {
            found.push(format!(
                "RequestTimeout and hashes of a Field have no effect on {service}, whose protocol is tcp"
            ));
        }
    }
    found
}
