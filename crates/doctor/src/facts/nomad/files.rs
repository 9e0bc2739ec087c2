//! The few settings in Nomad's files that bear on Consul.

use std::fs;
use std::path::{Path, PathBuf};

use tribune_hcl::{Entry, Node, Value};

use crate::facts::Known;

/// Each with its `file:line`.
#[derive(Debug, Default, PartialEq)]
pub struct Written {
    pub ssl: Option<(bool, String)>,
    pub cni_path: Option<(String, String)>,
    pub is_client: bool,
}

/// Later files win, and a directory's go by name.
pub fn read(paths: &[PathBuf]) -> Known<Written> {
    let mut written = Written::default();
    for path in paths {
        let failure = |error| format!("{}: {error}", path.display());
        for file in listed(path).map_err(failure)? {
            let text =
                fs::read_to_string(&file).map_err(|it| format!("{}: {it}", file.display()))?;
            written.add(&file.display().to_string(), &text)?;
        }
    }
    Ok(written)
}

fn listed(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|it| Ok(it?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "hcl" || it == "json"));
    files.sort();
    Ok(files)
}

impl Written {
    fn add(&mut self, file: &str, text: &str) -> Known<()> {
        let entries = tribune_hcl::parse(text).map_err(|error| format!("{file}: {error}"))?;
        let place = |node: &Node| {
            let line = text.bytes().take(node.span.start).filter(|byte| *byte == b'\n').count() + 1;
            format!("{file}:{line}")
        };
        let is_true = |node: &Node| match &node.value {
            Value::String(text) => text.eq_ignore_ascii_case("true"),
            value => *value == Value::Bool(true),
        };
        // Any other is a second cluster, which only Nomad Enterprise has.
        let is_default = |block: &&[Entry]| {
            field(block, "name").is_none_or(|it| it.value == Value::String("default".into()))
        };
        for ssl in blocks(&entries, "consul").filter(is_default).filter_map(|it| field(it, "ssl")) {
            self.ssl = Some((is_true(ssl), place(ssl)));
        }
        for client in blocks(&entries, "client") {
            self.is_client |= field(client, "enabled").is_some_and(is_true);
            if let Some(node @ Node { value: Value::String(path), .. }) = field(client, "cni_path")
            {
                self.cni_path = Some((path.clone(), place(node)));
            }
        }
        Ok(())
    }
}

fn field<'a>(block: &'a [Entry], key: &str) -> Option<&'a Node> {
    block.iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key)).map(|entry| &entry.node)
}

/// JSON may have a list of them.
fn blocks<'a>(entries: &'a [Entry], key: &'a str) -> impl Iterator<Item = &'a [Entry]> {
    let named = entries.iter().filter(move |entry| entry.key.eq_ignore_ascii_case(key));
    let nodes = named.flat_map(|entry| match &entry.node.value {
        Value::List(nodes) => nodes,
        _ => std::slice::from_ref(&entry.node),
    });
    nodes.filter_map(
        |node| if let Value::Object(block) = &node.value { Some(&block[..]) } else { None },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        for text in [
            "consul {\n  ssl = true\n}\nclient { enabled = true }",
            "\u{feff}Consul   {\r\n\tSSL=\"true\"\r\n}\r\nclient { enabled = true }\r\n",
            "{\"consul\": [{\n\"ssl\": true}, {\"name\": \"other\", \"ssl\": false}], \"client\": {\"enabled\": true}}",
        ] {
            let mut written = Written::default();
            written.add("nomad.hcl", text).unwrap();
            let ssl = Some((true, "nomad.hcl:2".into()));
            assert_eq!(written, Written { ssl, cni_path: None, is_client: true }, "{text}");
        }
    }
}
