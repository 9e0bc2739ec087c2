//! `acl token`

mod expanded;
mod write;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use tribune_model::{AclToken, Timestamp};

use super::links::{describe_identities, describe_links};
use super::lookup::{Target, given};
use super::records::{Common, Delete, Record, Selector};
use super::sheet::Sheet;
use crate::cli::{Outcome, SUCCESS, output};

#[derive(Subcommand)]
pub enum Command {
    /// Makes a token with the same rights as another
    Clone {
        #[command(flatten)]
        which: Accessor,
        /// What the new token is for, if not the same
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Makes a token
    Create(Box<write::Create>),
    /// Removes a token
    Delete(Delete<Accessor>),
    /// Lists tokens
    List(Common),
    /// Shows a token
    Read(Read),
    /// Replaces or adds to what is given, and keeps the rest
    Update(Box<write::Update>),
}

impl Command {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Clone { which, description, common } => {
                let (target, (client, style)) = (which.target()?, common.open()?);
                let accessor = target.id::<AclToken>(&client).await?;
                let clone = client.clone_token(&accessor, &description.unwrap_or_default()).await;
                style.print(&clone.context("Error cloning token")?)
            }
            Self::Create(command) => command.run().await,
            Self::Delete(command) => command.run::<AclToken>().await,
            Self::List(common) => common.list::<AclToken>(None).await,
            Self::Read(command) => command.run().await,
            Self::Update(command) => command.run().await,
        }
    }
}

#[derive(Args)]
pub struct Accessor {
    /// The token's AccessorID, or a prefix that no other has, or `anonymous`
    #[arg(long, alias = "id", value_name = "ID")]
    pub accessor_id: Option<String>,
}

impl Selector for Accessor {
    fn target(&self) -> Result<Target<'_>> {
        let target = given(&self.accessor_id).map(Target::Prefix);
        target.context("Must specify the -accessor-id parameter")
    }
}

#[derive(Args)]
pub struct Read {
    #[command(flatten)]
    which: Accessor,
    /// Show the token that this command is run with
    #[arg(long = "self")]
    own: bool,
    /// Also show the rules of everything that it links to
    #[arg(long)]
    expanded: bool,
    #[command(flatten)]
    common: Common,
}

impl Read {
    async fn run(self) -> Outcome {
        let has_accessor = given(&self.which.accessor_id).is_some();
        ensure!(!(self.own && has_accessor), "Give only one of -self and -accessor-id");
        let target = if self.own { Target::Exact("self") } else { self.which.target()? };
        let (client, style) = self.common.open()?;
        if !self.expanded {
            return style.print::<AclToken>(&target.fetch(&client).await?);
        }
        let accessor = target.id::<AclToken>(&client).await?;
        let token = client.expanded_token(&accessor).await;
        let token = token.with_context(|| format!("Error reading token {accessor:?}"))?;
        match style.format.is_json() {
            true => output::json(&token)?,
            false => output::line(expanded::page(&token, style.meta))?,
        }
        SUCCESS
    }
}

impl Record for AclToken {
    const TITLE: &str = "Token";
    const WIDTH: usize = 18;
    const SEPARATOR: &str = "\n";

    fn describe(&self, sheet: &mut Sheet) {
        describe_fields(self, sheet);
        describe_links(sheet, "Policies", &self.policies);
        describe_links(sheet, "Roles", &self.roles);
        let Self { service_identities, node_identities, templated_policies, .. } = self;
        describe_identities(sheet, service_identities, node_identities, templated_policies);
    }
}

fn describe_fields(token: &AclToken, sheet: &mut Sheet) {
    let go_time = |time: Timestamp| time.strftime("%F %T%.f +0000 UTC");
    sheet.field("AccessorID", &token.accessor_id);
    sheet.field("SecretID", &token.secret_id.0);
    sheet.field("Description", &token.description);
    sheet.field("Local", token.local);
    if !token.auth_method.is_empty() {
        sheet.field("Auth Method", format_args!("{} (Namespace: )", token.auth_method));
    }
    sheet.field("Create Time", go_time(token.create_time));
    sheet.optional("Expiration Time", token.expiration_time.map(go_time));
    sheet.meta(Some(&token.hash), token.create_index, token.modify_index);
}
