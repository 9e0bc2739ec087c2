//! What differs between two inventories, other than how each version words the same thing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;
use tribune_gostyle::duration;
use tribune_gostyle::json::is_zero;
use tribune_model::Timestamp;

use super::inventory::Inventory;

/// Of a record itself: bookkeeping, what is derived, and what changes from moment to moment.
const IGNORED: [&str; 8] = [
    "CreateIndex",
    "ModifyIndex",
    "Hash",
    "Output",
    "Precedence",
    "Legacy",
    "DefaultAddr",
    "DefaultPort",
];
/// Whose keys are the user's own, so that an empty value is not the same as none.
const MAPS: [&str; 3] = ["Meta", "Config", "TaggedAddresses"];
/// The values of fields whose names end in these are never printed.
const SECRET: [&str; 10] = [
    "Value",
    "SecretID",
    "Token",
    "Config",
    "PrivateKey",
    "Definition",
    "Header",
    "Headers",
    "URI",
    "JSON",
];
const SHOWN_CHARS: usize = 60;

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Difference {
    kind: &'static str,
    name: String,
    change: Change,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Missing,
    Extra,
    Changed,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name, change, fields } = self;
        match change {
            Change::Missing => write!(f, "- {kind} {name:?} is only in the old datacenter"),
            Change::Extra => write!(f, "+ {kind} {name:?} is only in the new datacenter"),
            Change::Changed => write!(f, "~ {kind} {name:?} differs in {}", fields.join("; ")),
        }
    }
}

pub fn compare(old: &Inventory, new: &Inventory) -> Vec<Difference> {
    let records = old.iter().chain(new);
    let keys = records.flat_map(|(kind, records)| records.keys().map(move |name| (*kind, name)));
    let difference = |(kind, name): (&'static str, &String)| {
        let find = |side: &Inventory| Some(leaves(kind, side.get(kind)?.get(name)?));
        let (change, fields) = match (find(old), find(new)) {
            (Some(old), Some(new)) if old == new => return None,
            (Some(old), Some(new)) => (Change::Changed, changed_fields(&old, &new)),
            (Some(_), None) => (Change::Missing, Vec::new()),
            (None, _) => (Change::Extra, Vec::new()),
        };
        Some(Difference { kind, name: name.clone(), change, fields })
    };
    BTreeSet::from_iter(keys).into_iter().filter_map(difference).collect()
}

/// Each value that says something, by its path.
type Leaves = BTreeMap<Vec<String>, Value>;

fn leaves(kind: &str, record: &Value) -> Leaves {
    let mut all = Leaves::new();
    gather(record, &mut Vec::new(), &mut all);
    all.retain(|path, _| !is_ignored(kind, path));
    all
}

fn gather(value: &Value, path: &mut Vec<String>, all: &mut Leaves) {
    let mut descend = |key: String, value| {
        path.push(key);
        gather(value, path, all);
        path.pop();
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, it)| descend(key.clone(), it)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| descend(at.to_string(), it));
        }
        _ if path.iter().rev().skip(1).any(|key| MAPS.contains(&key.as_str())) => {
            all.insert(path.clone(), value.clone());
        }
        _ => {
            let value = canonical(path.last().map_or("", String::as_str), value);
            all.extend((!is_zero(&value)).then(|| (path.clone(), value)));
        }
    }
}

/// Versions differ in how they write times, durations, numbers and the only namespace.
fn canonical(field: &str, value: &Value) -> Value {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| field.ends_with(ending));
    let text = match value {
        Value::String(text) => text,
        Value::Number(number) if field == "Weight" => return number.as_f64().into(),
        _ => return value.clone(),
    };
    let time = text.parse::<Timestamp>().ok().filter(|_| ends_in(&["Time", "At"]));
    let span =
        duration::parse(text).ok().filter(|_| ends_in(&["Timeout", "Interval", "After", "TTL"]));
    match (time, span) {
        (Some(time), _) => (time > Timestamp::UNIX_EPOCH).then(|| time.to_string()).into(),
        (_, Some(span)) => u64::try_from(span.as_nanos()).ok().into(),
        _ if text == "default" && ends_in(&["Namespace", "NS", "Partition"]) => Value::Null,
        _ if text == "*" && ends_in(&["NS"]) => Value::Null,
        _ => value.clone(),
    }
}

fn is_ignored(kind: &str, path: &[String]) -> bool {
    match &Vec::from_iter(path.iter().map(String::as_str))[..] {
        ["Status", ..] => kind == "config-entry",
        // Consul and tribune add these themselves.
        ["Meta" | "TaggedAddresses", key, ..] => {
            key.starts_with("consul-") && kind != "config-entry"
        }
        [field, ..] => IGNORED.contains(field),
        [] => false,
    }
}

fn changed_fields(old: &Leaves, new: &Leaves) -> Vec<String> {
    let paths = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let describe = |path: &Vec<String>| {
        let name = path.join(".").escape_debug().to_string();
        let show = |side: &Leaves| side.get(path).map_or("none".into(), Value::to_string);
        let (old, new) = (show(old), show(new));
        let is_secret = path.iter().any(|key| SECRET.iter().any(|it| key.ends_with(it)));
        match is_secret || old.len().max(new.len()) > SHOWN_CHARS {
            true => name,
            false => format!("{name}, from {old} to {new}"),
        }
    };
    paths.into_iter().filter(|path| old.get(*path) != new.get(*path)).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn differences(old: Value, new: Value) -> String {
        let side = |record| Inventory::from([("thing", [("a".to_owned(), record)].into())]);
        Vec::from_iter(compare(&side(old), &side(new)).iter().map(Difference::to_string)).concat()
    }

    #[test]
    fn wording_is_no_difference() {
        let old = json!({"CreateTime": "2020-01-01T01:00:00+01:00", "ConnectTimeout": 5_000_000_000_u64,
            "Tags": null, "Splits": [{"Weight": 50}], "ModifyIndex": 1, "UpdatedAt": "0001-01-01T00:00:00Z"});
        let new = json!({"CreateTime": "2020-01-01T00:00:00Z", "ConnectTimeout": "5s", "Tags": [],
            "Splits": [{"Weight": 50.0, "Namespace": "default"}], "Meta": {"consul-version": "1"}});
        assert_eq!(differences(old, new), "");
    }

    #[test]
    fn a_difference_is_shown_unless_it_may_be_a_secret() {
        let old = json!({"Port": 80, "SecretID": "a", "Meta": {"empty": ""}, "RequestHeaders": {"Set": {"Key": "c"}}});
        assert_eq!(
            differences(old, json!({"Port": 81, "SecretID": "b"})),
            r#"~ thing "a" differs in Meta.empty, from "" to none; Port, from 80 to 81; RequestHeaders.Set.Key; SecretID"#
        );
    }
}
