//! A compiled discovery chain: every way that a request to one service can go.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tribune_model::{HeaderChanges, LoadBalancer, Protocol, Route, ServiceName, Subset};

/// The weight of all of a splitter's shares, but for rounding.
pub const WHOLE_WEIGHT: u32 = 1_000_000;
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub struct Chain {
    pub service: ServiceName,
    /// Of its caller.
    pub datacenter: String,
    pub protocol: Protocol,
    /// `None` without a router.
    pub routes: Option<Vec<(Route, Step)>>,
    /// For whatever no route takes.
    pub rest: Step,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// By this service's splitter, with those that it leads to folded in.
    Split(ServiceName, Arc<[Share]>),
    Resolve(Arc<Resolution>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    pub weight: u32,
    pub changes: Changes,
    pub to: Arc<Resolution>,
}

/// To headers, in the order in which they are made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub requests: Vec<HeaderChanges>,
    pub responses: Vec<HeaderChanges>,
}

#[derive(Debug, PartialEq)]
pub struct Resolution {
    pub target: ChainTarget,
    /// Each takes over when all before it have no healthy instance.
    pub failover: Vec<ChainTarget>,
    pub request_timeout: Option<Duration>,
    pub balancer: LoadBalancer,
    /// Whether the service has no resolver.
    pub is_default: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChainTarget {
    pub place: Place,
    pub subset: Subset,
    pub connect_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub service: ServiceName,
    /// Empty is all of its instances.
    pub subset: String,
    pub datacenter: String,
    /// Empty is this cluster.
    pub peer: String,
}

impl Chain {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.routes.iter().flatten().map(|(_, step)| step).chain([&self.rest])
    }

    /// Whether no router, splitter or resolver has a part in it.
    pub fn is_default(&self) -> bool {
        let (None, Step::Resolve(only)) = (&self.routes, &self.rest) else { return false };
        only.is_default
            && only.target.place.service == self.service
            && self.reaches(&only.target.place)
    }

    /// False for another datacenter, or a peer.
    pub fn reaches(&self, place: &Place) -> bool {
        place.peer.is_empty() && place.datacenter == self.datacenter
    }
}

impl Step {
    pub fn shares(&self) -> Arc<[Share]> {
        match self {
            Self::Split(_, shares) => shares.clone(),
            Self::Resolve(to) => {
                [Share { weight: WHOLE_WEIGHT, changes: Changes::default(), to: to.clone() }].into()
            }
        }
    }
}

impl Resolution {
    /// In the order in which they are tried.
    pub fn targets(&self) -> impl Iterator<Item = &ChainTarget> {
        [&self.target].into_iter().chain(&self.failover)
    }
}

impl Changes {
    pub fn of<'a>(
        requests: impl IntoIterator<Item = &'a HeaderChanges>,
        responses: impl IntoIterator<Item = &'a HeaderChanges>,
    ) -> Self {
        Self {
            requests: requests.into_iter().filter(|it| !it.is_empty()).cloned().collect(),
            responses: responses.into_iter().filter(|it| !it.is_empty()).cloned().collect(),
        }
    }

    pub fn then(&self, later: &Self) -> Self {
        Self::of(
            self.requests.iter().chain(&later.requests),
            self.responses.iter().chain(&later.responses),
        )
    }
}

/// Its ID in the API.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, subset, datacenter, peer } = self;
        let dot = if subset.is_empty() { "" } else { "." };
        match peer.is_empty() {
            true => write!(f, "{subset}{dot}{service}.default.default.{datacenter}"),
            false => write!(f, "{subset}{dot}{service}.default.default.external.{peer}"),
        }
    }
}
