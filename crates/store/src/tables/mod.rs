//! Records and their secondary indexes. A table keeps its indexes true, and knows no other rule.

mod catalog;
mod kv;
mod marks;
mod queries;
mod sessions;
mod tags;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

pub(crate) use catalog::Catalog;
pub(crate) use kv::Kv;
pub(crate) use marks::{Mark, Marks};
pub(crate) use queries::Queries;
pub(crate) use sessions::Sessions;
pub(crate) use tags::ServiceTags;

/// A key that is cheap to clone, as each write does to its neighbours in the tree.
pub(crate) type Id = Arc<str>;

/// A secondary index. `V::default()` must be the least `V`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MultiMap<K: Ord + Clone, V: Ord + Clone>(OrdSet<(K, V)>);

impl<K: Ord + Clone, V: Ord + Clone> Default for MultiMap<K, V> {
    fn default() -> Self {
        Self(OrdSet::new())
    }
}

impl<K: Ord + Clone, V: Ord + Clone + Default> MultiMap<K, V> {
    pub fn get(&self, key: K) -> impl Iterator<Item = &V> {
        let start = (key.clone(), V::default());
        self.0.range(start..).take_while(move |(k, _)| *k == key).map(|(_, value)| value)
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.0.insert((key, value));
    }

    pub fn remove(&mut self, key: K, value: V) {
        self.0.remove(&(key, value));
    }
}

/// The values whose key is a pair that starts with `first`.
fn with_first<K, V>(map: &OrdMap<(K, Id), V>, first: K) -> impl Iterator<Item = &V>
where
    K: Ord + Clone,
    V: Clone,
{
    let start = (first.clone(), Id::default());
    map.range(start..).take_while(move |((k, _), _)| *k == first).map(|(_, value)| value)
}

pub(crate) fn with_prefix<'a, V: Clone>(
    map: &'a OrdMap<Id, V>,
    prefix: &'a str,
) -> impl Iterator<Item = &'a V> {
    let from_prefix = map.range(Id::from(prefix)..);
    from_prefix.take_while(move |(key, _)| key.starts_with(prefix)).map(|(_, value)| value)
}
