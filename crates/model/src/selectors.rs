//! The fields that `?filter` can name, for each kind of row.

use tribune_filter::{Filter, Selectable, selectable, selectable_as_text};

use crate::{
    Check, Error, Instance, Locality, Member, Node, Placement, PlainKind, Result, Service,
    ServiceAddress, ServiceConnect, ServicePort, Status, Weights,
};

/// Compiles a `?filter` for rows of type `T`. A blank one matches every row.
pub fn compile_filter<T: Selectable>(text: &str) -> Result<Filter<T>> {
    Filter::compile(text).map_err(|error| {
        Error::Rejected(format!("Failed to create boolean expression evaluator: {error}"))
    })
}

selectable_as_text!(Status);
selectable_as_text!(PlainKind);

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
    "ServiceConnect" => service.connect,
    "ServiceLocality" => service.locality,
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
