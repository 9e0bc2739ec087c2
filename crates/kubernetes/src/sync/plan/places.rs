//! Where each type of Service can be reached.

use k8s_openapi::api::discovery::v1::Endpoint;
use tribune_model::ServicePort;

use super::ports::{self, Offered};
use crate::mirror::Key;
use crate::notices::Notice;
use crate::sync::objects::{Objects, Service};
use crate::sync::{IngressAddress, NodeAddresses, ToCatalog};

#[derive(Default)]
pub struct Place<'a> {
    /// What the instance's ID is made from.
    pub identity: &'a str,
    pub address: &'a str,
    pub port: u16,
    pub ports: Vec<ServicePort>,
    pub endpoint: Option<&'a Endpoint>,
    /// `None` if Kubernetes cannot know.
    pub is_ready: Option<bool>,
}

struct Finder<'a, 'n> {
    key: &'a Key,
    service: &'a Service,
    objects: &'a Objects,
    notices: &'n mut Vec<Notice>,
}

pub fn of<'a>(
    key: &'a Key,
    service: &'a Service,
    objects: &'a Objects,
    options: &ToCatalog,
    notices: &mut Vec<Notice>,
) -> Vec<Place<'a>> {
    let mut finder = Finder { key, service, objects, notices };
    let (places, lack) = match service.kind.as_str() {
        _ if !service.external_ips.is_empty() => (finder.fixed(&service.external_ips), ""),
        "LoadBalancer" if !options.load_balancer_endpoints => {
            (finder.fixed(&service.load_balancers), "its load balancer has no address")
        }
        "NodePort" => (
            finder.nodes(options.node_addresses),
            "it has no endpoint on a node with a usable address",
        ),
        _ => {
            let routed = options.ingress.and_then(|address| finder.ingress(address));
            (routed.map_or_else(|| finder.pods(), |place| vec![place]), "it has no endpoints")
        }
    };
    if places.is_empty() {
        notices.push(Notice::normal("NotSynced", format!("Not in the catalog yet: {lack}")));
    }
    places
}

impl<'a> Finder<'a, '_> {
    fn fixed(&mut self, addresses: &'a [String]) -> Vec<Place<'a>> {
        let ports = self.own_ports();
        addresses.iter().map(|address| place(address, &ports)).collect()
    }

    fn nodes(&mut self, kind: NodeAddresses) -> Vec<Place<'a>> {
        let (ports, mut places) = (self.own_ports(), Vec::new());
        for (pod, endpoint) in
            self.objects.slices(self.key).flat_map(|slice| addresses(&slice.endpoints))
        {
            let name = endpoint.node_name.as_deref().unwrap_or_default();
            let Some(node) = self.objects.node(name) else { continue };
            let address = match kind {
                NodeAddresses::ExternalOnly => node.external.as_ref(),
                NodeAddresses::InternalOnly => node.internal.as_ref(),
                NodeAddresses::ExternalFirst => node.external.as_ref().or(node.internal.as_ref()),
            };
            match address {
                Some(address) => places.push(Place { identity: pod, ..place(address, &ports).of(endpoint) }),
                None => self.notices.push(Notice::warning(
                    "NoNodeAddress",
                    format!("Pods on nodes that lack the address that {kind:?} asks for are left out: set syncCatalog.nodePortSyncType to ExternalFirst"),
                )),
            }
        }
        places
    }

    fn pods(&mut self) -> Vec<Place<'a>> {
        let mut places = Vec::new();
        for slice in self.objects.slices(self.key).filter(|slice| !slice.endpoints.is_empty()) {
            // In the Service's order, which a slice does not keep.
            let offered = self.service.ports.iter().filter_map(|own| {
                let name = own.name.as_deref().unwrap_or_default();
                let found =
                    slice.ports.iter().find(|it| it.name.as_deref().unwrap_or_default() == name)?;
                Some(Offered { name, number: found.port?.try_into().ok()? })
            });
            let ports = self.choose(&offered.collect::<Vec<_>>());
            places.extend(
                addresses(&slice.endpoints).map(|(pod, endpoint)| place(pod, &ports).of(endpoint)),
            );
        }
        places
    }

    /// `None` if no Ingress leads to an endpoint.
    fn ingress(&mut self, kind: IngressAddress) -> Option<Place<'a>> {
        let mut endpoints =
            self.objects.slices(self.key).flat_map(|slice| &slice.endpoints).peekable();
        endpoints.peek()?;
        let is_ready = Some(endpoints.any(is_ready));
        for route in self.objects.routes(self.key) {
            let (address, lack) = match kind {
                IngressAddress::Host => (&route.host, "names no single host"),
                IngressAddress::LoadBalancer => (&route.load_balancer, "has no address yet"),
            };
            if let Some(address) = address {
                return Some(Place {
                    port: if route.has_tls { 443 } else { 80 },
                    is_ready,
                    ..place(address, &[])
                });
            }
            let note = format!("The Ingress {} {lack}, so it is passed over", route.ingress);
            self.notices.push(Notice::warning("NoIngressAddress", note));
        }
        None
    }

    fn own_ports(&mut self) -> Vec<ServicePort> {
        let service = self.service;
        let offered = service.ports.iter().filter_map(|port| {
            let number = if service.kind == "NodePort" { port.node_port? } else { port.port };
            Some(Offered {
                name: port.name.as_deref().unwrap_or_default(),
                number: number.try_into().ok()?,
            })
        });
        self.choose(&offered.collect::<Vec<_>>())
    }

    fn choose(&mut self, offered: &[Offered]) -> Vec<ServicePort> {
        ports::choose(
            offered,
            self.service.annotations.get("service-port").map(String::as_str),
            self.notices,
        )
    }
}

impl<'a> Place<'a> {
    fn of(self, endpoint: &'a Endpoint) -> Self {
        Self { endpoint: Some(endpoint), is_ready: Some(is_ready(endpoint)), ..self }
    }
}

fn place<'a>(address: &'a str, ports: &[ServicePort]) -> Place<'a> {
    let port = ports.first().map_or(0, |default| default.port);
    Place { identity: address, address, port, ports: ports.to_vec(), ..Place::default() }
}

fn addresses(endpoints: &[Endpoint]) -> impl Iterator<Item = (&str, &Endpoint)> {
    endpoints
        .iter()
        .flat_map(|endpoint| endpoint.addresses.iter().map(move |it| (it.as_str(), endpoint)))
}

/// Kubernetes defines an unset condition as ready.
fn is_ready(endpoint: &Endpoint) -> bool {
    endpoint.conditions.as_ref().and_then(|conditions| conditions.ready) != Some(false)
}
