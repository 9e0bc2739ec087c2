//! Which service names and tags are in use, so that listing them does not visit every instance.

use std::collections::{BTreeMap, BTreeSet};

use imbl::OrdMap;
use tribune_model::Service;

use super::Id;

/// How many instances have each name (under `None`), and each tag with that name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ServiceTags(OrdMap<Key, usize>);

type Key = (Id, Option<Id>);

fn keys(service: &Service) -> BTreeSet<Key> {
    let name = Id::from(service.name.as_str());
    let tags = service.tags.iter().map(|tag| Some(tag.as_str().into()));
    tags.chain([None]).map(|tag| (name.clone(), tag)).collect()
}

impl ServiceTags {
    pub fn service_count(&self) -> usize {
        self.names().count()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter(|(_, tag)| tag.is_none()).map(|(name, _)| &**name)
    }

    pub fn list(&self) -> BTreeMap<String, Vec<String>> {
        let mut list = BTreeMap::<_, Vec<_>>::new();
        for (name, tag) in self.0.keys() {
            list.entry(name.to_string()).or_default().extend(tag.as_deref().map(String::from));
        }
        list
    }

    /// Whether just one of the two lists has this service's name, or one of its tags.
    pub fn differs_on(&self, other: &Self, service: &Service) -> bool {
        keys(service).iter().any(|key| self.0.contains_key(key) != other.0.contains_key(key))
    }

    pub fn add(&mut self, service: &Service) {
        for key in keys(service) {
            *self.0.entry(key).or_default() += 1;
        }
    }

    pub fn remove(&mut self, service: &Service) {
        for key in keys(service) {
            match self.0.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.0.remove(&key)),
            }
        }
    }
}
