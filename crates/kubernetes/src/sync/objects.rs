//! The cluster, as far as catalog sync needs it.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::stream::{self, BoxStream, StreamExt};
use k8s_openapi::api::core::v1::{self as core, ObjectReference, ServicePort};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointPort, EndpointSlice};
use k8s_openapi::api::networking::v1 as networking;
use kube::runtime::watcher::Event;
use kube::{Api, Client, Resource, ResourceExt};

use crate::mirror::{Key, Mirror, watch};
use crate::pods::unprefixed;

#[derive(PartialEq)]
pub struct Service {
    pub reference: ObjectReference,
    /// Those with the prefix, without it.
    pub annotations: BTreeMap<String, String>,
    pub kind: String,
    pub ports: Vec<ServicePort>,
    pub external_ips: Vec<String>,
    pub load_balancers: Vec<String>,
}

#[derive(PartialEq)]
pub struct Slice {
    service: Key,
    pub ports: Vec<EndpointPort>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(PartialEq)]
pub struct Node {
    pub external: Option<String>,
    pub internal: Option<String>,
}

/// An Ingress's rule that sends all of a host's paths to one Service.
#[derive(PartialEq)]
pub struct Route {
    service: Key,
    pub ingress: String,
    pub host: Option<String>,
    pub load_balancer: Option<String>,
    pub has_tls: bool,
}

pub enum Update {
    Service(Box<Event<core::Service>>),
    Slice(Box<Event<EndpointSlice>>),
    Node(Box<Event<core::Node>>),
    Ingress(Box<Event<networking::Ingress>>),
}

pub fn updates(client: &Client, with_ingress: bool) -> BoxStream<'static, Update> {
    let ingress = with_ingress
        .then(|| watch(Api::all(client.clone())).map(Box::new).map(Update::Ingress).boxed());
    let always = [
        watch(Api::all(client.clone())).map(Box::new).map(Update::Service).boxed(),
        watch(Api::all(client.clone())).map(Box::new).map(Update::Slice).boxed(),
        watch(Api::all(client.clone())).map(Box::new).map(Update::Node).boxed(),
    ];
    stream::select_all(always.into_iter().chain(ingress)).boxed()
}

#[derive(Default)]
pub struct Objects {
    services: Mirror<Service>,
    slices: Mirror<Slice>,
    nodes: Mirror<Node>,
    ingresses: Mirror<Vec<Route>>,
    /// Each Service, with a slice of it; and with an Ingress that routes to it.
    slice_links: BTreeSet<(Key, Key)>,
    route_links: BTreeSet<(Key, Key)>,
}

impl Objects {
    /// Until then, what is missing may only be yet to come.
    pub fn is_listed(&self, with_ingress: bool) -> bool {
        (self.services.is_listed() && self.slices.is_listed() && self.nodes.is_listed())
            && (self.ingresses.is_listed() || !with_ingress)
    }

    pub fn service(&self, key: &Key) -> Option<&Service> {
        self.services.items().get(key)
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.items().get(&Key::default().beside(name))
    }

    pub fn slices(&self, service: &Key) -> impl Iterator<Item = &Slice> {
        linked(&self.slice_links, service).filter_map(|key| self.slices.items().get(key))
    }

    pub fn routes(&self, service: &Key) -> impl Iterator<Item = &Route> {
        let ingresses =
            linked(&self.route_links, service).filter_map(|key| self.ingresses.items().get(key));
        ingresses.flatten().filter(move |route| route.service == *service)
    }

