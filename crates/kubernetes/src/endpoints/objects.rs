//! The cluster, as far as its mesh pods' entries depend on it.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::stream::{self, BoxStream, StreamExt};
use k8s_openapi::api::core::v1::{self as core, ObjectReference};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;
use kube::{Api, Client, Resource, ResourceExt};
use tribune_gostyle::flags::parse_bool;
use tribune_model::{Locality, ServiceKind};

use crate::mirror::{Key, Mirror, watch, watch_labelled};
use crate::pods::{
    self, Annotations, GATEWAY_KIND, GATEWAY_NAME, INIT_CONTAINER, Listing, MANAGED_BY,
    ORIGINAL_POD, TRANSPARENT_STATUS, prefixed, unprefixed,
};

#[derive(Default, PartialEq)]
pub struct Pod {
    pub reference: ObjectReference,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub account: String,
    pub node: String,
    pub ip: Option<String>,
    pub host_ip: String,
    pub named_ports: BTreeMap<String, i32>,
    pub listing: Listing,
    /// Its kind and name, if it is one.
    pub gateway: Option<(ServiceKind, String)>,
    /// In annotations that were changed after it was admitted.
    pub mistakes: Vec<String>,
    pub created: Timestamp,
    /// By when it is to be gone.
    pub deleted: Option<Timestamp>,
    pub is_ready: bool,
    pub is_finished: bool,
    /// The Service under which its init container found it registered.
    pub started_with: Option<String>,
}

#[derive(Default, PartialEq)]
pub struct Service {
    pub selector: BTreeMap<String, String>,
    pub is_ignored: bool,
    pub cluster_ip: Option<String>,
    /// Each with the pod's port that it leads to.
    pub ports: Vec<(i32, IntOrString)>,
}

#[derive(Default, PartialEq)]
struct Slice {
    service: String,
    /// By name: each pod's UID, and whether it is ready.
    pods: BTreeMap<String, (String, bool)>,
}

pub enum Update {
    Pod(Box<Event<core::Pod>>),
    Service(Box<Event<core::Service>>),
    Slice(Box<Event<EndpointSlice>>),
    Node(Box<Event<core::Node>>),
}

pub fn updates(client: &Client) -> BoxStream<'static, Update> {
    let injected = format!("{}={}", prefixed(MANAGED_BY.0), MANAGED_BY.1);
    stream::select_all([
        watch_labelled(Api::all(client.clone()), &injected).map(Box::new).map(Update::Pod).boxed(),
        watch(Api::all(client.clone())).map(Box::new).map(Update::Service).boxed(),
        watch(Api::all(client.clone())).map(Box::new).map(Update::Slice).boxed(),
        watch(Api::all(client.clone())).map(Box::new).map(Update::Node).boxed(),
    ])
    .boxed()
}

#[derive(Default)]
pub struct Objects {
    pub pods: Mirror<Pod>,
    services: Mirror<Service>,
    slices: Mirror<Slice>,
    nodes: Mirror<Option<Locality>>,
    /// Each pod, with a slice that lists it.
    links: BTreeSet<(Key, String)>,
}

impl Objects {
    /// Until then, what is missing may only be yet to come.
    pub fn is_listed(&self) -> bool {
        self.pods.is_listed()
            && self.services.is_listed()
            && self.slices.is_listed()
            && self.nodes.is_listed()
    }

    pub fn node(&self, name: &str) -> Option<&Option<Locality>> {
        self.nodes.items().get(&Key::default().beside(name))
    }

    /// The Services that select the pod or list it, each with whether it is ready there.
    pub fn services_of<'a>(&'a self, key: &Key, pod: &Pod) -> Vec<(&'a str, &'a Service, bool)> {
        let slices =
            self.links.range((key.clone(), String::new())..).take_while(|(it, _)| it == key);
        let mut readiness = BTreeMap::<&str, bool>::new();
        for slice in slices.filter_map(|(_, name)| self.slices.items().get(&key.beside(name))) {
            if let Some((_, is_ready)) =
                slice.pods.get(&key.name).filter(|(uid, _)| *uid == pod.uid)
            {
                *readiness.entry(&slice.service).or_default() |= is_ready;
            }
        }
        let chosen = self.services.in_namespace(key).filter_map(|(Key { name, .. }, service)| {
            let listed = readiness.get(name.as_str());
            // A selector says at once what slices say a moment later.
            let is_member =
                if service.selector.is_empty() { listed.is_some() } else { service.selects(pod) };
            is_member.then_some((name.as_str(), service, listed == Some(&true)))
        });
        chosen.collect()
    }

    /// Returns the pods whose entries may have changed.
    pub fn apply(&mut self, update: Update, datacenter: &str) -> Vec<Key> {
        match update {
            Update::Pod(event) => self
                .pods
                .apply(*event, |it| pod(it, datacenter))
                .into_iter()
                .map(|it| it.key)
                .collect(),
            Update::Service(event) => {
                let changes = self.services.apply(*event, service);
                let concerned = changes.iter().flat_map(|change| {
                    let versions = [change.old.as_ref(), self.services.items().get(&change.key)];
                    let pods = self.pods.in_namespace(&change.key);
                    pods.filter(move |(_, pod)| versions.iter().flatten().any(|it| it.selects(pod)))
                });
                concerned.map(|(key, _)| key.clone()).collect()
            }
            Update::Slice(event) => {
                let changes = self.slices.apply(*event, slice);
                changes
                    .into_iter()
                    .flat_map(|change| self.relink(&change.key, change.old.unwrap_or_default()))
                    .collect()
            }
            Update::Node(event) => {
                let changes = self.nodes.apply(*event, locality);
                let on_node =
                    |name| self.pods.items().iter().filter(move |(_, pod)| pod.node == name);
                changes
                    .into_iter()
                    .flat_map(|change| on_node(change.key.name))
                    .map(|(key, _)| key.clone())
                    .collect()
            }
        }
    }

    /// Returns the mesh's pods of which the slice says something new.
    fn relink(&mut self, key: &Key, old: Slice) -> Vec<Key> {
        let none = Slice::default();
        let new = self.slices.items().get(key).unwrap_or(&none);
        let names: BTreeSet<_> = old.pods.keys().chain(new.pods.keys()).collect();
        let differs = |name: &&String| {
            old.pods.get(*name) != new.pods.get(*name) || old.service != new.service
        };
        let mut touched = Vec::new();
        for name in names.into_iter().filter(differs) {
            let link = (key.beside(name), key.name.clone());
            touched.extend(self.pods.items().contains_key(&link.0).then(|| link.0.clone()));
            match new.pods.contains_key(name) {
                true => self.links.insert(link),
                false => self.links.remove(&link),
            };
        }
        touched
    }
}

