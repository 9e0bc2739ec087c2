//! `acl templated-policy`

use anyhow::{Context, bail};
use clap::Subcommand;
use tribune_client::PolicyTemplate;

use super::records::Common;
use super::template_flags::{Variables, requested};
use crate::cli::api::non_empty;
use crate::cli::{Outcome, SUCCESS, output, program_name};

#[derive(Subcommand)]
pub enum Command {
    /// Lists the templates
    List(Common),
    /// Shows the policy that a template gives
    Preview {
        /// The template, such as builtin/service
        #[arg(long)]
        name: Option<String>,
        /// Instead of -name and -var: a file in HCL or JSON that gives them
        #[arg(long)]
        file: Option<String>,
        #[command(flatten)]
        variables: Variables,
        #[command(flatten)]
        common: Common,
    },
    /// Shows a template's variables and, with -meta, its text
    Read {
        /// The template, such as builtin/service
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        common: Common,
    },
}

impl Command {
    pub async fn run(self) -> Outcome {
        match self {
            Self::List(common) => {
                let (client, style) = common.open()?;
                let all = client.policy_templates().await;
                let all = all.context("Failed to retrieve the templated policies list")?;
                match style.format.is_json() {
                    true => output::json(&all)?,
                    false => output::lines(all.keys().map(String::as_str).chain([""]))?,
                }
                SUCCESS
            }
            Self::Preview { name, file, variables, common } => {
                let Ok([template]) = <[_; 1]>::try_from(requested(name, file, &variables)?) else {
                    bail!("Give one templated policy to preview, with -name or -file");
                };
                let (client, style) = common.open()?;
                let variables = template.template_variables.unwrap_or_default();
                let policy = client.preview_template(&template.template_name, &variables).await;
                style.print(&policy.context("Failed to generate the templated policy preview")?)
            }
            Self::Read { name, common } => {
                let name = non_empty(name).context("Must specify the -name parameter")?;
                let (client, style) = common.open()?;
                let template = client.policy_template(&name).await;
                let template =
                    template.with_context(|| format!("Error reading templated policy {name:?}"))?;
                match style.format.is_json() {
                    true => output::json(&template)?,
                    false => output::line(page(&template, style.meta))?,
                }
                SUCCESS
            }
        }
    }
}

fn page(template: &PolicyTemplate, shows_meta: bool) -> String {
    let PolicyTemplate { template_name: name, schema, template, description } = template;
    let (variables, flag) = match schema.is_empty() {
        true => (" None", ""),
        false => ("\n\tName: String - Required - The name of what it is for.", " -var name:api"),
    };
    let mut page = format!(
        "Name:            {name}\nDescription:     {description}\nInput variables:{variables}\n\
         Example usage:\n\t{} acl token create -templated-policy {name}{flag}\n",
        program_name()
    );
    if shows_meta && !schema.is_empty() {
        page += &format!("Schema:\n{schema}\n\n");
    }
    if shows_meta {
        page += &format!("Raw Template:\n{template}\n");
    }
    page
}
