//! A service's `proxy` block.

use tribune_model::{Expose, ExposedPath, MeshGateway, Proxy, TransparentProxy, Upstream};

use crate::settings::Settings;

pub(super) fn definition(proxy: &Settings) -> Proxy {
    Proxy {
        destination_service_name: proxy.string("destination_service_name"),
        destination_service_id: proxy.string("destination_service_id"),
        local_service_address: proxy.string("local_service_address"),
        local_service_port: proxy.int("local_service_port").unwrap_or(0),
        local_service_socket_path: proxy.string("local_service_socket_path"),
        mode: proxy.choice("mode"),
        transparent_proxy: TransparentProxy {
            outbound_listener_port: proxy
                .int("transparent_proxy.outbound_listener_port")
                .unwrap_or(0),
            dialed_directly: proxy.is_on("transparent_proxy.dialed_directly"),
        },
        config: proxy.opaque("config"),
        upstreams: proxy.records("upstreams").map(|(block, _)| upstream(block)).collect(),
        mesh_gateway: MeshGateway { mode: proxy.choice("mesh_gateway.mode") },
        expose: Expose {
            checks: proxy.is_on("expose.checks"),
            paths: proxy.records("expose.paths").map(|(block, _)| exposed_path(block)).collect(),
        },
        ..Proxy::default()
    }
}

fn upstream(upstream: &Settings) -> Upstream {
    Upstream {
        destination_type: upstream.choice("destination_type"),
        destination_name: upstream.string("destination_name"),
        datacenter: upstream.string("datacenter"),
        local_bind_address: upstream.string("local_bind_address"),
        local_bind_port: upstream.int("local_bind_port").unwrap_or(0),
        local_bind_socket_path: upstream.string("local_bind_socket_path"),
        local_bind_socket_mode: upstream.string("local_bind_socket_mode"),
        config: upstream.opaque("config"),
        mesh_gateway: MeshGateway { mode: upstream.choice("mesh_gateway.mode") },
        ..Upstream::default()
    }
}

fn exposed_path(path: &Settings) -> ExposedPath {
    ExposedPath {
        listener_port: path.int("listener_port").unwrap_or(0),
        path: path.string("path"),
        local_path_port: path.int("local_path_port").unwrap_or(0),
        protocol: path.choice("protocol"),
        parsed_from_check: false,
    }
}
