//! Finds the configuration files, in Consul's order, and parses them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tribune_hcl::{Entry, Node, Value};

use crate::finding::{Findings, Location, Source};
use crate::{Bearing, Format, Host};

/// A parsed source.
pub(crate) struct Document {
    pub source: Arc<Source>,
    pub entries: Vec<Entry>,
    pub format: Format,
}

/// Reads each path in turn: a file, or the files directly inside a directory, by name.
pub(crate) fn read(
    paths: &[PathBuf],
    format: Option<Format>,
    host: &dyn Host,
    findings: &mut Findings,
) -> Vec<Document> {
    let files: Vec<_> = paths.iter().flat_map(|path| files_at(path, host, findings)).collect();
    files.iter().filter_map(|file| read_file(file, format, host, findings)).collect()
}

fn files_at(path: &Path, host: &dyn Host, findings: &mut Findings) -> Vec<PathBuf> {
    if !host.is_dir(path).unwrap_or(false) {
        return vec![path.to_owned()];
    }
    let mut files = host.list(path).unwrap_or_else(|error| {
        findings.error(
            None,
            format!("cannot list {}: {error}", path.display()),
            "check its permissions",
        );
        Vec::new()
    });
    files.retain(|file| !host.is_dir(file).unwrap_or(false));
    files.sort();
    files
}

fn read_file(
    path: &Path,
    format: Option<Format>,
    host: &dyn Host,
    findings: &mut Findings,
) -> Option<Document> {
    let name = path.display().to_string();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let format = format.or(match extension.to_str() {
        Some("hcl") => Some(Format::Hcl),
        Some("json") => Some(Format::Json),
        _ => None,
    });
    let read = match format {
        Some(format) => {
            host.read(path, tribune_hcl::MAX_BYTES + 1).map(|bytes| Some((bytes, format)))
        }
        // A path that leads nowhere is a mistake, whatever its name.
        None => host.is_dir(path).map(|_| None),
    };
    match read {
        Ok(Some((bytes, format))) => return parse_bytes(name, bytes, format, findings),
        Ok(None) => findings.bearing(Bearing::Harmless).warn(
            None,
            format!("{name} is skipped: its name does not end in .hcl or .json"),
            "if it is configuration, rename it or pass -config-format",
        ),
        Err(error) => findings.error(
            None,
            format!("cannot read {name}: {error}"),
            "check the path and its permissions",
        ),
    }
    None
}

fn parse_bytes(
    name: String,
    bytes: Vec<u8>,
    format: Format,
    findings: &mut Findings,
) -> Option<Document> {
    if bytes.len() > tribune_hcl::MAX_BYTES {
        let message = format!("{name} is larger than {} MiB", tribune_hcl::MAX_BYTES >> 20);
        findings.error(None, message, "split it into smaller files");
        return None;
    }
    match str::from_utf8(&bytes) {
        Ok(text) => parse(name, text, format, findings),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            findings.error(None, format!("{name} is not UTF-8 at line {line}"), "save it as UTF-8");
            None
        }
    }
}

pub(crate) fn parse(
    name: String,
    text: &str,
    format: Format,
    findings: &mut Findings,
) -> Option<Document> {
    let parsed = match format {
        Format::Hcl => tribune_hcl::parse(text),
        Format::Json => tribune_hcl::parse_json(text),
    };
    match parsed {
        Ok(entries) => Some(Document::new(name, text.to_owned(), entries, format)),
        Err(error) => {
            let at = Location {
                source: Arc::new(Source { name, text: text.to_owned() }),
                span: error.span,
            };
            findings.error(&at, error.message, error.fix);
            None
        }
    }
}

impl Document {
    pub fn new(name: String, mut text: String, entries: Vec<Entry>, format: Format) -> Self {
        for entry in &entries {
            blank_secrets(&mut text, &entry.node, is_secret(&entry.key));
        }
        Document { source: Arc::new(Source { name, text }), entries, format }
    }
}

/// Goes by the name, not the schema, so that it also covers misspelt keys and free-form blocks.
fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let ends =
        ["encrypt", "token", "tokens", "secret", "secret_id", "password", "private_key", "header"];
    ends.iter().any(|end| key.ends_with(end))
}

/// Findings quote their line and end up in logs, so secrets become stars, byte for byte.
fn blank_secrets(text: &mut String, node: &Node, secret: bool) {
    match &node.value {
        Value::String(_) if secret => {
            let star = |byte| if matches!(byte, b'"' | b'\n') { char::from(byte) } else { '*' };
            let stars: String = text[node.span.clone()].bytes().map(star).collect();
            text.replace_range(node.span.clone(), &stars);
        }
        Value::List(items) => items.iter().for_each(|item| blank_secrets(text, item, secret)),
        Value::Object(entries) => {
            entries.iter().for_each(|entry| {
                blank_secrets(text, &entry.node, secret || is_secret(&entry.key))
            });
        }
        _ => {}
    }
}
