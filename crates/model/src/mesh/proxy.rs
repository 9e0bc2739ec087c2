//! A sidecar proxy, as it is registered. Nothing is defaulted here: Nomad registers again whenever
//! what it reads back differs from what it sent.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unbuilt;
use crate::encoding::{is_default, word_enum};
use crate::{
    AccessLogs, DefaultTenant, EntryKind, GatewayOptions, Invalid, LocalAddress, NoExtensions,
    NoNamedPorts, NotRemote, Opaque, ProxyOptions, UpstreamOptions, WILDCARD, local_ip,
};

/// Each takes two watches, and a listener in the proxy.
pub const MAX_UPSTREAMS: usize = 1024;

word_enum!(#[derive(Default)] ServiceKind, "service kind" {
    #[default]
    Typical = "" | "typical",
    ConnectProxy = "connect-proxy",
    MeshGateway = "mesh-gateway",
    IngressGateway = "ingress-gateway",
    TerminatingGateway = "terminating-gateway",
    ApiGateway = "api-gateway",
});

impl ServiceKind {
    /// For a gateway, the kind of entry that says what it does.
    pub fn gateway_entry(self) -> Option<EntryKind> {
        match self {
            Self::IngressGateway => Some(EntryKind::IngressGateway),
            Self::TerminatingGateway => Some(EntryKind::TerminatingGateway),
            Self::ApiGateway => Some(EntryKind::ApiGateway),
            Self::Typical | Self::ConnectProxy | Self::MeshGateway => None,
        }
    }

    pub fn is_gateway(self) -> bool {
        self.gateway_entry().is_some()
    }
}

word_enum!(#[derive(Default)] ProxyMode, "proxy mode" {
    #[default]
    Unset = "",
    Direct = "direct",
    Transparent = "transparent",
});

word_enum!(#[derive(Default)] GatewayMode, "mesh gateway mode" {
    #[default]
    Unset = "",
    None = "none",
    Local = "local",
    Remote = "remote",
});

word_enum!(#[derive(Default)] DestinationType, "upstream type" {
    #[default]
    Unset = "",
    Service = "service",
    PreparedQuery = "prepared_query",
});

word_enum!(#[derive(Default)] Protocol, "protocol" {
    #[default]
    Unset = "",
    Tcp = "tcp",
    Http = "http",
    Http2 = "http2",
    Grpc = "grpc",
});

impl Protocol {
    pub fn is_http(self) -> bool {
        self == Self::Http || self.is_http2()
    }

