//! Filter chains that take the mesh's traffic for a service: mutual TLS, and then intentions.

use envoy_types::pb::envoy::config::listener::v3::{Filter, FilterChain, Listener, filter};
use envoy_types::pb::envoy::config::route::v3::{Route, VirtualHost};
use envoy_types::pb::envoy::extensions::filters::http::rbac::v3::RbacPerRoute;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::HttpConnectionManager;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::{
    ForwardClientCertDetails, SetCurrentClientCertDetails,
};
use envoy_types::util::pack_any;
use prost::{Message, Name};
use tribune_mesh::Admission;
use tribune_model::{Protocol, ServiceName};

use super::listeners::chain;
use super::parts::boolean;
use super::{Draft, http, rbac, routes, tls};

pub struct Guard<'a> {
    pub service: &'a ServiceName,
    pub protocol: Protocol,
    pub admission: &'a Admission,
}

impl Draft<'_> {
    pub(super) fn guard_tcp(&self, guard: &Guard, onward: Option<Filter>) -> FilterChain {
        let judge = rbac::network(self.setting, guard.admission);
        self.secured(guard, chain(None, [judge].into_iter().chain(onward)))
    }

    /// Intentions go with the routes, so that a change reaches the connections that are open.
    pub(super) fn guard_http(
        &mut self,
        guard: &Guard,
        stat_prefix: &str,
        name: &str,
        onward: impl FnOnce(&mut Self) -> Vec<Route>,
    ) -> FilterChain {
        let judge = http::http_filter("rbac", rbac::nobody());
        let rules = RbacPerRoute { rbac: Some(rbac::http(self.setting, guard.admission)) };
        let typed_per_filter_config = [(judge.name.clone(), pack_any(rules))].into();
        let routes = self.add_routes(name, true, |draft| {
            vec![VirtualHost {
                typed_per_filter_config,
                ..routes::any_host(stat_prefix, onward(draft))
            }]
        });
        let mut manager = self.manager(stat_prefix, guard.protocol, routes);
        manager.http_filters.insert(0, judge);
        self.prepare(guard, &mut manager);
        self.secured(guard, chain(None, [http::filter(manager)]))
    }

    /// Whatever else the user's own listener does, no chain of it goes unguarded.
    pub(super) fn guard_custom(
        &mut self,
        guard: &Guard,
        mut listener: Listener,
    ) -> Result<Listener, String> {
        for chain in listener.filter_chains.iter_mut().chain(&mut listener.default_filter_chain) {
            let mut protocol = Protocol::Tcp;
            for filter in chain.filters.iter_mut().filter(|_| guard.protocol.is_http()) {
                let Some(filter::ConfigType::TypedConfig(config)) = &mut filter.config_type else {
                    continue;
                };
                if config.type_url.ends_with(&HttpConnectionManager::full_name()) {
                    let mut manager = HttpConnectionManager::decode(&*config.value)
                        .map_err(|it| it.to_string())?;
                    let rules = rbac::http(self.setting, guard.admission);
                    manager.http_filters.insert(0, http::http_filter("rbac", rules));
                    self.prepare(guard, &mut manager);
                    (*config, protocol) = (pack_any(manager), guard.protocol);
                }
            }
            chain.filters.splice(
                ..0,
                (!protocol.is_http()).then(|| rbac::network(self.setting, guard.admission)),
            );
            *chain = self.secured(&Guard { protocol, ..*guard }, std::mem::take(chain));
        }
        Ok(listener)
    }

    fn secured(&self, guard: &Guard, chain: FilterChain) -> FilterChain {
        let peers = rbac::handshake(&self.setting.realm, guard.admission, guard.protocol);
        FilterChain {
            transport_socket: Some(tls::inbound(
                self.setting,
                guard.service,
                guard.protocol,
                peers,
            )),
            ..chain
        }
    }

    /// Makes a request what intentions expect, and tells the application who sent it.
    fn prepare(&mut self, guard: &Guard, manager: &mut HttpConnectionManager) {
        manager.http_filters.splice(..0, self.jwt_filters(&guard.admission.jwt_providers));
        let wanted = &self.setting.mesh.http;
        http::normalize(manager, &wanted.incoming.request_normalization);
        manager.merge_slashes |= guard.admission.judges_paths()
            && !wanted.incoming.request_normalization.insecure_disable_path_normalization;
        if !wanted.sanitize_x_forwarded_client_cert {
            manager.set_forward_client_cert_details(ForwardClientCertDetails::AppendForward);
            manager.set_current_client_cert_details = Some(SetCurrentClientCertDetails {
                subject: boolean(true),
                cert: true,
                chain: true,
                dns: true,
                uri: true,
                ..Default::default()
            });
        }
    }
}
