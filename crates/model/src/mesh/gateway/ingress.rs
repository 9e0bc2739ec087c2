//! `ingress-gateway`: ports at which callers outside the mesh reach its services.

use std::collections::BTreeSet;

use super::{bare_host, check_host, check_listener_count};
use crate::encoding::{is_default, records};
use crate::mesh::{at, check_name};
use crate::{
    DefaultTenant, ExternalSecret, GatewayLimits, GatewayTls, HeaderChanges, PassiveHealthCheck,
    Protocol, ServiceName, WILDCARD,
};

records! {
    pub struct IngressGateway {
        #[serde(rename = "TLS")]
        pub tls: GatewayTls,
        pub listeners: Vec<IngressListener>,
        pub defaults: Option<GatewayLimits>,
    }

    pub struct IngressListener {
        pub port: u16,
        pub protocol: Protocol,
        pub services: Vec<IngressService>,
        #[serde(rename = "TLS")]
        pub tls: Option<GatewayTls>,
    }

    pub struct IngressService {
        /// `*` is every service that has the listener's protocol.
        pub name: String,
        /// By default, `<name>.ingress.*`.
        pub hosts: Vec<String>,
        #[serde(rename = "TLS")]
        pub tls: ServiceTls,
        pub request_headers: HeaderChanges,
        pub response_headers: HeaderChanges,
        pub max_connections: u32,
        pub max_pending_requests: u32,
        pub max_concurrent_requests: u32,
        pub passive_health_check: Option<PassiveHealthCheck>,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }

    pub struct ServiceTls {
        #[serde(rename = "SDS")]
        pub sds: ExternalSecret,
    }
}

impl IngressGateway {
    pub fn services(&self) -> impl Iterator<Item = &IngressService> {
        self.listeners.iter().flat_map(|listener| &listener.services)
    }

    /// The names that its certificate from the mesh may have, besides `*.ingress.<domain>`.
    pub fn hosts(&self) -> BTreeSet<String> {
        let hosts = self.services().flat_map(|service| &service.hosts);
        hosts.map(|host| bare_host(host)).filter(|host| host != WILDCARD).collect()
    }

    /// A listener cannot turn off what its gateway has turned on.
    pub fn tls_of(&self, listener: &IngressListener) -> GatewayTls {
        let own = listener.tls.clone().unwrap_or_default();
        GatewayTls { enabled: own.enabled || self.tls.enabled, ..own.or(&self.tls) }
    }

    pub(crate) fn normalize(&mut self) -> Result<(), String> {
        check_listener_count(self.listeners.len())?;
        for listener in self.listeners.iter_mut().filter(|it| it.protocol == Protocol::Unset) {
            listener.protocol = Protocol::Tcp;
        }
        self.defaults.iter().try_for_each(GatewayLimits::validate)?;
        self.tls.limits().validate()?;
        let mut ports = BTreeSet::new();
        for (position, listener) in self.listeners.iter().enumerate() {
            let verdict = match listener.port {
                0 => Err("it needs a Port".into()),
                port if !ports.insert(port) => {
                    Err(format!("port {port} is declared on two listeners"))
                }
                _ => listener.validate(&self.tls_of(listener)),
            };
            verdict.map_err(at("Listeners", position))?;
        }
        Ok(())
    }
}

impl IngressListener {
    fn validate(&self, tls: &GatewayTls) -> Result<(), String> {
        tls.validate()?;
        match &self.services[..] {
            [] => return Err("it needs at least one of Services".into()),
            [_, _, ..] if !self.protocol.is_http() => {
                return Err("multiple services per listener are only supported for HTTP: set its \
                            Protocol, or give each a port"
                    .into());
            }
            _ => {}
        }
        let (mut names, mut hosts) = (BTreeSet::new(), BTreeSet::new());
        for service in &self.services {
            let name = &service.name;
            service
                .validate(self.protocol, tls)
                .map_err(|it| format!("service {name:.80?}: {it}"))?;
            if !names.insert(ServiceName::new(name)) {
                return Err(format!("the service {name:?} is there twice"));
            }
            let own: BTreeSet<_> = service.hosts.iter().map(|host| bare_host(host)).collect();
            if let Some(host) = own.into_iter().find(|host| !hosts.insert(host.clone())) {
                return Err(format!("the host {host:?} leads to two services: give it to one"));
            }
        }
        Ok(())
    }
}

impl IngressService {
    pub fn limits(&self) -> GatewayLimits {
        GatewayLimits {
            max_connections: self.max_connections,
            max_pending_requests: self.max_pending_requests,
            max_concurrent_requests: self.max_concurrent_requests,
            passive_health_check: self.passive_health_check,
        }
    }

    fn validate(&self, protocol: Protocol, tls: &GatewayTls) -> Result<(), String> {
        check_name(&self.name)?;
        let changes_headers =
            !(self.request_headers.is_empty() && self.response_headers.is_empty());
        let has_certificate = !is_default(&self.tls);
        if !protocol.is_http()
            && (self.name == WILDCARD || changes_headers || !self.hosts.is_empty())
        {
            return Err("*, Hosts and header changes need a listener whose Protocol is HTTP".into());
        } else if self.name == WILDCARD && !self.hosts.is_empty() {
            return Err("Hosts lead to one service, so name it".into());
        } else if has_certificate
            && (self.hosts.is_empty() || self.tls.sds.cert_resource.is_empty())
        {
            return Err("its own TLS.SDS needs a CertResource, and Hosts to choose it by".into());
        }
        self.hosts.iter().try_for_each(|host| check_host(&bare_host(host)))?;
        self.tls.sds.or(&tls.sds).validate()?;
        self.limits().validate()?;
        self.request_headers.validate().and(self.response_headers.validate())
    }
}
