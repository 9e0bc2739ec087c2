//! A service as it is registered with an agent.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::encoding::is_default;
use crate::{
    CheckDefinition, CheckSpec, DefaultTenant, Invalid, Locality, Meta, Proxy, ReservedKeys,
    SERVER_SERVICE, Secret, Service, ServiceAddress, ServiceConnect, ServiceKind, ServicePort,
    ServiceSpec, Weights, validate_meta,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceDefinition {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub tags: Vec<String>,
    pub address: String,
    #[serde(alias = "tagged_addresses")]
    pub tagged_addresses: BTreeMap<String, ServiceAddress>,
    pub meta: Meta,
    pub port: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub ports: Vec<ServicePort>,
    #[serde(alias = "socket_path", skip_serializing_if = "is_default")]
    pub socket_path: String,
    pub weights: Option<Weights>,
    #[serde(alias = "enable_tag_override")]
    pub enable_tag_override: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub locality: Option<Box<Locality>>,
    pub check: Option<CheckDefinition>,
    pub checks: Vec<CheckDefinition>,
    #[serde(skip_serializing_if = "is_default")]
    pub token: Secret,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: ServiceKind,
    #[serde(skip_serializing_if = "is_default")]
    pub proxy: Proxy,
    #[serde(skip_serializing_if = "is_default")]
    pub connect: ConnectDefinition,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ConnectDefinition {
    pub native: bool,
    /// An empty one asks for a sidecar with every default.
    #[serde(alias = "sidecar_service", skip_serializing_if = "is_default")]
    pub sidecar_service: Option<Box<ServiceDefinition>>,
}

impl ServiceDefinition {
    /// Its sidecar's too.
    pub fn all_checks(&self) -> impl Iterator<Item = &CheckDefinition> {
        self.own_checks().chain(self.connect.sidecar_service.iter().flat_map(|it| it.own_checks()))
    }

    pub(super) fn own_checks(&self) -> impl Iterator<Item = &CheckDefinition> {
        self.check.iter().chain(&self.checks)
    }

    pub fn resolve(&self) -> Result<ServiceSpec, Invalid> {
        let spec = self.resolve_alone()?;
        if self.kind == ServiceKind::ConnectProxy && spec.service.port == 0 {
            return Err(Invalid::new("port", "Port must be set for a Connect proxy"));
        }
        let sidecar = self.sidecar_of(&spec.service)?.map(|it| it.resolve_alone().map(Box::new));
        Ok(ServiceSpec { sidecar: sidecar.transpose()?, ..spec })
    }

    fn resolve_alone(&self) -> Result<ServiceSpec, Invalid> {
        let service = self.service()?;
        let checks = self.checks_of(&service)?;
        Ok(ServiceSpec { service, checks, token: self.token.clone().non_empty(), sidecar: None })
    }

    fn service(&self) -> Result<Service, Invalid> {
        validate_meta(&self.meta, ReservedKeys::Refuse)?;
        let mut service = Service {
            id: self.id.clone(),
            name: self.name.clone(),
            tags: self.tags.clone(),
            address: self.address.clone(),
            tagged_addresses: self.tagged_addresses.clone(),
            meta: Some(self.meta.clone()),
            port: self.port,
            ports: self.ports.clone(),
            socket_path: self.socket_path.clone(),
            weights: self.weights.unwrap_or_default(),
            enable_tag_override: self.enable_tag_override,
            locality: self.locality.clone(),
            kind: self.kind,
            proxy: (!is_default(&self.proxy)).then(|| Box::new(self.proxy.clone())),
            connect: ServiceConnect { native: self.connect.native, ..ServiceConnect::default() },
            ..Service::default()
        };
        service.normalize()?;
        if service.id == SERVER_SERVICE {
            let message = "the service ID \"consul\" is kept for servers: give this one another ID";
            return Err(Invalid::new("id", message));
        }
        if !service.socket_path.is_empty() && (service.port != 0 || !service.address.is_empty()) {
            let message = "a service cannot have both a socket path and an address or port";
            return Err(Invalid::new("socket_path", message));
        }
        tag_own_address(&mut service);
        Ok(service)
    }

    fn checks_of(&self, service: &Service) -> Result<Vec<CheckSpec>, Invalid> {
        let given: Vec<_> = self.own_checks().filter(|c| !c.is_blank()).collect();
        let mut ids = BTreeSet::new();
        let resolve = |(check, number): (&&CheckDefinition, usize)| {
            let default_id = match given.len() {
                1 => format!("service:{}", service.id),
                _ => format!("service:{}:{number}", service.id),
            };
            let spec = check.resolve_within(service, default_id)?;
            if !ids.insert(spec.id.clone()) {
                let message = format!("two checks have the ID {:?}: give each its own", spec.id);
                return Err(Invalid::new("checks", message));
            }
            Ok(spec)
        };
        given.iter().zip(1..).map(resolve).collect()
    }
}

fn tag_own_address(service: &mut Service) {
    let tags = match service.address.parse() {
        Ok(IpAddr::V4(_)) => ["lan_ipv4", "wan_ipv4"],
        Ok(IpAddr::V6(_)) => ["lan_ipv6", "wan_ipv6"],
        Err(_) => return,
    };
    for tag in tags {
        let own = ServiceAddress { address: service.address.clone(), port: service.port };
        service.tagged_addresses.entry(tag.into()).or_insert(own);
    }
}
