//! A local copy of what matters in each object of one kind.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug};

use futures_util::{Stream, StreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }

    /// Another object in its namespace.
    pub fn beside(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// It outlasts any outage, and lists again if it has missed something.
pub fn watch<K>(api: Api<K>) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watch_labelled(api, "")
}

pub fn watch_labelled<K>(
    api: Api<K>,
    selector: &str,
) -> impl Stream<Item = Event<K>> + Send + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watch_some(api, watcher::Config::default().labels(selector))
}

pub fn watch_some<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = Event<K>> + Send + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let path = api.resource_url().to_owned();
    let events = watcher::watcher(api, config).default_backoff();
    events.filter_map(move |event| {
        std::future::ready(
            event.inspect_err(|error| tracing::warn!(%error, "cannot watch {path}")).ok(),
        )
    })
}

/// While it lists again, it keeps all that it had.
pub struct Mirror<T> {
    items: BTreeMap<Key, T>,
    /// What the listing under way has yet to show.
    unconfirmed: BTreeSet<Key>,
    is_listed: bool,
}

pub struct Change<T> {
    pub key: Key,
    pub old: Option<T>,
}

impl<T> Default for Mirror<T> {
    fn default() -> Self {
        Self { items: BTreeMap::new(), unconfirmed: BTreeSet::new(), is_listed: false }
    }
}

impl<T: PartialEq> Mirror<T> {
    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    pub fn items(&self) -> &BTreeMap<Key, T> {
        &self.items
    }

    /// Those in the namespace of `key`.
    pub fn in_namespace(&self, key: &Key) -> impl Iterator<Item = (&Key, &T)> + use<'_, T> {
        let first = key.beside("");
        self.items.range(first.clone()..).take_while(move |(it, _)| it.namespace == first.namespace)
    }

    pub fn apply<K: Resource>(
        &mut self,
        event: Event<K>,
        digest: impl Fn(K) -> T,
    ) -> Vec<Change<T>> {
        let gone = match event {
            Event::Apply(object) | Event::InitApply(object) => {
                let (key, new) = (Key::of(&object), digest(object));
                self.unconfirmed.remove(&key);
                let is_new = self.items.get(&key) != Some(&new);
                return Vec::from_iter(
                    is_new.then(|| Change { old: self.items.insert(key.clone(), new), key }),
                );
            }
            Event::Delete(object) => [Key::of(&object)].into(),
            Event::Init => {
                self.unconfirmed = self.items.keys().cloned().collect();
                BTreeSet::new()
            }
            Event::InitDone => {
                self.is_listed = true;
                std::mem::take(&mut self.unconfirmed)
            }
        };
        gone.into_iter().map(|key| Change { old: self.items.remove(&key), key }).collect()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;

    use super::*;

    #[test]
    fn only_a_finished_listing_removes_what_it_lacks() {
        let node = |name| {
            serde_json::from_value::<Node>(serde_json::json!({"metadata": {"name": name}})).unwrap()
        };
        let mut mirror = Mirror::default();
        let mut apply =
            |event| Vec::from_iter(mirror.apply(event, drop).into_iter().map(|it| it.key.name));
        assert_eq!(
            [apply(Event::Apply(node("a"))), apply(Event::Apply(node("b")))].concat(),
            ["a", "b"]
        );
        for event in
            [Event::Init, Event::InitApply(node("b")), Event::Init, Event::InitApply(node("a"))]
        {
            assert_eq!(apply(event), [""; 0]);
        }
        assert_eq!(apply(Event::InitDone), ["b"]);
    }
}
