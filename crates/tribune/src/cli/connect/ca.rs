//! `connect ca`

use anyhow::Context;
use clap::{Args, Subcommand};
use serde_json::Value;

use crate::cli::api::ServerFlags;
use crate::cli::output::{self, AlwaysJson};
use crate::cli::{Outcome, SUCCESS, input};

const PATH: &str = "connect/ca/configuration";

#[derive(Subcommand)]
pub enum Ca {
    /// Prints the authority's configuration
    GetConfig(GetConfig),
    /// Replaces it. Another key, certificate or type of key rotates the root
    SetConfig(SetConfig),
}

#[derive(Args)]
pub struct GetConfig {
    #[command(flatten)]
    format: AlwaysJson,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Args)]
pub struct SetConfig {
    /// The configuration, as `get-config` prints it
    #[arg(long, value_name = "FILE")]
    config_file: String,
    /// Rotates even if the old root cannot vouch for the new: connections fail until proxies renew
    #[arg(long)]
    force_without_cross_signing: bool,
    #[command(flatten)]
    server: ServerFlags,
}

impl Ca {
    pub async fn run(self) -> Outcome {
        match self {
            Self::GetConfig(GetConfig { server, .. }) => {
                let config = server.client()?.get(PATH).json::<Value>().await;
                output::json_indented(&config.context("Error querying CA configuration")?, "\t")?;
            }
            Self::SetConfig(SetConfig { config_file, force_without_cross_signing, server }) => {
                let mut config = input::read_document(&config_file)?;
                if force_without_cross_signing {
                    config.retain(|key, _| !key.to_ascii_lowercase().starts_with("force"));
                    config.insert("ForceWithoutCrossSigning".into(), true.into());
                }
                let sent =
                    server.client()?.put(PATH).body(Value::from(config).to_string()).send().await;
                sent.context("Error setting CA configuration")?;
                output::line("Configuration updated!")?;
            }
        }
        SUCCESS
    }
}
