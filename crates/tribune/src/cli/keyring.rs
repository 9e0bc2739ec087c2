//! `keygen` and `keyring`

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use tribune_client::{Client, KeyChange};

use super::api::AgentFlags;
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS};

pub fn generate() -> Outcome {
    output::line(tribune_gossip::generate_key()).and(SUCCESS)
}

#[derive(Args)]
pub struct Keyring {
    /// List the keys, and how many members hold each
    #[arg(long)]
    list: bool,
    /// List the keys with which members encrypt
    #[arg(long)]
    list_primary: bool,
    /// Give every member this key, with which to decrypt
    #[arg(long, value_name = "KEY")]
    install: Option<String>,
    /// Have every member encrypt with this key, which must be installed
    #[arg(long = "use", value_name = "KEY")]
    use_key: Option<String>,
    /// Take this key, which must not be in use, from every member
    #[arg(long, value_name = "KEY")]
    remove: Option<String>,
    /// How many members relay each reply, up to 5. tribune asks every member directly
    #[arg(long, value_name = "COUNT", default_value_t = 0, value_parser = value_parser!(u8).range(..=5))]
    relay_factor: u8,
    /// List only this datacenter's keys
    #[arg(long)]
    local_only: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Keyring {
    pub async fn run(self) -> Outcome {
        let Self { list_primary, relay_factor, local_only, .. } = self;
        let change = self.change()?;
        let client = self.agent.client()?;
        if let Some((change, key)) = change {
            self.format.warn_that_nothing_is_listed();
            return apply(&client, change, &key, relay_factor).await;
        }
        if !self.format.is_json() {
            let which = if list_primary { "primary " } else { "" };
            output::line(format_args!("==> Gathering installed {which}encryption keys..."))?;
        }
        let pools = client.keyrings(relay_factor, local_only).await.context("error")?;
        if self.format.is_json() {
            return output::json(&pools).and(SUCCESS);
        }
        output::lines(pools.iter().flat_map(|pool| describe(pool, list_primary))).and(SUCCESS)
    }

    /// The change that the flags ask for, or `None` for a listing.
    fn change(&self) -> Result<Option<(KeyChange, String)>> {
        let flags = [
            (KeyChange::Install, &self.install),
            (KeyChange::Use, &self.use_key),
            (KeyChange::Remove, &self.remove),
        ];
        let mut changes: Vec<_> = (flags.into_iter())
            .filter_map(|(change, key)| Some((change, key.as_ref()?.trim().to_owned())))
            .filter(|(_, key)| !key.is_empty())
            .collect();
        match changes.len() + usize::from(self.list) + usize::from(self.list_primary) {
            0 => bail!("Give one of -list, -list-primary, -install=KEY, -use=KEY and -remove=KEY."),
            1 => {}
            _ => bail!("Only a single action is allowed"),
        }
        ensure!(changes.is_empty() || !self.local_only, "-local-only goes only with a listing");
        Ok(changes.pop())
    }
}

async fn apply(client: &Client, change: KeyChange, key: &str, relay_factor: u8) -> Outcome {
    output::line(match change {
        KeyChange::Install => "==> Installing new gossip encryption key...",
        KeyChange::Use => "==> Changing primary gossip encryption key...",
        KeyChange::Remove => "==> Removing gossip encryption key...",
    })?;
    client.change_key(change, key, relay_factor).await.context("error").and(SUCCESS)
}

fn describe(pool: &tribune_model::Keyring, only_primary: bool) -> impl Iterator<Item = String> {
    let name = if pool.wan { "WAN".to_owned() } else { format!("{} (LAN)", pool.datacenter) };
    let keys = if only_primary { &pool.primary_keys } else { &pool.keys };
    let keys = keys.iter().map(|(key, holders)| format!("  {key} [{holders}/{}]", pool.num_nodes));
    [format!("\n{name}:")].into_iter().chain(keys)
}
