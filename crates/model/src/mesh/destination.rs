//! The addresses by which a transparent proxy tells which service its application is calling.

use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

use crate::{OutsideAddresses, Service, Upstream};

/// The tagged address that the servers give to every member of the mesh.
pub const VIRTUAL_ADDRESS: &str = "consul-virtual";
/// The tagged address at which a platform reaches a service: a Kubernetes Service's cluster IP.
pub const CLUSTER_ADDRESS: &str = "virtual";
/// The first address of 240.0.0.0/4, which no network routes. Services have those after it.
pub const VIRTUAL_NETWORK: Ipv4Addr = Ipv4Addr::new(240, 0, 0, 0);
pub const VIRTUAL_PREFIX_LENGTH: u8 = 4;

pub fn is_virtual(ip: IpAddr) -> bool {
    matches!(ip, IpAddr::V4(ip) if ip >= VIRTUAL_NETWORK)
}

/// A service that intentions let another call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Destination {
    /// With its central defaults, and nowhere to listen.
    pub upstream: Upstream,
    /// Each stands for the whole service.
    pub addresses: Vec<IpAddr>,
    /// Those of its instances that are dialed directly.
    pub instances: Vec<IpAddr>,
    /// What is dialed there goes through its terminating gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside: Option<OutsideAddresses>,
}

impl Service {
    /// `None` for a virtual one, or a service could claim another's.
    pub fn cluster_ip(&self) -> Option<IpAddr> {
        let ip = self.tagged_addresses.get(CLUSTER_ADDRESS)?.address.parse().ok()?;
        (!is_virtual(ip)).then_some(ip)
    }

    /// Without what the servers add.
    pub fn as_registered(&self) -> Self {
        let mut service = Self { create_index: 0, modify_index: 0, ..self.clone() };
        service.tagged_addresses.remove(VIRTUAL_ADDRESS);
        service
    }
}