    pub fn is_http2(self) -> bool {
        matches!(self, Self::Http2 | Self::Grpc)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Proxy {
    #[serde(alias = "destination_service_name", skip_serializing_if = "is_default")]
    pub destination_service_name: String,
    #[serde(rename = "DestinationServiceID", alias = "destination_service_id")]
    #[serde(skip_serializing_if = "is_default")]
    pub destination_service_id: String,
    #[serde(alias = "local_service_address", skip_serializing_if = "is_default")]
    pub local_service_address: String,
    #[serde(alias = "local_service_port", skip_serializing_if = "is_default")]
    pub local_service_port: u16,
    #[serde(alias = "local_service_socket_path", skip_serializing_if = "is_default")]
    pub local_service_socket_path: String,
    pub mode: ProxyMode,
    #[serde(alias = "transparent_proxy", skip_serializing_if = "is_default")]
    pub transparent_proxy: TransparentProxy,
    /// [`ProxyOptions`] reads it.
    #[serde(skip_serializing_if = "is_default")]
    pub config: Opaque,
    #[serde(skip_serializing_if = "is_default")]
    pub upstreams: Vec<Upstream>,
    #[serde(alias = "mesh_gateway")]
    pub mesh_gateway: MeshGateway,
    pub expose: Expose,
    #[serde(alias = "local_service_ports", skip_serializing)]
    pub local_service_ports: NoNamedPorts,
    #[serde(alias = "access_logs", skip_serializing_if = "is_default")]
    pub access_logs: AccessLogs,
    #[serde(alias = "envoy_extensions", skip_serializing)]
    pub envoy_extensions: NoExtensions,
}

/// A service that the application reaches through a local port or socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Upstream {
    #[serde(alias = "destination_type")]
    pub destination_type: DestinationType,
    #[serde(alias = "destination_name")]
    pub destination_name: String,
    pub datacenter: String,
    #[serde(alias = "local_bind_address", skip_serializing_if = "is_default")]
    pub local_bind_address: String,
    #[serde(alias = "local_bind_port", skip_serializing_if = "is_default")]
    pub local_bind_port: u16,
    #[serde(alias = "local_bind_socket_path", skip_serializing_if = "is_default")]
    pub local_bind_socket_path: String,
    /// In octal.
    #[serde(alias = "local_bind_socket_mode", skip_serializing_if = "is_default")]
    pub local_bind_socket_mode: String,
    /// [`UpstreamOptions`] reads it.
    #[serde(skip_serializing_if = "is_default")]
    pub config: Opaque,
    #[serde(alias = "mesh_gateway")]
    pub mesh_gateway: MeshGateway,
    /// Empty or `default`, as is `destination_partition`.
    #[serde(alias = "destination_namespace", skip_serializing_if = "is_default")]
    pub destination_namespace: String,
    #[serde(alias = "destination_partition", skip_serializing_if = "is_default")]
    pub destination_partition: String,
    #[serde(alias = "destination_peer", skip_serializing)]
    pub destination_peer: NotRemote,
    #[serde(alias = "destination_port", skip_serializing)]
    pub destination_port: NoNamedPorts,
    #[serde(alias = "centrally_configured", skip_serializing_if = "is_default")]
    pub centrally_configured: bool,
}

/// How other datacenters are reached. Within one it changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct MeshGateway {
    #[serde(skip_serializing_if = "is_default")]
    pub mode: GatewayMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct TransparentProxy {
    #[serde(alias = "outbound_listener_port", skip_serializing_if = "is_default")]
    pub outbound_listener_port: u16,
    #[serde(alias = "dialed_directly", skip_serializing_if = "is_default")]
    pub dialed_directly: bool,
}

/// What of the application can be reached without a certificate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct Expose {
    /// The service's HTTP and gRPC checks, to its agent.
    #[serde(skip_serializing_if = "is_default")]
    pub checks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<ExposedPath>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct ExposedPath {
    #[serde(alias = "listener_port")]
    pub listener_port: u16,
    pub path: String,
    #[serde(alias = "local_path_port")]
    pub local_path_port: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(alias = "parsed_from_check")]
    pub parsed_from_check: bool,
}

fn refuse<T>(message: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid::new("proxy", message))
}

impl Proxy {
    pub fn stands_for(&self, service: &crate::Service) -> bool {
        crate::ServiceName::new(&self.destination_service_name)
            == crate::ServiceName::new(&service.name)
    }

    /// Whether the catalog may hold it.
    pub fn validate(&self) -> Result<(), Invalid> {
        match self.destination_service_name.as_str() {
            "" => refuse(
                "Proxy.DestinationServiceName must be non-empty for Connect proxy services: name \
                 the service that it stands in front of",
            ),
            WILDCARD => refuse("Proxy.DestinationServiceName must not be a wildcard"),
            _ => Ok(()),
        }?;
        if !self.local_service_socket_path.is_empty() && self.local_service_port != 0 {
            return refuse("give one of Proxy.LocalServicePort and Proxy.LocalServiceSocketPath");
        }
        if self.upstreams.len() > MAX_UPSTREAMS {
            return refuse(format!("a proxy may have {MAX_UPSTREAMS} upstreams"));
        }
        ProxyOptions::read(&self.config).or_else(refuse)?;
        self.access_logs.validate().or_else(refuse)?;
        let (mut destinations, mut binds) = (BTreeSet::new(), BTreeSet::new());
        for upstream in &self.upstreams {
            let name = &upstream.destination_name;
            upstream.validate().or_else(|fault| refuse(format!("upstream {name:?}: {fault}")))?;
            if !destinations.insert((upstream.is_query(), name.to_lowercase())) {
                return refuse(format!("upstreams cannot contain duplicates of {name:?}"));
            }
            if upstream.bind().ok().flatten().is_some_and(|bind| !binds.insert(bind)) {
                return refuse(format!(
                    "upstreams cannot contain duplicates by local bind address and port or unix \
                     path: give {name:?} its own"
                ));
            }
        }
        self.expose.validate().or_else(refuse)
    }

