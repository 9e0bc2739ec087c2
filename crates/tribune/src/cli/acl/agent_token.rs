//! `acl set-agent-token`

use anyhow::{Context, bail};
use clap::Args;

use crate::cli::api::ServerFlags;
use crate::cli::input::read_secret;
use crate::cli::{Outcome, SUCCESS, output};

const TYPES: &str = "default, agent, recovery, dns or config_file_service_registration";

#[derive(Args)]
pub struct SetAgentToken {
    #[command(flatten)]
    server: ServerFlags,
    /// default, agent, recovery, dns or config_file_service_registration
    #[arg(value_name = "TYPE")]
    kind: Option<String>,
    /// The secret, or @FILE, or - for standard input. An empty one unsets the token
    #[arg(value_name = "TOKEN")]
    secret: Option<String>,
}

impl SetAgentToken {
    pub async fn run(self) -> Outcome {
        let kind = self.kind.context("Missing TYPE and TOKEN arguments")?.to_ascii_lowercase();
        let secret = read_secret(self.secret.context("Missing TOKEN argument")?)?;
        let purpose = match kind.as_str() {
            "recovery" | "agent_recovery" | "master" => "agent_recovery",
            "default" | "agent" | "dns" | "config_file_service_registration" | "replication" => {
                &kind
            }
            // Not quoted: with the arguments swapped, it is the secret.
            _ => bail!("Unknown token type: the first argument is {TYPES}"),
        };
        let set = self.server.local_client()?.set_agent_token(purpose, &secret).await;
        set.with_context(|| format!("Failed to set ACL token {kind:?}"))?;
        output::line(format_args!("ACL token {kind:?} set successfully")).and(SUCCESS)
    }
}
