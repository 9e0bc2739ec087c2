//! `acl role`

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use tribune_client::Client;
use tribune_model::AclRole;

use super::links::{LinkFlags, describe_identities, describe_links, merge_services};
use super::lookup::IdOrName;
use super::records::{Common, Delete, Read, Record, Selector, set};
use super::sheet::Sheet;
use super::template_flags::{NewTemplates, TemplateChanges};
use crate::cli::Outcome;
use crate::cli::api::non_empty;

#[derive(Subcommand)]
pub enum Command {
    /// Makes a role
    Create {
        /// Its name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        templates: NewTemplates,
        #[command(flatten)]
        common: Common,
    },
    /// Removes a role
    Delete(Delete<IdOrName>),
    /// Lists roles
    List(Common),
    /// Shows a role
    Read(Read<IdOrName>),
    /// Adds what is given, and keeps the rest
    Update {
        #[command(flatten)]
        which: IdOrName,
        /// Empty the fields that are not given
        #[arg(long)]
        no_merge: bool,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        templates: TemplateChanges,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub struct Fields {
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    links: LinkFlags,
}

impl Command {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Create { name, fields, templates, common } => {
                let name = non_empty(name).context("Missing required '-name' flag")?;
                let fill = async |client: &_, role: &mut AclRole| {
                    (role.name, role.templated_policies) = (name, templates.read()?);
                    fields.apply(client, role).await
                };
                common.create(fill).await
            }
            Self::Delete(command) => command.run::<AclRole>().await,
            Self::List(common) => common.list::<AclRole>(None).await,
            Self::Read(command) => command.run::<AclRole>().await,
            Self::Update { which, no_merge, fields, templates, common } => {
                let change = async |client: &_, role: &mut AclRole| {
                    if no_merge {
                        let AclRole { id, name, .. } = std::mem::take(role);
                        (role.id, role.name) = (id, name);
                    }
                    set(&mut role.name, which.new_name());
                    templates.apply(&mut role.templated_policies)?;
                    fields.apply(client, role).await
                };
                common.update(which.target()?, change).await
            }
        }
    }
}

impl Fields {
    async fn apply(self, client: &Client, role: &mut AclRole) -> Result<()> {
        set(&mut role.description, non_empty(self.description));
        role.policies.extend(self.links.policies(client).await?);
        merge_services(&mut role.service_identities, self.links.service_identity);
        role.node_identities.extend(self.links.node_identity);
        Ok(())
    }
}

impl Record for AclRole {
    const TITLE: &str = "Role";

    fn describe(&self, sheet: &mut Sheet) {
        sheet.field("ID", &self.id);
        sheet.title("Name", &self.name);
        sheet.field("Description", &self.description);
        sheet.meta(Some(&self.hash), self.create_index, self.modify_index);
        describe_links(sheet, "Policies", &self.policies);
        let Self { service_identities, node_identities, templated_policies, .. } = self;
        describe_identities(sheet, service_identities, node_identities, templated_policies);
    }
}
