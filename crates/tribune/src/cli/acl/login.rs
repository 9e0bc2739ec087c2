//! `login` and `logout`

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use clap::Args;
use tempfile::NamedTempFile;

use crate::cli::api::{ServerFlags, key_value, non_empty};
use crate::cli::{Outcome, SUCCESS, input};

#[derive(Args)]
pub struct Login {
    /// The auth method
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// The method's type, which need not be given
    #[arg(long = "type", value_name = "TYPE", ignore_case = true, value_parser = ["jwt", "kubernetes"])]
    _kind: Option<String>,
    /// A file that holds the JWT, or - for standard input
    #[arg(long, value_name = "FILE")]
    bearer_token_file: Option<String>,
    /// Where to write the token's secret, readable only by you
    #[arg(long, value_name = "FILE")]
    token_sink_file: Option<String>,
    /// Something to note in the token's description; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    meta: Vec<(String, String)>,
    #[command(flatten)]
    server: ServerFlags,
}

impl Login {
    pub async fn run(self) -> Outcome {
        let required = |value, flag| {
            non_empty(value).with_context(|| format!("Missing required '-{flag}' flag"))
        };
        let method = required(self.method, "method")?;
        let sink = required(self.token_sink_file, "token-sink-file")?;
        let source = required(self.bearer_token_file, "bearer-token-file")?;
        let bearer = input::read_secret(input::file(&source))?;
        ensure!(!bearer.0.is_empty(), "No bearer token found in {source}");

        // Made first, so that a sink that cannot be written leaves no token behind. Its mode is
        // 0600, and it replaces the old sink whole.
        let unwritable = || format!("Error writing token to file sink {sink}");
        ensure!(!Path::new(&sink).is_dir(), "{}: it is a directory", unwritable());
        let directory = Path::new(&sink).parent().filter(|parent| *parent != Path::new(""));
        let directory = directory.unwrap_or(Path::new("."));
        std::fs::create_dir_all(directory).with_context(unwritable)?;
        let mut file = NamedTempFile::new_in(directory).with_context(unwritable)?;

        let meta = self.meta.into_iter().collect();
        let token = self.server.client()?.login(&method, &bearer, &meta).await;
        let secret = token.context("Error logging in")?.secret_id;
        let written = file.write_all(secret.0.as_bytes()).and_then(|()| file.as_file().sync_all());
        written.with_context(unwritable)?;
        file.persist(&sink).map_err(|failure| failure.error).with_context(unwritable)?;
        SUCCESS
    }
}

pub async fn logout(server: ServerFlags) -> Outcome {
    server.client()?.logout().await.context("Error destroying token").and(SUCCESS)
}
