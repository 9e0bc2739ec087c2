//! Config entries, and the intentions that were a table of their own before Consul 1.9.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tribune_gostyle::json::is_zero;
use tribune_model::{
    ConfigEntry, DefaultTenant, EntryBody, Intention, ServiceIntentions, ServiceName, WILDCARD,
};

use super::document::{decode, take, text};
use super::{Reader, Verdict};

/// An entry is still of use without these, and what relies on it can stay.
const SEPARABLE: [&str; 5] =
    ["Peering", "EnvoyExtensions", "RateLimits", "FailoverPolicy", "PrioritizeByLocality"];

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
        let mut extensions = record["EnvoyExtensions"].as_array().into_iter().flatten();
        let authorizes = extensions.any(|it| it["Name"] == "builtin/ext-authz");
        let is_closed = authorizes && record["Kind"] == "service-defaults";
        self.closed.extend(is_closed.then(|| closed(&record)).flatten());
        let lost = SEPARABLE.into_iter().filter(|field| !is_zero(&take(&mut record, field)));
        let lost = Vec::from_iter(lost).join(" and ");
        self.import.entry(entry(record)?);
        match (lost.is_empty(), is_closed) {
            (true, _) => Ok(()),
            (_, true) => {
                Err(format!("without its {lost} it would be unguarded, so all are denied"))
            }
            (_, false) => Err(format!("it is kept without its {lost}, which tribune lacks")),
        }
    }

    /// To leave all of it out could let in those whom it denies.
    fn intentions_entry(&mut self, mut record: Value) -> Verdict {
        let Value::Array(mut sources) = take(&mut record, "Sources") else { return Ok(()) };
        let (count, denial) = (sources.len(), closed(&record));
        sources.retain(is_local);
        let remote = count - sources.len();
        if !sources.is_empty() {
            record["Sources"] = sources.into();
            let entry = entry(record).inspect_err(|_| self.closed.extend(denial));
            self.import.entry(entry.map_err(|fault| format!("it denies all instead: {fault}"))?);
        }
        match remote {
            0 => Ok(()),
            _ => Err(format!("{remote} of its sources are in peers or other namespaces")),
        }
    }
}

/// Intentions that let nobody reach the entry's service. `None` if it is no service here.
fn closed(of: &Value) -> Option<ConfigEntry> {
    let sources = json!([{"Name": WILDCARD, "Action": "deny"}]);
    let mut denial = json!({"Kind": "service-intentions", "Sources": sources});
    for field in ["Name", "Namespace", "Partition", "CreateIndex", "ModifyIndex"] {
        denial[field] = of[field].clone();
    }
    entry(denial).ok()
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

    /// Consul ranks one for `*/*` below all for `default/*`, where here a named source would win.
    pub fn drop_outranked(&mut self) -> Vec<String> {
        let any = ServiceName::new(WILDCARD);
        let Some(sources) = self.0.get_mut(&any) else { return Vec::new() };
        let Some(general) = sources.get(&any).cloned() else { return Vec::new() };
        let is_outranked = |_: &_, it: &mut Intention| {
            it.precedence < general.precedence && it.action != general.action
        };
        sources
            .extract_if(.., is_outranked)
            .map(|(_, it)| format!("{}/*", it.source_name))
            .collect()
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
