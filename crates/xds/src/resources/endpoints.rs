//! An upstream's instances. They are encoded once, for all the proxies that are given one answer.

use std::net::IpAddr;
use std::sync::Arc;

use envoy_types::pb::envoy::config::core::v3::{Address, HealthStatus};
use envoy_types::pb::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use envoy_types::pb::envoy::config::endpoint::v3::{
    self as endpoint, ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints,
};
use envoy_types::util::pack_any;
use tribune_mesh::{Endpoint, Origin, Pool, Target};
use tribune_model::{Answer, Instance, ServiceKind, ServiceName, Status, Subset, compile_filter};
use tribune_seam::Shared;

use super::parts::{host_and_port, number};
use super::{Resource, Upstream};

pub struct Members {
    cluster: String,
    subset: Subset,
    pub(super) shape: Shape,
    /// `None` if the cluster lists its own.
    pub(super) assignment: Option<Arc<Resource>>,
}

/// What of the members goes into their cluster.
#[derive(PartialEq)]
pub struct Shape {
    /// Whose certificate to expect in the mesh. With `None`, nobody's will do.
    pub service: Option<ServiceName>,
    /// Set if any host is a name, since Envoy resolves those only within a cluster.
    pub listed: Option<ClusterLoadAssignment>,
}

impl Members {
    pub fn of(answer: &Shared, upstream: &Upstream) -> Arc<Self> {
        let Upstream { name, pool, .. } = upstream;
        let fits = |known: &Self| known.cluster == *name && known.subset == pool.subset;
        answer.rendered(fits, |answer| {
            let service = match (&pool.origin, answer) {
                (Origin::Mesh(Target::Service(name)), _) => Some(name.clone()),
                (_, Answer::QueryResult(Some(result))) => Some(ServiceName::new(&result.service)),
                _ => None,
            };
            Self::new(upstream, service, endpoints(answer, pool))
        })
    }

    pub fn fixed(upstream: &Upstream, endpoints: &[Endpoint]) -> Arc<Self> {
        Arc::new(Self::new(upstream, None, endpoints.to_vec()))
    }

    fn new(
        upstream: &Upstream,
        service: Option<ServiceName>,
        mut endpoints: Vec<Endpoint>,
    ) -> Self {
        for endpoint in &mut endpoints {
            endpoint.host = endpoint.host.trim_matches(['[', ']']).into();
        }
        endpoints.retain(|endpoint| !endpoint.host.is_empty());
        // So that the same instances give the same version.
        endpoints.sort();
        let weighted = endpoints.iter().map(|it| (host_and_port(&it.host, it.port), it.weight));
        let all = assignment(&upstream.name, weighted);
        let (listed, assignment) =
            match endpoints.iter().any(|it| it.host.parse::<IpAddr>().is_err()) {
                true => (Some(all), None),
                false => (None, Some(Arc::new(Resource::new(pack_any(all))))),
            };
        let (cluster, subset) = (upstream.name.clone(), upstream.pool.subset.clone());
        Self { cluster, subset, shape: Shape { service, listed }, assignment }
    }
}

fn endpoints(answer: &Answer, pool: &Pool) -> Vec<Endpoint> {
    match (answer, compile_filter::<Instance>(&pool.subset.filter)) {
        (Answer::Instances(instances), Ok(filter)) => {
            // A terminating gateway applies the filter itself, to the instances behind it.
            let is_in_subset = |it: &&Instance| {
                (it.service.kind == ServiceKind::TerminatingGateway || filter.matches(it))
                    && (!pool.subset.only_passing || it.status() == Status::Passing)
            };
            let endpoint = if pool.link.is_some() { Endpoint::of_any } else { Endpoint::of };
            instances.iter().filter(is_in_subset).filter_map(endpoint).collect()
        }
        (Answer::QueryResult(Some(result)), _) => {
            result.tiers.iter().flatten().filter_map(Endpoint::chosen_by_query).collect()
        }
        _ => Vec::new(),
    }
}

pub fn assignment(
    cluster: &str,
    weighted: impl IntoIterator<Item = (Address, u16)>,
) -> ClusterLoadAssignment {
    let lb_endpoints = weighted.into_iter().map(|(address, weight)| LbEndpoint {
        health_status: HealthStatus::Healthy.into(),
        load_balancing_weight: Some(number(weight.into())),
        host_identifier: Some(HostIdentifier::Endpoint(endpoint::Endpoint {
            address: Some(address),
            ..Default::default()
        })),
        ..Default::default()
    });
    let locality =
        LocalityLbEndpoints { lb_endpoints: lb_endpoints.collect(), ..Default::default() };
    ClusterLoadAssignment {
        cluster_name: cluster.into(),
        endpoints: vec![locality],
        ..Default::default()
    }
}
