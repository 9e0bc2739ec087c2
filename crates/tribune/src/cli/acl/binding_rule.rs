//! `acl binding-rule`

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use tribune_model::{BindType, BindingRule};

use super::lookup::{Target, given};
use super::records::{Common, Delete, Read, Record, Selector, set};
use super::sheet::Sheet;
use super::template_flags::variables;
use crate::cli::Outcome;
use crate::cli::api::{key_value, non_empty};

#[derive(Subcommand)]
pub enum Command {
    /// Makes a binding rule
    Create {
        /// The auth method to whose logins it applies
        #[arg(long, value_name = "NAME")]
        method: Option<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        common: Common,
    },
    /// Removes a binding rule
    Delete(Delete<Id>),
    /// Lists binding rules
    List {
        /// Only those of this auth method
        #[arg(long, value_name = "NAME")]
        method: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Shows a binding rule
    Read(Read<Id>),
    /// Changes what is given, and keeps the rest
    Update {
        #[command(flatten)]
        which: Id,
        /// Empty the fields that are not given
        #[arg(long)]
        no_merge: bool,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub struct Id {
    /// The rule's ID, or a prefix that no other has
    #[arg(long)]
    id: Option<String>,
}

impl Selector for Id {
    fn target(&self) -> Result<Target<'_>> {
        given(&self.id).map(Target::Prefix).context("Must specify the -id parameter")
    }
}

#[derive(Args)]
pub struct Fields {
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Which logins it applies to, if not all
    #[arg(long, value_name = "EXPRESSION")]
    selector: Option<String>,
    /// What it gives: service (the default), node, role, policy or templated-policy
    #[arg(long, value_name = "TYPE")]
    bind_type: Option<BindType>,
    /// The name of what it gives, which may hold variables such as ${value.team}
    #[arg(long, value_name = "NAME")]
    bind_name: Option<String>,
    /// The variables of a templated policy
    #[arg(long, value_name = "name=VALUE", value_parser = key_value)]
    bind_vars: Vec<(String, String)>,
}

impl Command {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Create { method, fields, common } => {
                let method = non_empty(method).context("Missing required '-method' flag")?;
                let fill = async |_: &_, rule: &mut BindingRule| {
                    rule.auth_method = method;
                    fields.apply(rule)
                };
                common.create(fill).await
            }
            Self::Delete(command) => command.run::<BindingRule>().await,
            Self::List { method, common } => common.list::<BindingRule>(method.as_deref()).await,
            Self::Read(command) => command.run::<BindingRule>().await,
            Self::Update { which, no_merge, fields, common } => {
                let change = async |_: &_, rule: &mut BindingRule| {
                    if no_merge {
                        let BindingRule { id, auth_method, .. } = std::mem::take(rule);
                        (rule.id, rule.auth_method) = (id, auth_method);
                    }
                    fields.apply(rule)
                };
                common.update(which.target()?, change).await
            }
        }
    }
}

impl Fields {
    fn apply(self, rule: &mut BindingRule) -> Result<()> {
        set(&mut rule.description, non_empty(self.description));
        set(&mut rule.selector, self.selector);
        set(&mut rule.bind_name, non_empty(self.bind_name));
        ensure!(!rule.bind_name.is_empty(), "Missing required '-bind-name' flag");
        rule.bind_type = self.bind_type.or(rule.bind_type).or(Some(BindType::Service));
        let is_templated = rule.bind_type == Some(BindType::TemplatedPolicy);
        let kept = rule.bind_vars.take().filter(|_| is_templated);
        rule.bind_vars = variables(&self.bind_vars)?.or(kept);
        Ok(())
    }
}

impl Record for BindingRule {
    const TITLE: &str = "Binding rule";

    fn describe(&self, sheet: &mut Sheet) {
        sheet.title("ID", &self.id);
        sheet.field("AuthMethod", &self.auth_method);
        sheet.field("Description", &self.description);
        sheet.optional("BindType", self.bind_type);
        sheet.field("BindName", &self.bind_name);
        sheet.section("BindVars", self.bind_vars.iter().map(|it| format!("- Name: {}", it.name)));
        sheet.field("Selector", &self.selector);
        sheet.meta(None, self.create_index, self.modify_index);
    }
}
