//! `k8s expand-config`. It keeps secrets off an agent's command line, and needs no shell.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Args;
use regex::{Captures, Regex};

use crate::cli::{Outcome, SUCCESS};

#[derive(Args)]
pub struct ExpandConfig {
    /// The directory whose .json files are read
    #[arg(long, value_name = "DIRECTORY")]
    from: PathBuf,
    #[arg(long, value_name = "DIRECTORY")]
    to: PathBuf,
    /// Each is replaced wherever it stands, as NAME or ${NAME}
    #[arg(value_name = "VARIABLE", required = true)]
    variables: Vec<String>,
}

impl ExpandConfig {
    pub fn run(self) -> Outcome {
        let value = |name: &String| {
            anyhow::Ok((
                name.clone(),
                env::var(name).with_context(|| format!("{name} is not set"))?,
            ))
        };
        let values = self.variables.iter().map(value).collect::<Result<Vec<_>>>()?;
        for entry in
            fs::read_dir(&self.from).with_context(|| format!("Error listing {:?}", self.from))?
        {
            let (entry, is_json) = (entry?, |name: &str| name.ends_with(".json"));
            if entry.file_name().to_str().is_some_and(is_json) {
                let target = self.to.join(entry.file_name());
                let text = expand(&fs::read_to_string(entry.path())?, &values)?;
                fs::write(&target, text).with_context(|| format!("Error writing {target:?}"))?;
            }
        }
        SUCCESS
    }
}

/// Each value is written as the inside of a JSON string.
fn expand(text: &str, values: &[(String, String)]) -> Result<String> {
    let names = Vec::from_iter(values.iter().map(|(name, _)| regex::escape(name))).join("|");
    let pattern = Regex::new(&format!(r"\$\{{({names})\}}|\b({names})\b"))?;
    let expanded = pattern.replace_all(text, |found: &Captures| {
        let (_, [name]) = found.extract();
        let value = values.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value);
        let quoted =
            serde_json::Value::from(value.trim_start_matches('\u{feff}').trim()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    });
    Ok(expanded.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_stays_text() {
        let values = [("HOST_IP", "10.0.0.1\r\n"), ("KEY", "\"HOST_IP\"")]
            .map(|(name, value)| (name.into(), value.into()));
        let expanded =
            super::expand(r#"["HOST_IP:8125", "${KEY}", "MY_HOST_IP", "${OTHER}"]"#, &values);
        assert_eq!(
            expanded.unwrap(),
            r#"["10.0.0.1:8125", "\"HOST_IP\"", "MY_HOST_IP", "${OTHER}"]"#
        );
    }
}
