//! An instance of a service, and the views of it that queries return.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::encoding::{default_if_none, is_default};
use crate::mesh::unbuilt;
use crate::{
    Check, DefaultTenant, Ignored, Index, Invalid, Locality, Meta, NoSidecar, Node, NotRemote,
    Proxy, ReservedKeys, ServiceKind, ServiceName, Status, validate_meta,
};

/// The service under which servers list themselves.
pub const SERVER_SERVICE: &str = "consul";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Service {
    #[serde(skip_serializing_if = "is_default")]
    pub kind: ServiceKind,
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "Service")]
    pub name: String,
    pub tags: Vec<String>,
    pub address: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tagged_addresses: BTreeMap<String, ServiceAddress>,
    pub meta: Option<Meta>,
    /// With `ports`, the default one of them.
    pub port: u16,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<ServicePort>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub socket_path: String,
    pub weights: Weights,
    pub enable_tag_override: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locality: Option<Box<Locality>>,
    /// A `connect-proxy` has one, and a gateway may.
    #[serde(with = "default_if_none")]
    pub proxy: Option<Box<Proxy>>,
    pub connect: ServiceConnect,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub peer_name: NotRemote,
    #[serde(skip_serializing)]
    pub datacenter: Ignored,
    #[serde(skip_serializing)]
    pub content_hash: Ignored,
    pub create_index: Index,
    pub modify_index: Index,
}

impl Service {
    pub fn key(&self) -> ServiceName {
        ServiceName::new(&self.name)
    }

    /// The service that the mesh reaches at this instance, if any.
    pub fn mesh_name(&self) -> Option<&str> {
        match self.sidecar() {
            Some(proxy) => Some(&proxy.destination_service_name),
            None => self.connect.native.then_some(&self.name),
        }
    }

    /// Its settings, if it is a sidecar.
    pub fn sidecar(&self) -> Option<&Proxy> {
        self.proxy.as_deref().filter(|_| !self.kind.is_gateway())
    }

