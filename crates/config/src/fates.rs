//! Reports the settings that this build does not honour, as the key tables say.

use crate::finding::{Bearing, Findings, Location};
use crate::schema::{Fate, Feature, Key, Kind};
use crate::settings::{Setting, Settings, Value};

pub(crate) fn report(settings: &Settings, findings: &mut Findings) {
    let mut groups = Vec::new();
    gather(settings, &mut groups);
    for Group { cause, paths, at } in groups {
        match cause {
            Cause::NoEffect(reason) => no_effect(&paths, at, reason, findings),
            Cause::Needs(Feature { name, fix }) => {
                let needs = if paths.len() == 1 { "needs" } else { "need" };
                findings.bearing(Bearing::Unbuilt).cannot_start(
                    at,
                    format!("{} {needs} {name}, which this build lacks", list(&paths)),
                    fix,
                );
            }
        }
    }
}

pub(crate) fn no_effect(paths: &[&str], at: &Location, reason: &str, findings: &mut Findings) {
    let (has, it) = if paths.len() == 1 { ("has", "it") } else { ("have", "them") };
    findings.bearing(Bearing::Harmless).warn(
        at,
        format!("{} {has} no effect: {reason}", list(paths)),
        format!("remove {it} to silence this"),
    );
}

#[derive(PartialEq)]
enum Cause {
    NoEffect(&'static str),
    Needs(&'static Feature),
}

/// The keys of one file that share a cause.
struct Group<'a> {
    cause: Cause,
    paths: Vec<&'static str>,
    at: &'a Location,
}

fn gather<'a>(settings: &'a Settings, groups: &mut Vec<Group<'a>>) {
    for (key, setting) in settings.iter().filter(|(key, setting)| !is_off(key, setting)) {
        let cause = match key.fate {
            Fate::NoEffect(reason) => Cause::NoEffect(reason),
            Fate::Needs(feature) => Cause::Needs(feature),
            _ => {
                setting
                    .items()
                    .iter()
                    .filter_map(Setting::record)
                    .for_each(|record| gather(record, groups));
                continue;
            }
        };
        match groups
            .iter_mut()
            .find(|group| group.cause == cause && group.at.file() == setting.at.file())
        {
            Some(group) if group.paths.contains(&key.path) => {}
            Some(group) => group.paths.push(key.path),
            None => groups.push(Group { cause, paths: vec![key.path], at: &setting.at }),
        }
    }
}

/// Whether the value asks for nothing, or for what happens anyway.
fn is_off(key: &Key, setting: &Setting) -> bool {
    let harmless = |value: &dyn ToString| key.harmless == Some(&value.to_string());
    match &setting.value {
        Value::Bool(value) => *value == harmless(&true),
        Value::Int(port) if matches!(key.kind, Kind::Port) => *port <= 0,
        Value::Int(value) => harmless(value),
        Value::Float(value) => harmless(value),
        Value::Text(text) => text.is_empty() || harmless(text),
        Value::List(items) => items.is_empty(),
        Value::Map(entries) => entries.is_empty(),
        Value::Opaque(blocks) => blocks.iter().all(|(block, _)| block.is_empty()),
        Value::Duration(_) | Value::Record(_) => false,
    }
}

/// "`a`, `b` and `c`".
fn list(paths: &[&str]) -> String {
    match paths {
        [others @ .., last] if !others.is_empty() => {
            format!("`{}` and `{last}`", others.join("`, `"))
        }
        _ => format!("`{}`", paths.concat()),
    }
}
