//! `intention`

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, Subcommand};
use tribune_client::{Client, End};
use tribune_gostyle::json::{self, Unknown};
use tribune_model::{Action, Intention, Meta, service_in_default_namespace};

use super::api::ServerFlags;
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS, input};

/// As in Consul: for a `check` that failed, since its 1 means denied, and for an empty `list`.
const NO_ANSWER: u8 = 2;

#[derive(Subcommand)]
pub enum IntentionCommand {
    /// Says whether one service may connect to another
    Check(Check),
    /// Allows or denies connections from one service to another
    Create(Create),
    /// Removes an intention
    Delete(Named),
    /// Shows an intention
    Get(Named),
    /// Lists all intentions
    List(List),
    /// Lists those that apply to a service, in the order in which they are tried
    Match(Match),
}

impl IntentionCommand {
    pub async fn run(self) -> Outcome {
        match self {
            Self::Check(command) => command.run().await,
            Self::Create(command) => command.run().await,
            Self::Delete(command) => command.delete().await,
            Self::Get(command) => command.show().await,
            Self::List(command) => command.run().await,
            Self::Match(command) => command.run().await,
        }
    }
}

fn summary(intention: &Intention) -> String {
    format!("{} => {} ({})", intention.source_name, intention.destination_name, action(intention))
}

fn action(intention: &Intention) -> String {
    match intention.permissions.len() {
        0 => intention.action.to_string(),
        1 => "1 permission".into(),
        count => format!("{count} permissions"),
    }
}

#[derive(Args)]
pub struct Check {
    source: String,
    destination: String,
    #[command(flatten)]
    server: ServerFlags,
}

impl Check {
    async fn run(self) -> Outcome {
        let allowed = async {
            anyhow::Ok(self.server.client()?.is_allowed(&self.source, &self.destination).await?)
        };
        match allowed.await.context("Error checking the connection") {
            Ok(true) => output::line("Allowed").and(SUCCESS),
            Ok(false) => output::line("Denied").and(Ok(ExitCode::FAILURE)),
            Err(error) => {
                super::finish(Err(error));
                Ok(NO_ANSWER.into())
            }
        }
    }
}

#[derive(Args)]
pub struct Create {
    /// The source and the destination, either of which may be *; with -file, files
    #[arg(required = true, value_name = "SOURCE DESTINATION")]
    operands: Vec<String>,
    /// Allows the connections, which is the default
    #[arg(long, conflicts_with_all = ["deny", "file"])]
    allow: bool,
    /// Denies the connections
    #[arg(long, conflicts_with = "file")]
    deny: bool,
    /// Reads an intention in JSON from each operand
    #[arg(long)]
    file: bool,
    /// Replaces an intention that has the same source and destination
    #[arg(long)]
    replace: bool,
    /// Metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", conflicts_with = "file")]
    meta: Vec<String>,
    #[command(flatten)]
    server: ServerFlags,
}

impl Create {
    async fn run(self) -> Outcome {
        let client = self.server.clone().client()?;
        for intention in self.intentions()? {
            let summary = summary(&intention);
            let done = self.store(&client, intention).await;
            let done = done.with_context(|| format!("Error creating intention {summary:?}"))?;
            output::line(format_args!("{done}: {summary}"))?;
        }
        SUCCESS
    }

