//! Checks one document against the key tables, and gives its settings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tribune_hcl::{self as hcl, Entry, Node, Span};

use crate::finding::{Findings, Location};
use crate::schema::{AGENT, Fate, Key, Kind, Member, Table};
use crate::settings::{Setting, Settings, Value};
use crate::sources::Document;
use crate::{Bearing, Format, scalars, suggest};

pub(crate) fn decode(document: &Document, findings: &mut Findings) -> Settings {
    Decoder { document, findings }.record(&AGENT, &document.entries)
}

struct Decoder<'a> {
    document: &'a Document,
    findings: &'a mut Findings,
}

impl Decoder<'_> {
    fn record(&mut self, table: &'static Table, entries: &[Entry]) -> Settings {
        let mut settings = Settings::new(table);
        self.block(&mut settings, "", entries);
        self.resolve_old_names(&mut settings);
        settings
    }

    fn block(&mut self, settings: &mut Settings, prefix: &str, entries: &[Entry]) {
        let table = settings.table();
        let mut blocks_seen = BTreeSet::new();
        for entry in entries {
            match table.member(prefix, &entry.key) {
                None => self.unknown(table, prefix, entry),
                Some(_) if entry.node.value == hcl::Value::Null => {}
                Some(Member::Key(key)) => self.key(settings, key, entry),
                Some(Member::Block(prefix)) => {
                    let name = prefix.trim_end_matches('.');
                    if !blocks_seen.insert(prefix) && self.document.format == Format::Json {
                        self.repeated(name, entry);
                        settings.remove_block(prefix);
                    }
                    for body in self.bodies(name, &entry.node) {
                        self.block(settings, prefix, body.0);
                    }
                }
            }
        }
    }

    fn key(&mut self, settings: &mut Settings, key: &'static Key, entry: &Entry) {
        if let Fate::Removed(fix) = key.fate {
            let message = format!("`{}` was removed from Consul", key.path);
            return self.findings.error(&self.at(&entry.key_span), message, fix);
        }
        let Some(setting) = self.setting(key.path, key.kind, &entry.node, self.whole(entry)) else {
            return;
        };
        // Repeating a block is how HCL writes a list of them.
        let accumulates = matches!(key.kind, Kind::Records(_) | Kind::Map(_) | Kind::Opaque);
        if !(accumulates && self.document.format == Format::Hcl)
            && settings.remove(key.path).is_some()
        {
            self.repeated(key.path, entry);
        }
        settings.merge_one(key.path, setting);
    }

    fn setting(&mut self, name: &str, kind: Kind, node: &Node, at: Location) -> Option<Setting> {
        let value = match (kind, &node.value) {
            (_, hcl::Value::Null) => return None,
            (Kind::List(item) | Kind::OneOrMore(item), hcl::Value::List(nodes)) => Value::List(
                nodes
                    .iter()
                    .filter_map(|node| self.setting(name, *item, node, self.at(&node.span)))
                    .collect(),
            ),
            (Kind::OneOrMore(item), _) => {
                Value::List(vec![self.setting(name, *item, node, at.clone())?])
            }
            (Kind::Map(item), _) => Value::Map(self.map(name, *item, node)),
            (Kind::Record(table), _) => {
                let entries: Vec<_> =
                    self.bodies(name, node).into_iter().flat_map(|body| body.0).cloned().collect();
                Value::Record(self.record(table, &entries))
            }
            (Kind::Records(table), written) => {
                let records = self.bodies(name, node).into_iter().map(|(entries, start)| {
                    let alone = matches!(written, hcl::Value::Object(_));
                    let at = if alone { at.clone() } else { self.at(&(start..start + 1)) };
                    Setting { value: Value::Record(self.record(table, entries)), at }
                });
                Value::List(records.collect())
            }
            (Kind::Opaque, _) => {
                let blocks = self.bodies(name, node).into_iter();
                let block =
                    |(entries, start)| (hcl::to_json(entries), self.at(&(start..start + 1)));
                Value::Opaque(blocks.map(block).collect())
            }
            (_, written) => match scalars::convert(kind, written) {
                Ok(value) => value,
                Err(mismatch) => {
                    self.findings.error(
                        &self.at(&node.span),
                        format!("`{name}` {}", mismatch.problem),
                        mismatch.fix,
                    );
                    return None;
                }
            },
        };
        Some(Setting { value, at })
    }

    fn map(&mut self, name: &str, item: Kind, node: &Node) -> BTreeMap<String, Setting> {
        let mut map = BTreeMap::new();
        for entry in self.bodies(name, node).into_iter().flat_map(|body| body.0) {
            let name = format!("{name}.{}", entry.key);
            if let Some(setting) = self.setting(&name, item, &entry.node, self.whole(entry))
                && map.insert(entry.key.clone(), setting).is_some()
            {
                self.repeated(&name, entry);
            }
        }
        map
    }

    /// The entries and starting offset of a block, or of each in a list: tools that turn HCL into JSON wrap
    /// every block in one.
    fn bodies<'n>(&mut self, name: &str, node: &'n Node) -> Vec<(&'n [Entry], usize)> {
        let nodes = if let hcl::Value::List(nodes) = &node.value {
            nodes
        } else {
            std::slice::from_ref(node)
        };
        let body = |node: &'n Node| match &node.value {
            hcl::Value::Object(entries) => Some((entries.as_slice(), node.span.start)),
            hcl::Value::Null => None,
            other => {
                let message = format!("`{name}` takes a block, not {}", other.kind());
                self.findings.error(
                    &self.at(&node.span),
                    message,
                    "put its settings inside `{ … }`",
                );
                None
            }
        };
        nodes.iter().filter_map(body).collect()
    }

    /// Moves values from old names to current ones. Where a document has both, lists join and the current name wins.
    fn resolve_old_names(&mut self, settings: &mut Settings) {
        for key in settings.table().keys {
            let (Fate::Alias(current) | Fate::Renamed(current)) = key.fate else { continue };
            let Some(setting) = settings.remove(key.path) else { continue };
            let (old, at) = (key.path, setting.at.clone());
            // This one key used to be the switch for ACLs, and Consul still takes it so.
            let enables_acls = old == "acl_datacenter" && !setting.text().is_empty();
            if enables_acls {
                settings
                    .merge_one("acl.enabled", Setting { value: Value::Bool(true), at: at.clone() });
            }
            if settings.get(current).is_some() && !matches!(setting.value, Value::List(_)) {
                self.findings.bearing(Bearing::Harmless).warn(
                    &at,
                    format!("`{old}` is ignored, because `{current}` is set too"),
                    "remove it",
                );
                continue;
            }
            if matches!(key.fate, Fate::Renamed(_)) {
                let also = if enables_acls { " and `acl { enabled = true }`" } else { "" };
                let fix = format!("write `{}`{also}", suggest::nested(current));
                self.findings.bearing(Bearing::Harmless).warn(
                    &at,
                    format!("`{old}` is now called `{current}`"),
                    fix,
                );
            }
            settings.merge_one(current, setting);
        }
    }

    fn unknown(&mut self, table: &Table, prefix: &str, entry: &Entry) {
        let labelled = self.document.source.text[entry.key_span.clone()].starts_with('"')
            && self.document.format == Format::Hcl
            && matches!(entry.node.value, hcl::Value::Object(_));
        // The search is slow, so it waits until the finding is kept.
        let fix = fmt::from_fn(|f| match suggest::for_key(table, prefix, &entry.key) {
            _ if labelled && table.get("name").is_some() => {
                write!(f, "this block takes no label; write `name = {:?}` inside it", entry.key)
            }
            Some(fix) => f.write_str(&fix),
            None => f.write_str("remove it; docs/configuration.md lists every key"),
        });
        let message = format!("unknown key `{prefix}{}`", entry.key.escape_debug());
        self.findings.error(&self.at(&entry.key_span), message, fix);
    }

    fn repeated(&mut self, name: &str, entry: &Entry) {
        let message = format!("`{name}` is set twice, and this one replaces the first");
        self.findings.warn(
            &self.at(&entry.key_span),
            message,
            "keep one, with everything that you need in it",
        );
    }

    /// A key with its value, or alone if the value may run over many lines.
    fn whole(&self, entry: &Entry) -> Location {
        match entry.node.value {
            hcl::Value::List(_) | hcl::Value::Object(_) => self.at(&entry.key_span),
            _ => self.at(&(entry.key_span.start..entry.node.span.end)),
        }
    }

    fn at(&self, span: &Span) -> Location {
        Location { source: self.document.source.clone(), span: span.clone() }
    }
}
