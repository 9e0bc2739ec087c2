//! The cluster, as far as its gateways depend on it.

use std::collections::BTreeMap;

use futures_util::stream::{self, LocalBoxStream, Stream, StreamExt};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use kube::runtime::conditions::is_crd_established;
use kube::runtime::wait::await_condition;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;
use serde_json::Value;

use super::kinds::Kind;
use crate::mirror::{Key, Mirror, watch_some};
use crate::persist;

/// Of whatever the controller makes for a Gateway.
pub const MANAGED: &str = "gateway.consul.hashicorp.com/managed";

#[derive(Default, PartialEq)]
pub struct Object {
    /// Of its kind, as it was read.
    pub api_version: String,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub created: Timestamp,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// A Secret's `data`.
    pub spec: Value,
    pub status: Value,
}

#[derive(Default)]
pub struct Objects(BTreeMap<Kind, Mirror<Object>>);

impl Object {
    pub fn read<'a, T: Deserialize<'a> + Default>(&'a self) -> Result<T, String> {
        read(&self.spec)
    }
}

/// `null` is the default.
pub fn read<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> Result<T, String> {
    serde_path_to_error::deserialize::<_, Option<T>>(value)
        .map(Option::unwrap_or_default)
        .map_err(|error| error.to_string())
}

impl Objects {
    /// Until then, what is missing may only be yet to come.
    pub fn is_listed(&self) -> bool {
        Kind::all().all(|kind| self.0.get(&kind).is_some_and(Mirror::is_listed))
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Object> {
        self.0.get(&kind)?.items().get(key)
    }

    /// Of a kind that has no namespaces.
    pub fn named(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.get(kind, &Key::default().beside(name))
    }

    /// The oldest first.
    pub fn all(&self, kind: Kind) -> Vec<(&Key, &Object)> {
        let mut all = Vec::from_iter(self.0.get(&kind).into_iter().flat_map(Mirror::items));
        all.sort_by_key(|(_, object)| object.created);
        all
    }

    pub fn beside(&self, kind: Kind, key: &Key) -> impl Iterator<Item = &Object> {
        self.0
            .get(&kind)
            .into_iter()
            .flat_map(|mirror| mirror.in_namespace(key))
            .map(|(_, object)| object)
    }

    /// Returns whether anything that matters has changed.
    pub fn apply(&mut self, kind: Kind, event: Event<DynamicObject>) -> bool {
        let is_end = matches!(event, Event::InitDone);
        !self.0.entry(kind).or_default().apply(event, |object| digest(kind, object)).is_empty()
            || is_end
    }
}

fn digest(kind: Kind, mut object: DynamicObject) -> Object {
    let labels = object.labels().clone();
    if matches!(kind, Kind::Namespace | Kind::Service) && !labels.contains_key(MANAGED) {
        return Object { labels, ..Object::default() };
    }
    let mut take = |field| object.data.get_mut(field).map(Value::take).unwrap_or_default();
    let (spec, status) = (take(if kind == Kind::Secret { "data" } else { "spec" }), take("status"));
    let metadata = object.metadata;
    Object {
        api_version: object.types.map(|it| it.api_version).unwrap_or_default(),
        uid: metadata.uid.unwrap_or_default(),
        version: metadata.resource_version.unwrap_or_default(),
        generation: metadata.generation.unwrap_or_default(),
        created: metadata.creation_timestamp.map(|it| it.0).unwrap_or_default(),
        annotations: metadata.annotations.unwrap_or_default(),
        labels,
        spec,
        status,
    }
}

pub fn updates(client: &Client) -> impl Stream<Item = (Kind, Event<DynamicObject>)> {
    stream::select_all(Kind::all().map(|kind| events(client, kind).map(move |event| (kind, event))))
}

/// A kind that is not defined has no objects, until it is.
fn events(client: &Client, kind: Kind) -> LocalBoxStream<'_, Event<DynamicObject>> {
    let config = match kind {
        Kind::Secret => Config::default().fields("type=kubernetes.io/tls"),
        Kind::ServiceAccount | Kind::Deployment => Config::default().labels(MANAGED),
        _ => Config::default(),
    };
    if Kind::BUILT_IN.contains(&kind) {
        return watch_some(kind.api(client, kind.describe().version, ""), config).boxed_local();
    }
    let none = async move {
        let definitions = Api::<CustomResourceDefinition>::all(client.clone());
        let find = async || Ok(definitions.get_metadata_opt(&kind.definition_name()).await?);
        stream::iter(persist("read a definition", find).await.is_none().then_some(Event::InitDone))
    };
    let later = async move {
        watch_some(kind.api(client, &served_version(client, kind).await, ""), config)
    };
    stream::once(none).flatten().chain(stream::once(later).flatten()).boxed_local()
}

/// Waits for the kind to be defined. The version that it is stored as outlasts upgrades best.
pub async fn served_version(client: &Client, kind: Kind) -> String {
    let (definitions, name) =
        (Api::<CustomResourceDefinition>::all(client.clone()), kind.definition_name());
    let find = async || {
        let definition = await_condition(definitions.clone(), &name, is_crd_established()).await?;
        let served = definition.into_iter().flat_map(|it| it.spec.versions).filter(|it| it.served);
        served
            .max_by_key(|it| it.storage)
            .map(|it| it.name)
            .ok_or_else(|| anyhow::anyhow!("{name} serves no version"))
    };
    persist("wait for a definition", find).await
}
