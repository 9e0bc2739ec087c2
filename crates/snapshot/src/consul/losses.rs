//! What cannot be carried from a snapshot of Consul's, by kind.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// Keeps the list within what an error's text may hold.
const EXAMPLES_PER_KIND: usize = 5;

#[derive(Debug, Default, Serialize)]
pub struct Losses(BTreeMap<&'static str, Lost>);

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Lost {
    count: usize,
    examples: Vec<String>,
}

impl Losses {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn note(&mut self, kind: &'static str, name: &str, verdict: Result<(), String>) {
        let Err(cause) = verdict else { return };
        let lost = self.0.entry(kind).or_default();
        lost.count += 1;
        let example = match name {
            "" => format!("{cause:.300}"),
            _ => format!("{name:.100}: {cause:.300}"),
        };
        let example = example.replace(char::is_control, " ");
        if lost.examples.len() < EXAMPLES_PER_KIND && !lost.examples.contains(&example) {
            lost.examples.push(example);
        }
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kind, Lost { count, examples }) in &self.0 {
            let some = if *count > EXAMPLES_PER_KIND { ", among them" } else { "" };
            writeln!(f, "  {kind}: {count}{some}")?;
            examples.iter().try_for_each(|example| writeln!(f, "    {example}"))?;
        }
        Ok(())
    }
}
