//! `acl bootstrap`

use anyhow::{Context, ensure};
use clap::Args;

use super::records::Common;
use crate::cli::{Outcome, input};

#[derive(Args)]
pub struct Bootstrap {
    #[command(flatten)]
    common: Common,
    /// A file with the UUID to use as the secret, or - for standard input
    file: Option<String>,
}

impl Bootstrap {
    pub async fn run(self) -> Outcome {
        let secret = self.file.map(|path| input::read_secret(input::file(&path))).transpose()?;
        // There is one try, and whoever names a file may not be keeping the output.
        let is_blank = secret.as_ref().is_some_and(|secret| secret.0.is_empty());
        ensure!(!is_blank, "The secret is empty: give a UUID, or no file for a random one");
        let (client, style) = self.common.open()?;
        style.print(
            &client.acl_bootstrap(secret.as_ref()).await.context("Failed ACL bootstrapping")?,
        )
    }
}
