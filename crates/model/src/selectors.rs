//! The fields that `?filter` can name, for each kind of row.

use tribune_filter::{Filter, Selectable, selectable, selectable_as_text};

use crate::{
    Action, Check, ConfigEntry, DefaultTenant, DestinationType, Error, Expose, ExposedPath,
    GatewayMode, Instance, Intention, Locality, Member, MeshGateway, Node, Placement, Protocol,
    Proxy, ProxyMode, Result, Service, ServiceAddress, ServiceConnect, ServiceKind, ServicePort,
    SourceType, Status, Upstream, Weights,
};

/// Compiles a `?filter` for rows of type `T`. A blank one matches every row.
pub fn compile_filter<T: Selectable>(text: &str) -> Result<Filter<T>> {
    Filter::compile(text).map_err(|error| {
        Error::Rejected(format!("Failed to create boolean expression evaluator: {error}"))
    })
}

selectable_as_text!(Status);
selectable_as_text!(ServiceKind);
selectable_as_text!(ProxyMode);
selectable_as_text!(GatewayMode);
selectable_as_text!(DestinationType);
selectable_as_text!(Protocol);
selectable_as_text!(Action);
selectable_as_text!(SourceType);
selectable_as_text!(DefaultTenant);

selectable!(Locality { "Region" => region, "Zone" => zone });
selectable!(ServiceAddress { "Address" => address, "Port" => port });
selectable!(ServiceConnect { "Native" => native });
selectable!(ServicePort { "Name" => name, "Port" => port, "Default" => default });
selectable!(Weights { "Passing" => passing, "Warning" => warning });
selectable!(Instance { "Node" => node, "Service" => service, "Checks" => checks });

selectable!(Node {
    "ID" => id,
    "Node" => name,
    "Address" => address,
    "Datacenter" => datacenter,
    "TaggedAddresses" => tagged_addresses,
    "Meta" => meta,
    "Locality" => locality,
});

selectable!(Service {
    "Kind" => kind,
    "ID" => id,
    "Service" => name,
    "Tags" => tags,
    "Address" => address,
    "TaggedAddresses" => tagged_addresses,
    "Meta" => meta,
    "Port" => port,
    "Ports" => ports,
    "SocketPath" => socket_path,
    "Weights" => weights,
    "EnableTagOverride" => enable_tag_override,
    "Proxy" => proxy,
    "Connect" => connect,
    "Locality" => locality,
});

selectable!(Placement {
    "ID" => node.id,
    "Node" => node.name,
    "Address" => node.address,
    "Datacenter" => node.datacenter,
    "TaggedAddresses" => node.tagged_addresses,
    "NodeMeta" => node.meta,
    "ServiceKind" => service.kind,
    "ServiceID" => service.id,
    "ServiceName" => service.name,
    "ServiceTags" => service.tags,
    "ServiceAddress" => service.address,
    "ServiceTaggedAddresses" => service.tagged_addresses,
    "ServiceMeta" => service.meta,
    "ServicePort" => service.port,
    "ServicePorts" => service.ports,
    "ServiceSocketPath" => service.socket_path,
    "ServiceWeights" => service.weights,
    "ServiceEnableTagOverride" => service.enable_tag_override,
    "ServiceProxy" => service.proxy,
    "ServiceConnect" => service.connect,
    "ServiceLocality" => service.locality,
});

selectable!(Proxy {
    "DestinationServiceName" => destination_service_name,
    "DestinationServiceID" => destination_service_id,
    "LocalServiceAddress" => local_service_address,
    "LocalServicePort" => local_service_port,
    "LocalServiceSocketPath" => local_service_socket_path,
    "Mode" => mode,
    "Upstreams" => upstreams,
    "MeshGateway" => mesh_gateway,
    "Expose" => expose,
});

selectable!(Upstream {
    "DestinationType" => destination_type,
    "DestinationName" => destination_name,
    "Datacenter" => datacenter,
    "LocalBindAddress" => local_bind_address,
    "LocalBindPort" => local_bind_port,
    "LocalBindSocketPath" => local_bind_socket_path,
    "MeshGateway" => mesh_gateway,
});

selectable!(MeshGateway { "Mode" => mode });
selectable!(Expose { "Checks" => checks, "Paths" => paths });
selectable!(ConfigEntry { "Name" => name, "Meta" => meta });

selectable!(ExposedPath {
    "ListenerPort" => listener_port,
    "Path" => path,
    "LocalPathPort" => local_path_port,
    "Protocol" => protocol,
});

selectable!(Intention {
    "ID" => id,
    "Description" => description,
    "SourceNS" => source_namespace,
    "SourceName" => source_name,
    "DestinationNS" => destination_namespace,
    "DestinationName" => destination_name,
    "SourceType" => source_type,
    "Action" => action,
    "Meta" => meta,
    "Precedence" => precedence,
});

selectable!(Check {
    "Node" => node,
    "CheckID" => id,
    "Name" => name,
    "Status" => status,
    "Notes" => notes,
    "Output" => output,
    "ServiceID" => service_id,
    "ServiceName" => service_name,
    "ServiceTags" => service_tags,
    "Type" => kind,
    "Interval" => interval,
    "Timeout" => timeout,
    "ExposedPort" => exposed_port,
});

selectable!(Member {
    "Name" => name,
    "Addr" => addr,
    "Port" => port,
    "Tags" => tags,
    "Status" => status,
    "ProtocolMin" => protocol_min,
    "ProtocolMax" => protocol_max,
    "ProtocolCur" => protocol_cur,
    "DelegateMin" => delegate_min,
    "DelegateMax" => delegate_max,
    "DelegateCur" => delegate_cur,
});