    /// As [`Self::validate`], for a gateway.
    pub fn validate_gateway(&self) -> Result<(), Invalid> {
        let Self { destination_service_name, destination_service_id, .. } = self;
        let stands_for_one =
            !(destination_service_name.is_empty() && destination_service_id.is_empty());
        if stands_for_one || self.local_service_port != 0 || !self.upstreams.is_empty() {
            return refuse(
                "a gateway has no destination, local service or upstreams: its config entry says \
                 where traffic goes",
            );
        }
        ProxyOptions::read(&self.config).or_else(refuse)?;
        GatewayOptions::read(&self.config).or_else(refuse)?;
        self.access_logs.validate().or_else(refuse)
    }

    /// Whether a proxy can do all that it says, in this datacenter.
    pub fn require_runnable(&self, datacenter: &str) -> Result<(), Invalid> {
        ProxyOptions::require_built(&self.config).or_else(refuse)?;
        crate::local_ip("LocalServiceAddress", &self.local_service_address).or_else(refuse)?;
        for upstream in &self.upstreams {
            let (name, wanted) = (&upstream.destination_name, &upstream.datacenter);
            if !wanted.is_empty() && !wanted.eq_ignore_ascii_case(datacenter) {
                let fix = format!("the upstream {name:?} cannot be reached in {wanted:?}");
                return refuse(unbuilt("federation", &fix));
            }
            let is_dialed = self.mode == ProxyMode::Transparent && !upstream.is_query();
            if upstream.bind() == Ok(None) && !is_dialed {
                return refuse(format!(
                    "upstream {name:?} needs a LocalBindPort or a LocalBindSocketPath, at which \
                     the application reaches it"
                ));
            }
        }
        Ok(())
    }
}

impl Upstream {
    pub fn is_query(&self) -> bool {
        self.destination_type == DestinationType::PreparedQuery
    }

    /// `None` if it names neither a port nor a socket.
    pub fn bind(&self) -> Result<Option<LocalAddress>, String> {
        let (path, mode) = (&self.local_bind_socket_path, &self.local_bind_socket_mode);
        let parse_mode = || {
            (u32::from_str_radix(mode, 8).ok().filter(|mode| *mode <= 0o777)).ok_or_else(|| {
                format!("LocalBindSocketMode {mode:?} is no file mode: write it like \"0660\"")
            })
        };
        match (self.local_bind_port, path.is_empty()) {
            (0, true) => Ok(None),
            (0, false) => {
                let mode = (!mode.is_empty()).then(parse_mode).transpose()?;
                Ok(Some(LocalAddress::Unix { path: path.clone(), mode }))
            }
            (port, true) => {
                let address = local_ip("LocalBindAddress", &self.local_bind_address)?;
                Ok(Some(LocalAddress::Tcp((address, port).into())))
            }
            (_, false) => Err("give only one of LocalBindPort and LocalBindSocketPath".into()),
        }
    }

    fn validate(&self) -> Result<(), String> {
        if matches!(self.destination_name.as_str(), "" | WILDCARD) {
            return Err("DestinationName must name one service or prepared query".into());
        }
        DefaultTenant::require(&self.destination_namespace)?;
        DefaultTenant::require(&self.destination_partition)?;
        UpstreamOptions::read(&self.config)?;
        self.bind().map(drop)
    }
}

impl Expose {
    pub(super) fn validate_central(&self) -> Result<(), String> {
        if self.checks {
            return Err(unbuilt("Expose.Checks in config entries", "set it on each proxy instead"));
        }
        self.validate()
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let mut ports = BTreeSet::new();
        for ExposedPath { listener_port, path, local_path_port, protocol, .. } in &self.paths {
            let fault = if !path.starts_with('/') {
                "its Path must start with a slash"
            } else if *listener_port == 0 || *local_path_port == 0 {
                "it needs a ListenerPort, and the application's LocalPathPort"
            } else if !ports.insert(listener_port) {
                "another path has its ListenerPort: give each its own"
            } else if !matches!(protocol, Protocol::Unset | Protocol::Http | Protocol::Http2) {
                "its Protocol must be http or http2"
            } else {
                continue;
            };
            return Err(format!("cannot expose {path:?}: {fault}"));
        }
        Ok(())
    }
}