    /// Its settings, if it is a sidecar or a gateway.
    pub fn as_proxy(&self) -> Option<Cow<'_, Proxy>> {
        let own = self.proxy.as_deref().map(Cow::Borrowed);
        own.or_else(|| self.kind.is_gateway().then(Cow::default))
    }

    /// The service whose certificate it has, as a sidecar or a gateway.
    pub fn identity(&self) -> &str {
        self.sidecar().map_or(&self.name, |proxy| &proxy.destination_service_name)
    }

    /// The proxy of a pod that no Service selects: nothing can dial it.
    pub fn is_outbound_only(&self) -> bool {
        self.sidecar().is_some() && self.port == 0 && self.socket_path.is_empty()
    }

    pub fn has_tag(&self, wanted: &str) -> bool {
        self.tags.iter().any(|tag| {
            tag.chars().flat_map(char::to_lowercase).eq(wanted.chars().flat_map(char::to_lowercase))
        })
    }

    /// Fills in the ID, the weights and the default port, and checks what remains.
    pub fn normalize(&mut self) -> Result<(), Invalid> {
        if self.name.is_empty() {
            return Err(Invalid::new("name", "Missing service name: give the service a name"));
        }
        if self.id.is_empty() {
            self.id.clone_from(&self.name);
        }
        if matches!(self.address.as_str(), "0.0.0.0" | "::" | "[::]") {
            return Err(Invalid::new(
                "address",
                format!(
                    "Invalid service address {:?}: nobody can connect to it; give one of the \
                     machine's addresses, or none to use the node's",
                    self.address
                ),
            ));
        }
        if self.weights == (Weights { passing: 0, warning: 0 }) {
            self.weights = Weights::default();
        }
        if self.weights.passing == 0 {
            return Err(Invalid::new("weights", "Invalid Weights: Passing must be at least 1"));
        }
        self.adopt_default_port()?;
        self.validate_kind()?;
        self.meta.iter().try_for_each(|meta| validate_meta(meta, ReservedKeys::Allow))
    }

    fn validate_kind(&self) -> Result<(), Invalid> {
        let refuse = |message: &str| Err(Invalid::new("kind", message));
        match (self.kind, &self.proxy) {
            (ServiceKind::Typical, None) => Ok(()),
            (ServiceKind::Typical, Some(_)) => {
                refuse("Proxy has no effect on a plain service: set Kind to \"connect-proxy\"")
            }
            (ServiceKind::MeshGateway, _) => {
                refuse(&unbuilt("federation or peering", "a mesh-gateway cannot be registered"))
            }
            _ if self.connect.native => {
                refuse("A Proxy cannot also be Connect Native, only typical services")
            }
            (ServiceKind::ConnectProxy, Some(proxy)) => proxy.validate(),
            (ServiceKind::ConnectProxy, None) => Proxy::default().validate(),
            (ServiceKind::TerminatingGateway, _) if self.port == 0 => {
                refuse("Port must be set for a terminating gateway: sidecars connect to it")
            }
            (_, proxy) => proxy.iter().try_for_each(|proxy| proxy.validate_gateway()),
        }
    }

    fn adopt_default_port(&mut self) -> Result<(), Invalid> {
        if self.ports.is_empty() {
            return Ok(());
        }
        let refuse = |message: String| Err(Invalid::new("ports", message));
        let mut names = BTreeSet::new();
        for ServicePort { name, port, .. } in &self.ports {
            if name.trim().is_empty() {
                return refuse(format!("Ports.Name cannot be empty: name port {port}"));
            } else if *port == 0 {
                return refuse(format!("Ports.Port must be non-zero: give {name:?} a number"));
            } else if !names.insert(name.to_lowercase()) {
                return refuse(format!("Ports.Name {name:?} has to be unique"));
            }
        }
        let mut defaults = self.ports.iter().filter(|port| port.default);
        match (defaults.next(), defaults.next()) {
            (None, _) => refuse("one of the Ports must be marked as Default".into()),
            (_, Some(_)) => refuse("only one port can be marked as default".into()),
            // Equal is fine: clients send back what they read, and `Port` is reported too.
            (Some(default), None) if self.port != 0 && self.port != default.port => {
                refuse(format!(
                    "cannot specify both Port ({}) and Ports (default {}): leave Port out",
                    self.port, default.port
                ))
            }
            (Some(default), None) => {
                self.port = default.port;
                Ok(())
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceAddress {
    pub address: String,
    pub port: u16,
}

/// What an instance says of its part in the mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceConnect {
    /// It speaks the mesh's TLS itself, with no proxy.
    #[serde(skip_serializing_if = "is_default")]
    pub native: bool,
    #[serde(skip_serializing)]
    pub sidecar_service: NoSidecar,
}

/// One named port of a service that has several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServicePort {
    pub name: String,
    pub port: u16,
    pub default: bool,
}

/// An instance's weight in SRV records, by its health.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Weights {
    #[serde(default)]
    pub passing: u16,
    #[serde(default)]
    pub warning: u16,
}

impl Default for Weights {
    fn default() -> Self {
        Self { passing: 1, warning: 1 }
    }
}

/// A service instance and the node that it runs on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Placement {
    pub node: Arc<Node>,
    pub service: Arc<Service>,
}

/// A service instance with its node, the node's checks and then its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instance {
    pub node: Arc<Node>,
    pub service: Arc<Service>,
    pub checks: Vec<Arc<Check>>,
}

impl Instance {
    pub fn status(&self) -> Status {
        Status::worst(self.checks.iter().map(|check| check.status))
    }

    /// Where to connect: the service's own address, or else its node's.
    pub fn address(&self) -> &str {
        if self.service.address.is_empty() { &self.node.address } else { &self.service.address }
    }
}

/// A node and its services, in order of ID.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NodeServices {
    pub node: Arc<Node>,
    pub services: Vec<Arc<Service>>,
}
