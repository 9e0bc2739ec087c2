//! The flags and files that name templated policies.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tribune_hcl::{Entry, Value};
use tribune_model::{TemplateVariables, TemplatedPolicy};

use crate::cli::api::non_empty;
use crate::cli::input;

const EXAMPLE: &str = r#"TemplatedPolicy "builtin/service" { Name = "web" }"#;

#[derive(Args)]
pub struct Variables {
    /// A variable of the templated policy
    #[arg(long, value_name = "name:VALUE", value_parser = variable)]
    var: Vec<(String, String)>,
}

#[derive(Args)]
pub struct NewTemplates {
    /// A templated policy, such as builtin/service
    #[arg(long, value_name = "NAME")]
    templated_policy: Option<String>,
    /// A file in HCL or JSON that gives templated policies and their variables
    #[arg(long, value_name = "FILE")]
    templated_policy_file: Option<String>,
    #[command(flatten)]
    variables: Variables,
}

impl NewTemplates {
    pub fn read(self) -> Result<Vec<TemplatedPolicy>> {
        requested(self.templated_policy, self.templated_policy_file, &self.variables)
    }
}

#[derive(Args)]
pub struct TemplateChanges {
    /// A templated policy to add
    #[arg(long, value_name = "NAME")]
    append_templated_policy: Option<String>,
    /// A file of templated policies to add
    #[arg(long, value_name = "FILE")]
    append_templated_policy_file: Option<String>,
    /// A templated policy to have instead of the present ones
    #[arg(long, value_name = "NAME")]
    replace_templated_policy: Option<String>,
    /// A file of templated policies to have instead of the present ones
    #[arg(long, value_name = "FILE")]
    replace_templated_policy_file: Option<String>,
    #[command(flatten)]
    variables: Variables,
}

impl TemplateChanges {
    pub fn apply(self, templates: &mut Vec<TemplatedPolicy>) -> Result<()> {
        let append = [self.append_templated_policy, self.append_templated_policy_file];
        let replace = [self.replace_templated_policy, self.replace_templated_policy_file];
        let [name, file] = match (append.map(non_empty), replace.map(non_empty)) {
            (append, [None, None]) => append,
            ([None, None], replace) => {
                templates.clear();
                replace
            }
            _ => bail!("Cannot both append and replace templated policies"),
        };
        templates.extend(requested(name, file, &self.variables)?);
        Ok(())
    }
}

pub fn requested(
    name: Option<String>,
    file: Option<String>,
    flags: &Variables,
) -> Result<Vec<TemplatedPolicy>> {
    let mut templates = Vec::new();
    match non_empty(name) {
        Some(name) => templates.push(template(&name, &flags.var)?),
        None => ensure!(flags.var.is_empty(), "-var needs the name of a templated policy"),
    }
    if let Some(path) = non_empty(file) {
        let parsed = parse(&input::read_text(input::file(&path))?);
        templates.extend(parsed.with_context(|| format!("Error reading {path}"))?);
    }
    Ok(templates)
}

pub fn variables(pairs: &[(String, String)]) -> Result<Option<TemplateVariables>> {
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !key.eq_ignore_ascii_case("name")) {
        bail!("Unknown variable {key:?}: templated policies have only `name`");
    }
    ensure!(pairs.len() < 2, "A templated policy takes one name: give the policy once for each");
    Ok(pairs.first().map(|(_, name)| TemplateVariables { name: name.clone() }))
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once(':').ok_or("write it as name:VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn template(name: &str, pairs: &[(String, String)]) -> Result<TemplatedPolicy> {
    let template_variables = variables(pairs)?;
    Ok(TemplatedPolicy { template_name: name.into(), template_variables, datacenters: Vec::new() })
}

fn parse(text: &str) -> Result<Vec<TemplatedPolicy>> {
    let mut templates = Vec::new();
    for entry in tribune_hcl::parse(text)? {
        let is_known = entry.key.eq_ignore_ascii_case("TemplatedPolicy");
        ensure!(is_known, "unknown key {:?}; write {EXAMPLE}", entry.key);
        for named in blocks(&entry)?.into_iter().flatten() {
            for block in blocks(named)? {
                let pair = |entry: &Entry| match &entry.node.value {
                    Value::String(value) => Ok((entry.key.clone(), value.clone())),
                    other => bail!("{} must be a string, not {}", entry.key, other.kind()),
                };
                let pairs = block.iter().map(pair).collect::<Result<Vec<_>>>()?;
                templates.push(template(&named.key, &pairs)?);
            }
        }
    }
    ensure!(!templates.is_empty(), "it has no templated policy; write {EXAMPLE}");
    Ok(templates)
}

/// JSON repeats a block as a list, and an empty list is a template without variables.
fn blocks(entry: &Entry) -> Result<Vec<&[Entry]>> {
    let values = match &entry.node.value {
        Value::List(nodes) if nodes.is_empty() => return Ok(vec![&[]]),
        Value::List(nodes) => nodes.iter().map(|node| &node.value).collect(),
        value => vec![value],
    };
    let blocks = values.into_iter().map(|value| match value {
        Value::Object(entries) => Ok(entries.as_slice()),
        other => bail!("{} must be a block, not {}; write {EXAMPLE}", entry.key, other.kind()),
    });
    blocks.collect()
}