    async fn store(&self, client: &Client, intention: Intention) -> Result<&'static str> {
        if self.replace
            && let Some(old) =
                client.intention(&intention.source_name, &intention.destination_name).await?
        {
            client.set_intention(&Intention { id: old.id, ..intention }).await?;
            return Ok("Updated");
        }
        client.create_intention(&intention).await?;
        Ok("Created")
    }

    fn intentions(&self) -> Result<Vec<Intention>> {
        if self.file {
            let read = |path: &String| {
                json::from_value(input::read_document(path)?.into(), Unknown::Refuse)
                    .with_context(|| format!("Failed to decode {path}"))
            };
            return self.operands.iter().map(read).collect();
        }
        let [source, destination] = &self.operands[..] else {
            bail!("Must specify two arguments: source and destination");
        };
        let name =
            |text| service_in_default_namespace(text).map(String::from).map_err(|it| anyhow!(it));
        let pair = |text: &String| {
            let (key, value) =
                text.split_once('=').with_context(|| format!("-meta={text} needs an ="))?;
            anyhow::Ok((key.into(), value.into()))
        };
        Ok(vec![Intention {
            source_name: name(source)?,
            destination_name: name(destination)?,
            action: if self.deny { Action::Deny } else { Action::Allow },
            meta: self.meta.iter().map(pair).collect::<Result<Meta>>()?,
            ..Intention::default()
        }])
    }
}

#[derive(Args)]
pub struct Named {
    /// Its source; or, alone, its ID
    source: String,
    destination: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Named {
    async fn find(&self, client: &Client) -> Result<Intention> {
        let found = match &self.destination {
            Some(destination) => client.intention(&self.source, destination).await,
            None => client.intention_with_id(&self.source).await,
        };
        found
            .context("Error reading the intention")?
            .context("Intention not found: `intention list` shows all")
    }

    async fn show(self) -> Outcome {
        let found = self.find(&self.server.clone().client()?).await?;
        if self.format.is_json() {
            return output::json(&found).and(SUCCESS);
        }
        let created = found.created_at.map(|time| time.strftime("%A, %d-%b-%y %T UTC").to_string());
        let action = action(&found);
        let fields = [
            ("Source".into(), found.source_name),
            ("Destination".into(), found.destination_name),
            ("Action".into(), action),
            ("ID".into(), found.id),
            ("Description".into(), found.description),
        ];
        let meta = found.meta.into_iter().map(|(key, value)| (format!("Meta[{key}]"), value));
        let rows =
            fields.into_iter().chain(meta).chain(created.map(|time| ("Created At".into(), time)));
        let rows = rows.filter(|(_, value)| !value.is_empty());
        let rows = Vec::from_iter(rows.map(|(label, value)| vec![format!("{label}:"), value]));
        output::lines(output::align(&rows, 2)).and(SUCCESS)
    }

    async fn delete(self) -> Outcome {
        self.format.warn_that_nothing_is_listed();
        let client = self.server.clone().client()?;
        let found = self.find(&client).await?;
        let deleted = client.delete_intention(&found.source_name, &found.destination_name).await;
        deleted.context("Error deleting the intention")?;
        output::line("Intention deleted.").and(SUCCESS)
    }
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl List {
    async fn run(self) -> Outcome {
        let all = self.server.client()?.intentions().await;
        let all = all.context("Failed to retrieve the intentions list")?;
        if self.format.is_json() {
            return output::json(&all).and(SUCCESS);
        } else if all.is_empty() {
            output::warn("There are no intentions.");
            return Ok(NO_ANSWER.into());
        }
        let row = |it: Intention| {
            let action = action(&it);
            vec![it.id, it.source_name, action, it.destination_name, it.precedence.to_string()]
        };
        output::table(
            &["ID", "Source", "Action", "Destination", "Precedence"],
            all.into_iter().map(row),
        )
        .and(SUCCESS)
    }
}

#[derive(Args)]
pub struct Match {
    service: String,
    /// Takes the service as the source
    #[arg(long, conflicts_with = "destination")]
    source: bool,
    /// Takes the service as the destination, which is the default
    #[arg(long)]
    destination: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

impl Match {
    async fn run(self) -> Outcome {
        let end = if self.source { End::Source } else { End::Destination };
        let found = self.server.client()?.intentions_at(end, &self.service).await;
        let found = found.context("Error matching the connection")?;
        match self.format.is_json() {
            true => output::json(&found),
            false => output::lines(found.iter().map(summary)),
        }
        .and(SUCCESS)
    }
}
