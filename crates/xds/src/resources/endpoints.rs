//! An upstream's instances. They are encoded once, for all the proxies that are given one answer.

use std::net::IpAddr;
use std::sync::Arc;

use envoy_types::pb::envoy::config::core::v3::{Address, HealthStatus};
use envoy_types::pb::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use envoy_types::pb::envoy::config::endpoint::v3::{
    self as endpoint, ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints,
};
use envoy_types::util::pack_any;
use tribune_mesh::{Endpoint, Realm, Target};
use tribune_model::{Answer, ServiceName};
use tribune_seam::Shared;

use super::Resource;
use super::parts::{host_and_port, number};

pub struct Members {
    pub cluster: String,
    pub shape: Shape,
    /// `None` if the cluster lists its own.
    pub assignment: Option<Arc<Resource>>,
}

/// What of the members goes into their cluster.
#[derive(PartialEq)]
pub struct Shape {
    /// Whose certificate to expect. `None` for a prepared query that does not exist.
    pub service: Option<ServiceName>,
    /// Set if any host is a name, since Envoy resolves those only within a cluster.
    pub to_resolve: Option<ClusterLoadAssignment>,
}

impl Members {
    pub fn of(answer: &Shared, target: &Target, realm: &Realm) -> Arc<Self> {
        let cluster = target.server_name(realm);
        answer.rendered(
            |known: &Self| known.cluster == cluster,
            |answer| Self::new(cluster.clone(), target, answer),
        )
    }

    fn new(cluster: String, target: &Target, answer: &Answer) -> Self {
        let service = match (target, answer) {
            (Target::Service(name), _) => Some(name.clone()),
            (_, Answer::QueryResult(Some(result))) => Some(ServiceName::new(&result.service)),
            _ => None,
        };
        let endpoints = endpoints(answer);
        let weighted = endpoints.iter().map(|it| (host_and_port(&it.host, it.port), it.weight));
        let listed = assignment(&cluster, weighted);
        let (to_resolve, assignment) =
            match endpoints.iter().any(|it| it.host.parse::<IpAddr>().is_err()) {
                true => (Some(listed), None),
                false => (None, Some(Resource::new(pack_any(listed)))),
            };
        Self { cluster, shape: Shape { service, to_resolve }, assignment }
    }
}

/// Sorted, so that the same instances give the same version.
fn endpoints(answer: &Answer) -> Vec<Endpoint> {
    let mut endpoints: Vec<_> = match answer {
        Answer::Instances(instances) => instances.iter().filter_map(Endpoint::of).collect(),
        Answer::QueryResult(Some(result)) => {
            result.tiers.iter().flatten().filter_map(Endpoint::chosen_by_query).collect()
        }
        _ => Vec::new(),
    };
    for endpoint in &mut endpoints {
        endpoint.host = endpoint.host.trim_matches(['[', ']']).into();
    }
    endpoints.retain(|endpoint| !endpoint.host.is_empty());
    endpoints.sort();
    endpoints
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
