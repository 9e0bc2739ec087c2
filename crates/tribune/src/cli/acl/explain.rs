//! `acl explain`

use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::Args;
use tribune_model::{AclToken, Permission};

use super::lookup::Target;
use crate::cli::Outcome;
use crate::cli::api::ServerFlags;
use crate::cli::output::{self, FormatFlag};

const DENIED: u8 = 2;

#[derive(Args)]
pub struct Explain {
    /// The token to ask about, if not this command's own: its AccessorID, a prefix, or `anonymous`
    #[arg(long, value_name = "ID")]
    accessor_id: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
    /// A resource and an access, such as service:write
    action: Option<String>,
    /// The service, key or other thing that is acted on
    name: Option<String>,
}

impl Explain {
    pub async fn run(self) -> Outcome {
        let action = self.action.context("Missing ACTION argument, as in `service:write web`")?;
        let permission = Permission::parse(&action, self.name.as_deref().unwrap_or_default());
        let permission = permission.map_err(|fault| anyhow!("Invalid action: {fault}"))?;
        if permission.resource.has_names() {
            self.name.with_context(|| format!("Missing NAME argument, as in `{action} web`"))?;
        }
        let client = self.server.client()?;
        let accessor = match &self.accessor_id {
            Some(prefix) => Some(Target::Prefix(prefix).id::<AclToken>(&client).await?),
            None => None,
        };
        let answer = client.explain(&permission, accessor.as_deref()).await;
        let answer = answer.context("Error explaining the decision")?;
        match self.format.is_json() {
            true => output::json(&answer)?,
            false => output::line(format_args!(
                "{}AccessorID: {}",
                answer.explanation, answer.accessor_id
            ))?,
        }
        Ok(if answer.explanation.allowed { ExitCode::SUCCESS } else { ExitCode::from(DENIED) })
    }
}
