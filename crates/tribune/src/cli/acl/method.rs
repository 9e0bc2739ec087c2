//! `acl auth-method`

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::Value;
use tribune_gostyle::GoDuration;
use tribune_model::AuthMethod;

use super::lookup::{Target, given};
use super::records::{Common, Delete, Read, Record, Selector, set};
use super::sheet::Sheet;
use crate::cli::Outcome;
use crate::cli::api::non_empty;
use crate::cli::input::read_text;

#[derive(Subcommand)]
pub enum Command {
    /// Makes an auth method
    Create {
        #[command(flatten)]
        which: Name,
        /// `jwt` or `kubernetes`
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        common: Common,
    },
    /// Removes an auth method, with its binding rules and its tokens
    Delete(Delete<Name>),
    /// Lists auth methods, without their config
    List(Common),
    /// Shows an auth method
    Read(Read<Name>),
    /// Changes what is given, and keeps the rest
    Update {
        #[command(flatten)]
        which: Name,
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
pub struct Name {
    /// The auth method's name
    #[arg(long)]
    name: Option<String>,
}

impl Name {
    fn required(&self) -> Result<&str> {
        given(&self.name).context("Must specify the -name parameter")
    }
}

impl Selector for Name {
    fn target(&self) -> Result<Target<'_>> {
        self.required().map(Target::Exact)
    }
}

#[derive(Args)]
pub struct Fields {
    /// What to call it in a UI
    #[arg(long, value_name = "TEXT")]
    display_name: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// How long its tokens last, if not for ever
    #[arg(long, value_name = "DURATION")]
    max_token_ttl: Option<GoDuration>,
    /// `local` or `global`
    #[arg(long, value_name = "LOCALITY")]
    token_locality: Option<String>,
    /// Its Config as JSON, or @FILE, or - for standard input
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
    /// Instead of -config: the address of the Kubernetes API server
    #[arg(long, value_name = "URL")]
    kubernetes_host: Option<String>,
    /// Instead of -config: the authority that signed that server's certificate, or @FILE
    #[arg(long, value_name = "PEM")]
    kubernetes_ca_cert: Option<String>,
    /// Instead of -config: the token of a service account that may review tokens, or @FILE
    #[arg(long, value_name = "JWT")]
    kubernetes_service_account_jwt: Option<String>,
}

impl Command {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Create { which, kind, fields, common } => {
                let kind = non_empty(kind).context("Missing required '-type' flag")?;
                let fill = async |_: &_, method: &mut AuthMethod| {
                    (method.name, method.kind) = (which.required()?.into(), kind);
                    fields.apply(method)
                };
                common.create(fill).await
            }
            Self::Delete(command) => command.run::<AuthMethod>().await,
            Self::List(common) => common.list::<AuthMethod>(None).await,
            Self::Read(command) => command.run::<AuthMethod>().await,
            Self::Update { which, no_merge, fields, common } => {
                let change = async |_: &_, method: &mut AuthMethod| {
                    if no_merge {
                        let AuthMethod { name, kind, .. } = std::mem::take(method);
                        (method.name, method.kind) = (name, kind);
                    }
                    fields.apply(method)
                };
                common.update(which.target()?, change).await
            }
        }
    }
}

impl Fields {
    fn apply(self, method: &mut AuthMethod) -> Result<()> {
        set(&mut method.display_name, non_empty(self.display_name));
        set(&mut method.description, non_empty(self.description));
        set(&mut method.max_token_ttl, self.max_token_ttl);
        set(&mut method.token_locality, non_empty(self.token_locality));
        let config = non_empty(self.config);
        for (key, flag) in [
            ("Host", self.kubernetes_host),
            ("CACert", self.kubernetes_ca_cert),
            ("ServiceAccountJWT", self.kubernetes_service_account_jwt),
        ] {
            let Some(operand) = non_empty(flag) else { continue };
            ensure!(config.is_none(), "Give either -config or the -kubernetes flags, not both");
            method.config.0.retain(|old, _| !old.eq_ignore_ascii_case(key));
            method.config.0.insert(key.into(), read_text(operand)?.into());
        }
        if let Some(config) = config {
            let config = serde_json::from_str(&read_text(config)?);
            method.config = config.context("Error parsing JSON for auth method config")?;
        }
        Ok(())
    }
}

impl Record for AuthMethod {
    const TITLE: &str = "Auth-method";
    const UNLISTED: &str = "Config";

    fn describe(&self, sheet: &mut Sheet) {
        let is_page = !sheet.is_entry();
        // Only a page has the label `TokenLocality`, which is longer than the rest.
        sheet.set_width(Self::WIDTH + usize::from(is_page));
        sheet.title("Name", &self.name);
        sheet.field("Type", &self.kind);
        sheet.optional("DisplayName", Some(&self.display_name).filter(|it| !it.is_empty()));
        sheet.field("Description", &self.description);
        if is_page {
            sheet.optional("MaxTokenTTL", Some(self.max_token_ttl).filter(|it| !it.is_zero()));
            sheet.optional("TokenLocality", Some(&self.token_locality).filter(|it| !it.is_empty()));
        }
        sheet.meta(None, self.create_index, self.modify_index);
        sheet.body("Config", format_args!("{:#}", Value::Object(self.config.0.clone())));
    }
}
