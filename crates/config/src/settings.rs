//! What the user set, typed and located, and Consul's rules for merging it. Defaults are not in here.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::str::FromStr;
use std::time::Duration;

use tribune_model::Opaque;

use crate::finding::Location;
use crate::schema::{Key, Table};

/// The values of one table's keys.
#[derive(Clone)]
pub(crate) struct Settings {
    table: &'static Table,
    values: BTreeMap<&'static str, Setting>,
}

#[derive(Clone)]
pub(crate) struct Setting {
    pub value: Value,
    pub at: Location,
}

#[derive(Clone)]
pub(crate) enum Value {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Duration(Duration),
    List(Vec<Setting>),
    Map(BTreeMap<String, Setting>),
    Record(Settings),
    /// Each block, and where it starts.
    Opaque(Vec<(Opaque, Location)>),
}

impl Setting {
    /// Lists append, maps merge, and anything else is replaced.
    pub fn merge(&mut self, later: Setting) {
        match (&mut self.value, later.value) {
            (Value::List(items), Value::List(more)) if !items.is_empty() => items.extend(more),
            (Value::Map(entries), Value::Map(more)) if !entries.is_empty() => entries.extend(more),
            (Value::Opaque(blocks), Value::Opaque(more)) if !blocks.is_empty() => {
                blocks.extend(more)
            }
            (_, value) => *self = Setting { value, at: later.at },
        }
    }

    pub fn text(&self) -> &str {
        if let Value::Text(text) = &self.value { text } else { "" }
    }

    pub fn duration(&self) -> Option<Duration> {
        if let Value::Duration(duration) = self.value { Some(duration) } else { None }
    }

    pub fn items(&self) -> &[Setting] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(|item| item.text().to_owned()).collect()
    }

    pub fn record(&self) -> Option<&Settings> {
        if let Value::Record(record) = &self.value { Some(record) } else { None }
    }
}

impl Settings {
    pub fn new(table: &'static Table) -> Self {
        Settings { table, values: BTreeMap::new() }
    }

    pub fn table(&self) -> &'static Table {
        self.table
    }

    pub fn merge(&mut self, later: Settings) {
        for (path, setting) in later.values {
            self.merge_one(path, setting);
        }
    }

    pub fn merge_one(&mut self, path: &'static str, later: Setting) {
        match self.values.entry(path) {
            Entry::Occupied(mut earlier) => earlier.get_mut().merge(later),
            Entry::Vacant(vacant) => drop(vacant.insert(later)),
        }
    }

    pub fn remove(&mut self, path: &str) -> Option<Setting> {
        self.values.remove(path)
    }

    /// Forgets the block whose keys start with `prefix`.
    pub fn remove_block(&mut self, prefix: &str) {
        self.values.retain(|path, _| !path.starts_with(prefix));
    }

    /// What is set, in the table's order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Key, &Setting)> {
        self.table.keys.iter().filter_map(|key| Some((key, self.values.get(key.path)?)))
    }

    pub fn get(&self, path: &str) -> Option<&Setting> {
        debug_assert!(self.table.get(path).is_some(), "`{path}` is not in the table");
        self.values.get(path)
    }

    pub fn at(&self, path: &str) -> Option<&Location> {
        self.get(path).map(|setting| &setting.at)
    }

    pub fn bool(&self, path: &str) -> Option<bool> {
        if let Value::Bool(value) = self.get(path)?.value { Some(value) } else { None }
    }

    pub fn is_on(&self, path: &str) -> bool {
        self.bool(path) == Some(true)
    }

    /// The number, if it is set and fits `T`.
    pub fn int<T: TryFrom<i64>>(&self, path: &str) -> Option<T> {
        if let Value::Int(value) = self.get(path)?.value { value.try_into().ok() } else { None }
    }

    /// The text; an empty one counts as unset.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path).map(Setting::text).filter(|text| !text.is_empty())
    }

    pub fn string(&self, path: &str) -> String {
        self.text(path).unwrap_or_default().to_owned()
    }

    pub fn duration(&self, path: &str) -> Option<Duration> {
        self.get(path)?.duration()
    }

    pub fn items(&self, path: &str) -> &[Setting] {
        self.get(path).map(Setting::items).unwrap_or_default()
    }

    pub fn texts(&self, path: &str) -> Vec<String> {
        self.get(path).map(Setting::texts).unwrap_or_default()
    }

    pub fn entries(&self, path: &str) -> impl Iterator<Item = (&String, &Setting)> + use<'_> {
        let map = self.get(path).and_then(|setting| {
            if let Value::Map(map) = &setting.value { Some(map) } else { None }
        });
        map.into_iter().flatten()
    }

    pub fn text_map(&self, path: &str) -> BTreeMap<String, String> {
        self.entries(path)
            .map(|(name, setting)| (name.clone(), setting.text().to_owned()))
            .collect()
    }

    pub fn blocks(&self, path: &str) -> &[(Opaque, Location)] {
        match self.get(path).map(|setting| &setting.value) {
            Some(Value::Opaque(blocks)) => blocks,
            _ => &[],
        }
    }

    /// All the blocks as one.
    pub fn opaque(&self, path: &str) -> Opaque {
        self.blocks(path).iter().flat_map(|(block, _)| block.clone()).collect()
    }

    /// For a key whose kind allows only the words of `T`.
    pub fn choice<T: FromStr + Default>(&self, path: &str) -> T {
        self.string(path).parse().unwrap_or_default()
    }

    pub fn records(&self, path: &str) -> impl Iterator<Item = (&Settings, &Location)> + use<'_> {
        self.items(path).iter().filter_map(|item| Some((item.record()?, &item.at)))
    }
}
