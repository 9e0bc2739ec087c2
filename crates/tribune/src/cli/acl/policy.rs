//! `acl policy`

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use tribune_model::AclPolicy;

use super::lookup::IdOrName;
use super::records::{Common, Delete, Read, Record, Selector, set};
use super::sheet::Sheet;
use crate::cli::api::non_empty;
use crate::cli::input::read_text;
use crate::cli::{Outcome, output};

#[derive(Subcommand)]
pub enum Command {
    /// Makes a policy
    Create {
        /// Its name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        common: Common,
    },
    /// Removes a policy
    Delete(Delete<IdOrName>),
    /// Lists policies, without their rules
    List(Common),
    /// Shows a policy
    Read(Read<IdOrName>),
    /// Changes what is given, and keeps the rest
    Update {
        #[command(flatten)]
        which: IdOrName,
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
pub struct Fields {
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The rules in HCL or JSON, or @FILE, or - for standard input
    #[arg(long)]
    rules: Option<String>,
    /// A datacenter in which it applies, if not all; may be repeated
    #[arg(long, value_name = "NAME")]
    valid_datacenter: Vec<String>,
}

impl Command {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Create { name, fields, common } => {
                let name = non_empty(name).context("Missing required '-name' flag")?;
                let fill = async |_: &_, policy: &mut AclPolicy| {
                    policy.name = name;
                    fields.apply(policy)
                };
                common.create(fill).await
            }
            Self::Delete(command) => command.run::<AclPolicy>().await,
            Self::List(common) => common.list::<AclPolicy>(None).await,
            Self::Read(command) => command.run::<AclPolicy>().await,
            Self::Update { which, no_merge, fields, common } => {
                let change = async |_: &_, policy: &mut AclPolicy| {
                    if no_merge {
                        (policy.description, policy.rules, policy.datacenters) = Default::default();
                    }
                    set(&mut policy.name, which.new_name());
                    fields.apply(policy)
                };
                common.update(which.target()?, change).await
            }
        }
    }
}

impl Fields {
    fn apply(self, policy: &mut AclPolicy) -> Result<()> {
        set(&mut policy.description, self.description);
        set(&mut policy.datacenters, Some(self.valid_datacenter).filter(|it| !it.is_empty()));
        if let Some(rules) = self.rules {
            policy.rules = read_text(rules).context("Error loading rules")?;
            // Rules that do not parse are for the server to refuse.
            let parsed = tribune_acl::Rules::parse(&policy.rules);
            for warning in parsed.iter().flat_map(|rules| rules.warnings()) {
                output::warn(format_args!("Warning: {warning}"));
            }
        }
        Ok(())
    }
}

impl Record for AclPolicy {
    const TITLE: &str = "Policy";
    const UNLISTED: &str = "Rules";

    fn describe(&self, sheet: &mut Sheet) {
        sheet.field("ID", &self.id);
        sheet.title("Name", &self.name);
        sheet.field("Description", &self.description);
        sheet.field("Datacenters", self.datacenters.join(", "));
        sheet.meta(Some(&self.hash), self.create_index, self.modify_index);
        sheet.body("Rules", &self.rules);
    }
}
