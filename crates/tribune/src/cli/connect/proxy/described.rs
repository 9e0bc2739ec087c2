//! A proxy that flags describe, in place of a registration.

use std::net::SocketAddr;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use tribune_model::parse_bind_address;
use tribune_model::{DestinationType, Proxy, Service, ServiceKind, Upstream};

use crate::cli::api::non_empty;

#[derive(Args)]
pub struct Described {
    /// The service to act as, for a proxy that has no registration
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// With -service: NAME:PORT or NAME:ADDRESS:PORT, with NAME.query for a prepared query; may be
    /// repeated
    #[arg(long, value_parser = upstream)]
    upstream: Vec<Upstream>,
    /// With -service: where to take connections from the mesh
    #[arg(long, value_name = "ADDRESS", value_parser = parse_bind_address)]
    listen: Option<SocketAddr>,
    /// With -listen: where the application is
    #[arg(long, value_name = "ADDRESS", value_parser = parse_bind_address)]
    service_addr: Option<SocketAddr>,
    /// With -listen: register the proxy with the agent while it runs
    #[arg(long)]
    pub register: bool,
    /// With -register: a suffix that tells this proxy's ID from others of the service
    #[arg(long, value_name = "SUFFIX")]
    register_id: Option<String>,
}

impl Described {
    /// `None` without `-service`.
    pub fn service(&self) -> Result<Option<Service>> {
        let (name, suffix) = (non_empty(self.service.clone()), non_empty(self.register_id.clone()));
        let listens = self.listen.is_some();
        ensure!(listens == self.service_addr.is_some(), "-listen and -service-addr go together");
        ensure!(listens || !self.register, "-register needs -listen");
        ensure!(self.register || suffix.is_none(), "-register-id needs -register");
        let has_work = listens || !self.upstream.is_empty();
        let Some(name) = name else {
            ensure!(!has_work, "-listen and -upstream need -service; a registration has its own");
            return Ok(None);
        };
        ensure!(has_work, "-service needs -listen or -upstream");
        let own_name = format!("{name}-proxy");
        let mut service = Service {
            kind: ServiceKind::ConnectProxy,
            id: suffix.map(|suffix| format!("{own_name}-{suffix}")).unwrap_or_default(),
            name: own_name,
            address: specific_ip(self.listen),
            port: self.listen.map_or(0, |address| address.port()),
            proxy: Some(Box::new(self.proxy(name))),
            ..Service::default()
        };
        service.normalize().map_err(|invalid| anyhow!(invalid.message))?;
        Ok(Some(service))
    }

    fn proxy(&self, name: String) -> Proxy {
        let bind = self.listen.map(|it| ("bind_address".to_owned(), it.ip().to_string().into()));
        Proxy {
            destination_service_name: name,
            local_service_address: specific_ip(self.service_addr),
            local_service_port: self.service_addr.map_or(0, |address| address.port()),
            upstreams: self.upstream.clone(),
            config: bind.into_iter().collect(),
            ..Proxy::default()
        }
    }
}

/// Empty for "every address", which nobody can connect to.
fn specific_ip(address: Option<SocketAddr>) -> String {
    let ip = address.map(|address| address.ip()).filter(|ip| !ip.is_unspecified());
    ip.map(|ip| ip.to_string()).unwrap_or_default()
}

fn upstream(text: &str) -> Result<Upstream, &'static str> {
    const FORM: &str = "write it as NAME:PORT or NAME:ADDRESS:PORT";
    let (name, bind) = text.split_once(':').ok_or(FORM)?;
    let (address, port) = bind.rsplit_once(':').unwrap_or(("", bind));
    let (destination_type, name) = match name.strip_suffix(".query") {
        Some(name) => (DestinationType::PreparedQuery, name),
        None => (DestinationType::Service, name.strip_suffix(".service").unwrap_or(name)),
    };
    Ok(Upstream {
        destination_type,
        destination_name: name.into(),
        local_bind_address: address.into(),
        local_bind_port: port.parse().ok().filter(|port| *port > 0).ok_or(FORM)?,
        ..Upstream::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upstreams_take_consuls_forms() {
        let read = |text| {
            let found = upstream(text).ok()?;
            let (kind, bind) = (found.destination_type, found.bind().ok()??);
            Some(format!("{kind} {} {bind}", found.destination_name))
        };
        assert_eq!(read("db:81").unwrap(), "service db 127.0.0.1:81");
        assert_eq!(read("db.service:0.0.0.0:81").unwrap(), "service db 0.0.0.0:81");
        assert_eq!(read("near.query:[::1]:81").unwrap(), "prepared_query near [::1]:81");
        assert_eq!(["db", "db:", "db:0", "db:host:81"].map(read), [None, None, None, None]);
    }
}
