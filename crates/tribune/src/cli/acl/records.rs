//! Creating, reading, updating, deleting and listing, which are alike for all five kinds of record.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;
use tribune_client::{AclResource, Client};

use super::lookup::Target;
use super::sheet::Sheet;
use crate::cli::api::ServerFlags;
use crate::cli::output::{self, FormatFlag};
use crate::cli::{Outcome, SUCCESS};

pub trait Record: AclResource + Default {
    /// What starts the line that reports a deletion.
    const TITLE: &str;
    /// The column in which values start.
    const WIDTH: usize = 14;
    /// What stands between the entries of a list.
    const SEPARATOR: &str = "";
    /// The field that lists leave out.
    const UNLISTED: &str = "";

    fn describe(&self, sheet: &mut Sheet);
}

#[derive(Args)]
pub struct Style {
    /// Also show hashes and Raft indexes
    #[arg(long)]
    pub meta: bool,
    #[command(flatten)]
    pub format: FormatFlag,
}

impl Style {
    pub fn print<R: Record>(&self, record: &R) -> Outcome {
        match self.format.is_json() {
            true => output::json(record)?,
            false => output::line(Sheet::page(record, self.meta))?,
        }
        SUCCESS
    }

    fn print_list<R: Record>(&self, records: &[R]) -> Outcome {
        if self.format.is_json() {
            let mut entries = serde_json::to_value(records)?;
            let objects = entries.as_array_mut().into_iter().flatten();
            for entry in objects.filter_map(Value::as_object_mut) {
                entry.retain(|field, _| field != R::UNLISTED);
            }
            output::json(&entries)?;
        } else if !records.is_empty() {
            let entries: Vec<_> = records.iter().map(|it| Sheet::entry(it, self.meta)).collect();
            output::line(entries.join(R::SEPARATOR))?;
        }
        SUCCESS
    }
}

// The flags of every command that prints records.
#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    server: ServerFlags,
}

impl Common {
    pub fn open(self) -> Result<(Client, Style)> {
        Ok((self.server.client()?, self.style))
    }

    pub async fn create<R: Record>(
        self,
        fill: impl AsyncFnOnce(&Client, &mut R) -> Result<()>,
    ) -> Outcome {
        let ((client, style), mut record) = (self.open()?, R::default());
        fill(&client, &mut record).await?;
        let created = client.acl_create(&record).await;
        style.print(&created.with_context(|| format!("Failed to create new {}", R::KIND))?)
    }

    pub async fn update<R: Record>(
        self,
        target: Target<'_>,
        change: impl AsyncFnOnce(&Client, &mut R) -> Result<()>,
    ) -> Outcome {
        let (client, style) = self.open()?;
        let mut record: R = target.fetch(&client).await?;
        change(&client, &mut record).await?;
        let updated = client.acl_update(&record).await;
        style.print(
            &updated.with_context(|| format!("Error updating {} {:?}", R::KIND, record.id()))?,
        )
    }

    pub async fn list<R: Record>(self, method: Option<&str>) -> Outcome {
        let (client, style) = self.open()?;
        let records = client.acl_list::<R>(method).await;
        style.print_list(
            &records.with_context(|| format!("Failed to retrieve the {} list", R::KIND))?,
        )
    }
}

/// The flags that pick one record.
pub trait Selector: Args {
    fn target(&self) -> Result<Target<'_>>;

    /// The name that an update gives, if `-name` was not needed to find the record.
    fn new_name(&self) -> Option<String> {
        None
    }

    /// For a command that renames nothing.
    fn only_target(&self) -> Result<Target<'_>> {
        output::idle_flag(self.new_name().is_some(), "-name", "beside -id");
        self.target()
    }
}

#[derive(Args)]
pub struct Read<S: Selector> {
    #[command(flatten)]
    selector: S,
    #[command(flatten)]
    common: Common,
}

impl<S: Selector> Read<S> {
    pub async fn run<R: Record>(self) -> Outcome {
        let (target, (client, style)) = (self.selector.only_target()?, self.common.open()?);
        style.print::<R>(&target.fetch(&client).await?)
    }
}

#[derive(Args)]
pub struct Delete<S: Selector> {
    #[command(flatten)]
    selector: S,
    #[command(flatten)]
    server: ServerFlags,
}

impl<S: Selector> Delete<S> {
    pub async fn run<R: Record>(self) -> Outcome {
        let (target, client) = (self.selector.only_target()?, self.server.client()?);
        let id = target.id::<R>(&client).await?;
        let deleted = client.acl_delete::<R>(&id).await;
        deleted.with_context(|| format!("Error deleting {} {id:?}", R::KIND))?;
        output::line(format_args!("{} {id:?} deleted successfully", R::TITLE)).and(SUCCESS)
    }
}

/// Takes a flag's value, if the flag was given.
pub fn set<T>(field: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *field = value;
    }
}
