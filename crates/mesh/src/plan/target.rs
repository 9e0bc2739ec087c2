//! What an upstream names, and the instances that this comes to.

use tribune_model::{Instance, ServiceKind, ServiceName, Status, Upstream};

use crate::Realm;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Service(ServiceName),
    /// A prepared query's name or ID. Its result says which service to expect.
    Query(String),
}

impl Target {
    pub fn of(upstream: &Upstream) -> Self {
        match upstream.is_query() {
            true => Self::Query(upstream.destination_name.clone()),
            false => Self::Service(ServiceName::new(&upstream.destination_name)),
        }
    }

    pub fn server_name(&self, realm: &Realm) -> String {
        match self {
            Self::Service(name) => realm.server_name(name),
            Self::Query(name) => realm.query_server_name(name),
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Service(name) => name.fmt(f),
            Self::Query(name) => write!(f, "prepared_query:{name}"),
        }
    }
}

/// An instance that may be sent connections.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    /// An IP address or a name.
    pub host: String,
    pub port: u16,
    pub weight: u16,
}

impl Endpoint {
    /// As [`Self::of_any`], and `None` for one that takes no part of the mesh's traffic.
    pub fn of(instance: &Instance) -> Option<Self> {
        let service = &instance.service;
        let is_member =
            service.mesh_name().is_some() || service.kind == ServiceKind::TerminatingGateway;
        Self::of_any(instance).filter(|_| is_member)
    }

    /// `None` for one that has no port, is critical, or has no weight in its status.
    pub fn of_any(instance: &Instance) -> Option<Self> {
        let service = Some(&instance.service).filter(|service| service.port != 0)?;
        let weight = match instance.status() {
            Status::Passing => service.weights.passing,
            Status::Warning => service.weights.warning,
            Status::Critical => 0,
        };
        (weight > 0).then(|| Self { host: instance.address().into(), port: service.port, weight })
    }

    /// Of a prepared query's result, where any critical check is one that the query ignores.
    pub fn chosen_by_query(instance: &Instance) -> Option<Self> {
        let mut instance = instance.clone();
        instance.checks.retain(|check| check.status != Status::Critical);
        Self::of(&instance)
    }
}
