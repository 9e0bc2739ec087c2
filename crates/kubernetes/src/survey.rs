//! One look at the cluster, for the doctor. The controllers' own plans say what they make of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, Service};
use kube::api::ListParams;
use kube::runtime::watcher::Event;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::pods::{MANAGED_BY, prefixed};
use crate::sync::ToCatalog;
use crate::{PREFIX, endpoints, sync};

#[derive(Debug, Default)]
pub struct Survey {
    pub node_addresses: BTreeSet<String>,
    pub node_ports: Vec<NodePort>,
    pub crowds: Vec<Crowd>,
    /// `None` if nothing syncs Services to the catalog.
    pub sync: Option<Vec<Remark>>,
}

#[derive(Debug)]
pub struct NodePort {
    pub namespace: String,
    pub name: String,
    /// Under which it may have been registered.
    pub catalog_names: BTreeSet<String>,
    pub ports: Vec<u16>,
    /// Its `service-port`.
    pub annotation: Option<String>,
}

/// Mesh pods that the same several Services select.
#[derive(Debug)]
pub struct Crowd {
    pub namespace: String,
    pub pods: Vec<String>,
    /// The one that they are registered under, or else the first.
    pub kept: String,
    pub others: Vec<String>,
}

/// What catalog sync has to say of a Service.
#[derive(Debug)]
pub struct Remark {
    pub namespace: String,
    pub name: String,
    /// False if it is what somebody asked for.
    pub is_warning: bool,
    pub text: String,
    /// The one at fault, without its prefix.
    pub annotation: Option<String>,
}

async fn list<K>(client: &Client, labels: &str) -> Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let listed = Api::<K>::all(client.clone()).list(&ListParams::default().labels(labels)).await;
    Ok(listed.with_context(|| format!("cannot list {}", K::plural(&())))?.items)
}

fn events<K: Clone, U>(objects: &[K], update: fn(Box<Event<K>>) -> U) -> impl Iterator<Item = U> {
    objects.iter().map(move |object| update(Box::new(Event::Apply(object.clone()))))
}

/// `options` reads catalog sync's from the words of its command line.
pub async fn take(
    client: &Client,
    options: impl Fn(&[String]) -> Option<ToCatalog>,
) -> Result<Survey> {
    let injected = format!("{}={}", prefixed(MANAGED_BY.0), MANAGED_BY.1);
    let (services, slices, nodes, pods, deployments) = tokio::try_join!(
        list::<Service>(client, ""),
        list(client, ""),
        list::<Node>(client, ""),
        list(client, &injected),
        list::<Deployment>(client, "component=sync-catalog"),
    )?;
    let mut mesh = endpoints::Objects::default();
    let updates = (events(&pods, endpoints::Update::Pod)
        .chain(events(&services, endpoints::Update::Service)))
    .chain(events(&slices, endpoints::Update::Slice));
    updates.for_each(|update| drop(mesh.apply(update, "")));

    let mut synced = sync::Objects::default();
    let updates = (events(&services, sync::Update::Service)
        .chain(events(&slices, sync::Update::Slice)))
    .chain(events(&nodes, sync::Update::Node));
    updates.for_each(|update| drop(synced.apply(update)));
    let options = deployments.iter().find_map(|deployment| options(&command_line(deployment)));

    let addresses = nodes
        .iter()
        .flat_map(|node| node.status.iter().flat_map(|it| it.addresses.iter().flatten()));
    Ok(Survey {
        node_addresses: addresses.map(|it| it.address.clone()).collect(),
        node_ports: services.iter().filter_map(|it| node_port(it, options.as_ref())).collect(),
        crowds: crowds(&mesh),
        sync: options
            .map(|options| services.iter().flat_map(|it| remarks(it, &synced, &options)).collect()),
    })
}

/// consul-k8s has it all in one script for a shell.
fn command_line(deployment: &Deployment) -> Vec<String> {
    let pods = deployment.spec.iter().filter_map(|spec| spec.template.spec.as_ref());
    let containers = pods.flat_map(|pod| &pod.containers);
    let words = containers.flat_map(|it| it.command.iter().chain(&it.args).flatten());
    words.flat_map(|word| shlex::split(word).unwrap_or_default()).collect()
}

fn node_port(service: &Service, options: Option<&ToCatalog>) -> Option<NodePort> {
    let spec = service.spec.as_ref().filter(|spec| spec.type_.as_deref() == Some("NodePort"))?;
    let (namespace, name) = (service.namespace()?, service.name_any());
    let annotation = |key| service.annotations().get(&prefixed(key)).cloned();
    let prefix = options.map_or("", |options| &options.prefix);
    let usual = [format!("{prefix}{name}"), format!("{prefix}{name}-{namespace}"), name.clone()];
    Some(NodePort {
        catalog_names: annotation("service-name").map_or(usual.into(), |name| [name].into()),
        ports: spec.ports.iter().flatten().filter_map(|it| it.node_port?.try_into().ok()).collect(),
        annotation: annotation("service-port"),
        namespace,
        name,
    })
}

fn crowds(objects: &endpoints::Objects) -> Vec<Crowd> {
    let mut pods_by_services = BTreeMap::<_, Vec<_>>::new();
    let (node_meta, now) = (&Default::default(), k8s_openapi::jiff::Timestamp::now());
    let context = endpoints::Context { objects, cluster: "", node_meta, now };
    for (key, pod) in objects.pods.items() {
        let plan = endpoints::plan(key, pod, &context);
        if plan.notices.iter().any(|notice| notice.reason == "SeveralServices") {
            let services = objects.services_of(key, pod).into_iter().filter(|it| !it.1.is_ignored);
            let mut names = Vec::from_iter(services.map(|it| it.0.to_owned()));
            names
                .sort_by_key(|name| plan.members.iter().all(|member| member.service.name != *name));
            pods_by_services
                .entry((key.namespace.clone(), names))
                .or_default()
                .push(key.name.clone());
        }
    }
    let crowd = |((namespace, names), pods): ((String, Vec<String>), _)| {
        let (kept, others) = names.split_first()?;
        Some(Crowd { namespace, pods, kept: kept.clone(), others: others.into() })
    };
    pods_by_services.into_iter().filter_map(crowd).collect()
}

fn remarks(service: &Service, objects: &sync::Objects, options: &ToCatalog) -> Vec<Remark> {
    let key = crate::mirror::Key::of(service);
    let remark = |notice: crate::notices::Notice| {
        let named =
            notice.note.strip_prefix("The annotation ").and_then(|it| it.strip_prefix(PREFIX));
        Remark {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            is_warning: notice.is_warning,
            annotation: named.and_then(|rest| Some(rest.split_once(':')?.0.to_owned())),
            text: notice.note,
        }
    };
    // Ingresses are not listed, and without them a Service has its pods.
    let options = ToCatalog { ingress: None, ..options.clone() };
    sync::plan(&key, objects, &options, None).notices.into_iter().map(remark).collect()
}
