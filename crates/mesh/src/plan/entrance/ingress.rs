//! An ingress gateway's entrances. Each service is entered at the start of its chain.

use std::collections::BTreeSet;

use tribune_model::{
    GatewayService, GatewayTls, IngressGateway, IngressListener, IngressService, ServiceName,
    WILDCARD, bare_host,
};
use tribune_routing::{Changes, Entries, Overrides, compile};

use crate::{Certificate, Door, Entrance, GatewayPlan, Rule, Site, caveats};

impl GatewayPlan {
    /// `behind` says what its wildcards stand for.
    pub fn add_ingress(
        &mut self,
        gateway: &IngressGateway,
        behind: &[GatewayService],
        entries: &impl Entries,
    ) -> Result<(), String> {
        for listener in &gateway.listeners {
            let tls = gateway.tls_of(listener);
            let mut doors = vec![door(listener.port.to_string(), Vec::new(), &tls)];
            for service in with_wildcard_filled(listener, behind) {
                let site = self.ingress_site(gateway, listener, &service, entries)?;
                if service.tls.sds.cert_resource.is_empty() {
                    doors[0].sites.push(site);
                    continue;
                }
                let own = GatewayTls { sds: service.tls.sds.or(&tls.sds), ..tls.clone() };
                let names = site.hosts.iter().filter(|host| *host != WILDCARD).cloned().collect();
                let name = format!("{}_{}", listener.port, site.name);
                doors.push(Door { sites: vec![site], ..door(name, names, &own) });
            }
            // A service whose only host is * has taken the common door's callers.
            if doors.iter().skip(1).any(|it| it.server_names.is_empty()) {
                doors.remove(0);
            }
            let (port, protocol) = (listener.port, listener.protocol);
            self.entrances.push(Entrance { port, protocol, max_request_headers_kb: None, doors });
        }
        Ok(())
    }

    fn ingress_site(
        &mut self,
        gateway: &IngressGateway,
        listener: &IngressListener,
        service: &IngressService,
        entries: &impl Entries,
    ) -> Result<Site, String> {
        let (name, protocol) = (ServiceName::new(&service.name), listener.protocol);
        let dialing =
            self.dialing(protocol, service.limits().or(gateway.defaults.unwrap_or_default()));
        let overrides =
            Overrides { protocol, connect_timeout: dialing.connect_timeout, skips_router: false };
        let chain = compile(entries, &name, &self.setting.realm.datacenter, overrides)?;
        self.setting.caveats.extend(caveats(&chain));
        let mut hosts: BTreeSet<_> = service.hosts.iter().map(|host| bare_host(host)).collect();
        if hosts.is_empty() {
            hosts.insert(format!("{name}.ingress.*"));
        }
        Ok(Site {
            name: name.to_string(),
            hosts: hosts.into_iter().collect(),
            changes: Changes::of([&service.request_headers], [&service.response_headers]),
            rules: Rule::of_chain(&chain, &self.setting.realm, &dialing),
        })
    }
}

fn with_wildcard_filled(
    listener: &IngressListener,
    behind: &[GatewayService],
) -> Vec<IngressService> {
    let (any, mut named): (Vec<_>, Vec<_>) =
        listener.services.iter().cloned().partition(|it| it.name == WILDCARD);
    // The rows may be older than the entry. And no host could have any other name in it.
    let taken: BTreeSet<_> = named.iter().map(|it| ServiceName::new(&it.name)).collect();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let others = (behind.iter().filter(|row| row.from_wildcard && row.port == listener.port))
        .map(|row| &row.service.name)
        .filter(|name| name.chars().all(is_plain) && !taken.contains(&ServiceName::new(name)));
    named
        .extend(others.filter_map(|name| {
            Some(IngressService { name: name.clone(), ..any.first()?.clone() })
        }));
    named
}

fn door(name: String, server_names: Vec<String>, tls: &GatewayTls) -> Door {
    let certificate = match tls.sds.cert_resource.is_empty() {
        true => tls.enabled.then_some(Certificate::Leaf),
        false => Some(Certificate::External(tls.sds.clone())),
    };
    Door {
        name,
        server_names,
        certificates: Vec::from_iter(certificate),
        limits: tls.limits(),
        sites: Vec::new(),
    }
}