    /// Returns the Services whose instances may have changed.
    pub fn apply(&mut self, update: Update) -> Vec<Key> {
        match update {
            Update::Service(event) => {
                self.services.apply(*event, service).into_iter().map(|it| it.key).collect()
            }
            Update::Slice(event) => {
                let mut touched = Vec::new();
                for change in self.slices.apply(*event, slice) {
                    let [old, new] = [change.old.as_ref(), self.slices.items().get(&change.key)];
                    let [old, new] = [old, new].map(|slice| slice.map(|slice| &slice.service));
                    touched.extend(relink(&mut self.slice_links, &change.key, old, new));
                }
                touched
            }
            Update::Ingress(event) => {
                let mut touched = Vec::new();
                for change in self.ingresses.apply(*event, routes) {
                    let [old, new] = [change.old.as_ref(), self.ingresses.items().get(&change.key)];
                    let [old, new] =
                        [old, new].map(|routes| routes.into_iter().flatten().map(|it| &it.service));
                    touched.extend(relink(&mut self.route_links, &change.key, old, new));
                }
                touched
            }
            Update::Node(event) => {
                let is_quiet = self.nodes.apply(*event, node).is_empty() && self.nodes.is_listed();
                let services = self
                    .services
                    .items()
                    .iter()
                    .take_while(|_| !is_quiet && self.nodes.is_listed());
                services
                    .filter(|(_, it)| it.kind == "NodePort")
                    .map(|(key, _)| key.clone())
                    .collect()
            }
        }
    }
}

fn linked<'a>(links: &'a BTreeSet<(Key, Key)>, service: &Key) -> impl Iterator<Item = &'a Key> {
    let from = links.range((service.clone(), Key::default())..);
    from.take_while(move |(linked, _)| linked == service).map(|(_, object)| object)
}

/// Returns the Services of both.
fn relink<'a, I: IntoIterator<Item = &'a Key>>(
    links: &mut BTreeSet<(Key, Key)>,
    object: &Key,
    old: I,
    new: I,
) -> Vec<Key> {
    let [old, new] = [old, new].map(|services| Vec::from_iter(services.into_iter().cloned()));
    for service in &old {
        links.remove(&(service.clone(), object.clone()));
    }
    links.extend(new.iter().map(|service| (service.clone(), object.clone())));
    [old, new].concat()
}

fn service(object: core::Service) -> Service {
    let annotations = unprefixed(object.annotations());
    let (reference, spec) = (object.object_ref(&()), object.spec.unwrap_or_default());
    let balancers =
        object.status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
    Service {
        reference: ObjectReference { resource_version: None, ..reference },
        annotations,
        kind: spec.type_.unwrap_or_default(),
        ports: spec.ports.unwrap_or_default(),
        external_ips: spec.external_ips.unwrap_or_default(),
        load_balancers: balancers.into_iter().filter_map(|it| it.ip.or(it.hostname)).collect(),
    }
}

fn slice(object: EndpointSlice) -> Slice {
    let name = object.labels().get("kubernetes.io/service-name");
    let service = Key::of(&object).beside(name.map_or("", String::as_str));
    Slice { service, ports: object.ports.unwrap_or_default(), endpoints: object.endpoints }
}

fn node(object: core::Node) -> Node {
    let addresses = object.status.and_then(|status| status.addresses).unwrap_or_default();
    let first = |kind| addresses.iter().find(|it| it.type_ == kind).map(|it| it.address.clone());
    Node { external: first("ExternalIP"), internal: first("InternalIP") }
}

fn routes(object: networking::Ingress) -> Vec<Route> {
    let (key, spec) = (Key::of(&object), object.spec.unwrap_or_default());
    let balancers =
        object.status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
    let load_balancer = balancers.into_iter().find_map(|it| it.ip.or(it.hostname));
    let secured =
        Vec::from_iter(spec.tls.iter().flatten().flat_map(|tls| tls.hosts.iter().flatten()));
    let route = |rule: &networking::IngressRule| {
        let whole = rule.http.as_ref()?.paths.iter().find(|it| it.path.as_deref() == Some("/"))?;
        Some(Route {
            service: key.beside(&whole.backend.service.as_ref()?.name),
            ingress: key.name.clone(),
            host: rule.host.clone().filter(|host| !host.is_empty() && !host.contains('*')),
            load_balancer: load_balancer.clone(),
            has_tls: rule.host.as_ref().is_some_and(|host| secured.contains(&host)),
        })
    };
    spec.rules.iter().flatten().filter_map(route).collect()
}
