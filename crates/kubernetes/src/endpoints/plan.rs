//! Which entries one pod should have in the catalog, and what its owner should be told.

use std::cmp::Reverse;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tribune_model::{
    self as model, CLUSTER_ADDRESS, Meta, Node, Proxy, ServiceAddress, ServiceKind,
};

use super::catalog::{CLUSTER, Entry, SYNTHETIC, virtual_node};
use super::objects::{Objects, Pod, Service};
use crate::PREFIX;
use crate::directory::Member;
use crate::mirror::Key;
use crate::notices::Notice;
use crate::pods::{MANAGED_BY, STATUS_PORT};

/// Where sidecars reach a terminating gateway.
const TERMINATING_PORT: u16 = 8443;

/// `kubectl apply` may make a pod a moment before its Service.
const SETTLING: SignedDuration = SignedDuration::from_secs(3);
/// How long a pod that should have gone is kept, as on a node that has vanished.
const OVERDUE: SignedDuration = SignedDuration::from_secs(30);

pub struct Context<'a> {
    pub objects: &'a Objects,
    /// Tells this cluster's entries from those of others in the datacenter.
    pub cluster: &'a str,
    pub node_meta: &'a Meta,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct Plan {
    pub entries: Vec<Entry>,
    pub members: Vec<Member>,
    pub notices: Vec<Notice>,
    /// When it will differ, even if nothing else changes.
    pub until: Option<Timestamp>,
}

impl Plan {
    pub fn excluded(reason: &str) -> Self {
        let note = format!("The pod is not registered, since {reason}");
        Self { notices: vec![Notice::warning("NamespaceExcluded", note)], ..Self::default() }
    }
}

/// A Service's name, the Service, and whether the pod is ready in it.
type Membership<'a> = (&'a str, &'a Service, bool);

struct Planner<'a> {
    key: &'a Key,
    pod: &'a Pod,
    context: &'a Context<'a>,
    plan: Plan,
}

pub fn plan(key: &Key, pod: &Pod, context: &Context) -> Plan {
    let overdue = pod.deleted.and_then(|at| at.checked_add(OVERDUE).ok());
    if pod.is_finished || overdue.is_some_and(|at| at <= context.now) {
        return Plan::default();
    }
    let mut planner =
        Planner { key, pod, context, plan: Plan { until: overdue, ..Plan::default() } };
    for mistake in &pod.mistakes {
        planner.warn(
            "InvalidAnnotation",
            format!("The pod stays registered as it was admitted, because of {mistake}"),
        );
    }
    let services = context.objects.services_of(key, pod);
    if let Some((kind, name)) = &pod.gateway {
        planner.register_gateway(*kind, name);
    } else if pod.listing.is_multi_port() {
        for (position, name) in pod.listing.names.iter().enumerate() {
            planner.require(&services, name, "connect-service", position);
        }
    } else if let Some(name) = &pod.listing.only_service {
        planner.require(&services, name, "kubernetes-service", 0);
    } else {
        planner.choose(services);
    }
    planner.plan
}