impl Service {
    /// An empty selector matches every pod here.
    fn selects(&self, pod: &Pod) -> bool {
        self.selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value))
    }
}

fn pod(object: core::Pod, datacenter: &str) -> Pod {
    let (listing, mistakes) = listing(&object, datacenter);
    let gateway = gateway(&object);
    let ports = pods::containers(&object).flat_map(|it| it.ports.iter().flatten());
    let named_ports = ports.filter_map(|it| Some((it.name.clone()?, it.container_port))).collect();
    let reference = ObjectReference { resource_version: None, ..object.object_ref(&()) };
    let (metadata, spec, status) =
        (object.metadata, object.spec.unwrap_or_default(), object.status.unwrap_or_default());
    let init = status.init_container_statuses.iter().flatten().find(|it| it.name == INIT_CONTAINER);
    let ended =
        init.and_then(|it| it.state.as_ref()?.terminated.as_ref()).filter(|it| it.exit_code == 0);
    Pod {
        uid: metadata.uid.unwrap_or_default(),
        labels: metadata.labels.unwrap_or_default(),
        account: spec.service_account_name.unwrap_or("default".into()),
        node: spec.node_name.unwrap_or_default(),
        created: metadata.creation_timestamp.map(|it| it.0).unwrap_or_default(),
        deleted: metadata.deletion_timestamp.map(|it| it.0),
        is_ready: status
            .conditions
            .iter()
            .flatten()
            .any(|it| it.type_ == "Ready" && it.status == "True"),
        is_finished: matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")),
        started_with: ended.and_then(|it| it.message.clone()).filter(|it| !it.is_empty()),
        ip: status.pod_ip,
        host_ip: status.host_ip.unwrap_or_default(),
        reference,
        named_ports,
        listing,
        gateway,
        mistakes,
    }
}

fn gateway(object: &core::Pod) -> Option<(ServiceKind, String)> {
    let [kind, name] =
        [GATEWAY_KIND, GATEWAY_NAME].map(|key| object.annotations().get(&prefixed(key)));
    Some((kind?.parse().ok().filter(|it: &ServiceKind| it.is_gateway())?, name?.clone()))
}

/// As the pod was admitted, if its annotations have since been spoilt.
fn listing(object: &core::Pod, datacenter: &str) -> (Listing, Vec<String>) {
    let read = |mut own: BTreeMap<String, String>| {
        // Its rules were fixed when it started.
        own.insert(
            "transparent-proxy".into(),
            object.annotations().contains_key(&prefixed(TRANSPARENT_STATUS)).to_string(),
        );
        let mut given = Annotations::new(own, BTreeMap::new());
        (Listing::read(&mut given, object, datacenter), given.mistakes)
    };
    let own = unprefixed(object.annotations());
    let (listing, mistakes) = read(own.clone());
    let original = own.get(ORIGINAL_POD).filter(|_| !mistakes.is_empty());
    match original.and_then(|it| serde_json::from_str::<core::Pod>(it).ok()) {
        Some(original) => (
            Listing {
                scrape_port: listing.scrape_port,
                ..read(unprefixed(original.annotations())).0
            },
            mistakes,
        ),
        None => (listing, mistakes),
    }
}

fn service(object: core::Service) -> Service {
    let is_ignored = object
        .labels()
        .get(&prefixed("service-ignore"))
        .is_some_and(|it| parse_bool(it) == Ok(true));
    let spec = object.spec.unwrap_or_default();
    let ports = spec.ports.into_iter().flatten();
    Service {
        is_ignored,
        // An ExternalName's selector selects nothing.
        selector: spec.selector.filter(|_| spec.external_name.is_none()).unwrap_or_default(),
        cluster_ip: spec.cluster_ip.filter(|it| it.parse::<std::net::IpAddr>().is_ok()),
        ports: ports
            .map(|it| (it.port, it.target_port.unwrap_or(IntOrString::Int(it.port))))
            .collect(),
    }
}

fn slice(object: EndpointSlice) -> Slice {
    let service = object.labels().get("kubernetes.io/service-name").cloned().unwrap_or_default();
    let pods = object.endpoints.into_iter().filter_map(|endpoint| {
        let target = endpoint.target_ref.filter(|it| it.kind.as_deref() == Some("Pod"))?;
        Some((
            target.name?,
            (target.uid?, endpoint.conditions.and_then(|it| it.ready) != Some(false)),
        ))
    });
    Slice { service, pods: pods.collect() }
}

fn locality(object: core::Node) -> Option<Locality> {
    let label =
        |name: &str| object.labels().get(&format!("topology.kubernetes.io/{name}")).cloned();
    Some(Locality { region: label("region")?, zone: label("zone").unwrap_or_default() })
}
