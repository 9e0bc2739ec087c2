//! Config entries, and the intentions that were a table of their own before Consul 1.9.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tribune_model::{
    ConfigEntry, DefaultTenant, EntryBody, Intention, ServiceIntentions, ServiceName, WILDCARD,
};

use super::document::{decode, take, text};
use super::{Reader, Verdict};

impl Reader {
    pub(super) fn entry(&mut self, mut record: Value) -> Verdict {
        // Consul derives these, and so does tribune.
        take(&mut record, "Status");
        match text(&record["Kind"]) {
            "bound-api-gateway" => return Ok(()),
            "proxy-defaults" => drop(take(&mut record, "Protocol")),
            "service-intentions" => return self.intentions_entry(record),
            _ => {}
        }
        entry(record).map(|entry| self.import.entry(entry))
    }

    /// To leave all of it out could let in those whom it denies.
    fn intentions_entry(&mut self, mut record: Value) -> Verdict {
        let Value::Array(mut sources) = take(&mut record, "Sources") else { return Ok(()) };
        let count = sources.len();
        sources.retain(is_local);
        let with = |sources: Vec<Value>, mut record: Value| {
            record["Sources"] = sources.into();
            entry(record)
        };
        match with(sources.clone(), record.clone()) {
            Ok(entry) => self.import.entry(entry),
            Err(_) if sources.is_empty() => {}
            Err(fault) => {
                take(&mut record, "JWT");
                let denial = |source: &Value| json!({"Name": source["Name"], "Action": "deny"});
                self.import.entry(with(sources.iter().map(denial).collect(), record)?);
                return Err(format!("it denies all of its sources instead: {fault}"));
            }
        }
        match count - sources.len() {
            0 => Ok(()),
            remote => Err(format!("{remote} of its sources are in peers or other namespaces")),
        }
    }
}

fn is_local(source: &Value) -> bool {
    let is_default = |field| DefaultTenant::require(text(&source[field])).is_ok();
    ["Peer", "SamenessGroup"].into_iter().all(|field| text(&source[field]).is_empty())
        && ["Namespace", "Partition"].into_iter().all(is_default)
}

fn entry(record: Value) -> Result<ConfigEntry, String> {
    let create_index = record["CreateIndex"].as_u64().unwrap_or_default();
    let Value::Object(fields) = record else { return Err("it cannot be read".into()) };
    let entry = ConfigEntry::from_stored(fields).map_err(|error| error.to_string())?;
    Ok(ConfigEntry { create_index, ..entry })
}

/// By destination, then source.
#[derive(Default)]
pub(super) struct Intentions(BTreeMap<ServiceName, BTreeMap<ServiceName, Intention>>);

impl Intentions {
    pub fn add(&mut self, mut record: Value) -> Verdict {
        // With one namespace, `*/*` means what `*` does.
        for field in ["SourceNS", "DestinationNS"] {
            if record[field] == WILDCARD {
                take(&mut record, field);
            }
        }
        let mut new: Intention = decode(record)?;
        new.normalize()?;
        let sources = self.0.entry(ServiceName::new(&new.destination_name)).or_default();
        let source = ServiceName::new(&new.source_name);
        let Some(old) = sources.remove(&source) else {
            sources.insert(source, new);
            return Ok(());
        };
        sources.insert(source, if old.precedence >= new.precedence { old } else { new });
        Err("two intentions have these names; the one that took precedence is kept".into())
    }

    pub fn into_entries(self) -> impl Iterator<Item = ConfigEntry> {
        self.0.into_values().filter_map(|sources| {
            let all = || sources.values();
            let name = &all().next()?.destination_name;
            let sources = all().map(Intention::source).collect();
            let mut intentions = ServiceIntentions { sources, ..ServiceIntentions::default() };
            intentions.rank(name).ok()?;
            Some(ConfigEntry {
                create_index: all().map(|it| it.create_index).min()?,
                modify_index: all().map(|it| it.modify_index).max()?,
                ..ConfigEntry::new(name, EntryBody::ServiceIntentions(intentions))
            })
        })
    }
}