impl Planner<'_> {
    fn require(&mut self, services: &[Membership], name: &str, annotation: &str, position: usize) {
        let fault = match services.iter().find(|(it, ..)| *it == name) {
            Some(member) if !member.1.is_ignored => return self.register(position, Some(*member)),
            Some(_) => format!("has the label {PREFIX}service-ignore: remove that"),
            None => "does not exist, or does not select it".into(),
        };
        self.warn("NoService", format!("The pod is not registered as long as the Service {name}, which its {annotation} names, {fault}"));
    }

    fn choose(&mut self, services: Vec<Membership>) {
        let (ignored, services): (Vec<_>, Vec<_>) =
            services.into_iter().partition(|it| it.1.is_ignored);
        let (pod, name) = (self.pod, self.pod.listing.names.first());
        match (&services[..], &pod.started_with) {
            // Its name is its identity, and the Service that it started with may be back in a moment.
            ([only], Some(service)) if name.is_none() && only.0 != service => self.warn("NoService", format!("The pod is not registered, since its Service {service} is gone, is ignored or no longer selects it. To rename it, annotate it with {PREFIX}kubernetes-service: {}", only.0)),
            ([only], _) => self.register(0, Some(*only)),
            ([], Some(service)) => self.warn("NoService", format!("The pod is not registered, since its Service {service} is gone, is ignored or no longer selects it")),
            ([], None) if name.is_none() && !ignored.is_empty() => self.warn(
                "NoService",
                format!("The pod cannot start: only Services with the label service-ignore select it ({}). Add one without it, or make the pod a client by naming it with {PREFIX}connect-service", names(&ignored)),
            ),
            ([], None) => match pod.created.checked_add(SETTLING) {
                Ok(settled) if name.is_none() && settled > self.context.now => self.plan.until = Some(settled),
                _ => self.register(0, None),
            },
            (several, earlier) => {
                // One more Service must not take a running pod out of the mesh.
                let named = |wanted: Option<&String>| several.iter().find(|it| Some(it.0) == wanted.map(String::as_str));
                let port = pod.listing.ports.first().copied().unwrap_or_default();
                let fit = |it: &&Membership| Reverse(cluster_address(it.1, pod, port).map(|it| it.port != 0));
                let any = || several.iter().min_by_key(fit);
                let chosen = named(earlier.as_ref()).or_else(|| name.and_then(|_| named(name).or_else(any)));
                let outcome = chosen.map_or("it cannot start".into(), |it| format!("only {} leads to it in the mesh", it.0));
                self.warn(
                    "SeveralServices",
                    format!("Several Services select this pod ({}), so {outcome}. Either annotate the pod with {PREFIX}kubernetes-service: <the one to register>, or label the others {PREFIX}service-ignore: \"true\"", names(several)),
                );
                chosen.into_iter().for_each(|member| self.register(0, Some(*member)));
            }
        }
    }

    fn warn(&mut self, reason: &'static str, note: String) {
        self.plan.notices.push(Notice::warning(reason, note));
    }

    /// With no Service it is a client, and has only a proxy, with no port: a Job that shares an
    /// account with a Deployment must not be sent its traffic.
    fn register(&mut self, position: usize, member: Option<Membership>) {
        let (key, pod) = (self.key, self.pod);
        let Some(ip) = &pod.ip else { return };
        let name = pod
            .listing
            .names
            .get(position)
            .map(String::as_str)
            .or(member.map(|it| it.0))
            .unwrap_or(&pod.account);
        let port = pod.listing.ports.get(position).copied().unwrap_or_default();
        let mut service = model::Service {
            id: format!("{}-{name}", key.name),
            name: name.into(),
            address: ip.clone(),
            port,
            tags: pod.listing.tags.iter().map(|tag| self.with_pod_name(tag)).collect(),
            meta: Some(self.meta(member)),
            locality: self.context.objects.node(&pod.node).cloned().flatten().map(Box::new),
            ..model::Service::default()
        };
        let cluster_address = member
            .filter(|_| pod.listing.is_transparent)
            .and_then(|it| cluster_address(it.1, pod, port));
        service.tagged_addresses.extend(cluster_address.map(|it| (CLUSTER_ADDRESS.into(), it)));
        let model::Service { kind, name, port, mut proxy, .. } = pod.listing.proxy(position, name);
        proxy
            .iter_mut()
            .filter(|_| member.is_some())
            .for_each(|it| it.destination_service_id.clone_from(&service.id));
        let id = format!("{}-sidecar-proxy", service.id);
        let sidecar = model::Service {
            kind,
            id,
            name,
            port: member.map_or(0, |_| port),
            proxy,
            ..service.clone()
        };

        self.plan.members.extend(member.map(|(own, found, _)| Member {
            service: key.beside(own),
            name: service.name.clone(),
            ports: ports_to(found, pod, service.port).collect(),
        }));
        // A rollout deletes the old pod as soon as the new one is ready, before any slice says so.
        let is_ready = pod.is_ready || member.is_some_and(|it| it.2);
        self.add(member.map(|_| service).into_iter().chain([sidecar]), is_ready);
    }

    fn register_gateway(&mut self, kind: ServiceKind, name: &str) {
        let Some(ip) = &self.pod.ip else { return };
        let mut config = self.pod.listing.proxy(0, name).proxy.unwrap_or_default().config;
        // On every address, so that `kubectl port-forward` reaches it too.
        let any = if ip.contains(':') { "::" } else { "0.0.0.0" };
        config.insert(
            "envoy_gateway_bind_addresses".into(),
            serde_json::json!({"all": {"address": any}}),
        );
        let service = model::Service {
            kind,
            id: self.key.name.clone(),
            name: name.into(),
            address: ip.clone(),
            port: if kind == ServiceKind::TerminatingGateway {
                TERMINATING_PORT
            } else {
                STATUS_PORT
            },
            meta: Some(self.meta(None)),
            proxy: Some(Box::new(Proxy { config, ..Proxy::default() })),
            ..model::Service::default()
        };
        self.add([service], self.pod.is_ready);
    }

    fn add(&mut self, services: impl IntoIterator<Item = model::Service>, is_ready: bool) {
        let (key, pod) = (self.key, self.pod);
        let trouble = pod.deleted.map(|_| "terminating").or((!is_ready).then_some("not ready"));
        let trouble = trouble.map(|it| format!("Pod \"{key}\" is {it}"));
        for service in services {
            let check_id = format!("{}/{}", key.namespace, service.id);
            self.plan.entries.push(Entry {
                node: self.node(),
                service,
                check_id,
                trouble: trouble.clone(),
            });
        }
    }

    fn with_pod_name(&self, text: &str) -> String {
        if text == "$POD_NAME" { self.key.name.clone() } else { text.into() }
    }

    /// The pod's own cannot replace those by which it is found.
    fn meta(&self, member: Option<Membership>) -> Meta {
        let own = self
            .pod
            .listing
            .meta
            .iter()
            .map(|(key, value)| (key.clone(), self.with_pod_name(value)));
        let fixed = [
            ("pod-name", self.key.name.as_str()),
            ("pod-uid", &self.pod.uid),
            ("k8s-service-name", member.map_or("", |it| it.0)),
            ("k8s-namespace", &self.key.namespace),
            ("managed-by", MANAGED_BY.1),
            SYNTHETIC,
            (CLUSTER, self.context.cluster),
        ];
        own.chain(fixed.map(|(key, value)| (key.into(), value.into()))).collect()
    }

    fn node(&self) -> Node {
        let mut meta = self.context.node_meta.clone();
        meta.extend(
            [SYNTHETIC, (CLUSTER, self.context.cluster)]
                .map(|(key, value)| (key.into(), value.into())),
        );
        Node {
            name: virtual_node(&self.pod.node),
            address: self.pod.host_ip.clone(),
            meta: Some(meta),
            ..Node::default()
        }
    }
}

/// With the Service's port that leads to the pod's `port`, or 0.
fn cluster_address(service: &Service, pod: &Pod, port: u16) -> Option<ServiceAddress> {
    let own = ports_to(service, pod, port).next().and_then(|it| it.try_into().ok());
    Some(ServiceAddress { address: service.cluster_ip.clone()?, port: own.unwrap_or(0) })
}

fn ports_to(service: &Service, pod: &Pod, port: u16) -> impl Iterator<Item = i32> {
    let leads_there = move |target: &IntOrString| match target {
        IntOrString::Int(number) => *number == i32::from(port),
        IntOrString::String(name) => pod.named_ports.get(name) == Some(&port.into()),
    };
    service.ports.iter().filter(move |(_, target)| leads_there(target)).map(|(own, _)| *own)
}

fn names(services: &[Membership]) -> String {
    Vec::from_iter(services.iter().take(8).map(|it| it.0)).join(", ")
}
