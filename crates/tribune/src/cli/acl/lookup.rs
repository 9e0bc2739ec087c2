//! From a name, an ID or the start of one, to a record.

use anyhow::{Context, Result, bail};
use clap::Args;
use tribune_client::{AclResource, Client};
use tribune_model::{
    ANONYMOUS_ACCESSOR_ID, AclKind, MANAGEMENT_POLICY_ID, READ_ONLY_POLICY_ID, is_uuid,
};

use super::records::Selector;

#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// As it stands in the API's paths.
    Exact(&'a str),
    /// An ID, or a prefix that only one has.
    Prefix(&'a str),
    Name(&'a str),
}

impl Target<'_> {
    pub async fn fetch<R: AclResource>(self, client: &Client) -> Result<R> {
        let failed = |key: &str| format!("Error reading {} {key:?}", R::KIND);
        let id = match self {
            Self::Exact(id) => id.to_owned(),
            Self::Prefix(prefix) => complete::<R>(client, prefix).await?,
            Self::Name(name) => {
                let found = client.acl_named(name).await.with_context(|| failed(name))?;
                return found.with_context(|| format!("No such {} with name {name:?}", R::KIND));
            }
        };
        client.acl_read(&id).await.with_context(|| failed(&id))
    }

    pub async fn id<R: AclResource>(self, client: &Client) -> Result<String> {
        match self {
            Self::Exact(id) => Ok(id.into()),
            Self::Prefix(prefix) => complete::<R>(client, prefix).await,
            Self::Name(_) => Ok(self.fetch::<R>(client).await?.id().into()),
        }
    }
}

async fn complete<R: AclResource>(client: &Client, prefix: &str) -> Result<String> {
    let (kind, prefix) = (R::KIND, prefix.trim().to_ascii_lowercase());
    let failed = format!("Error determining {kind} ID");
    match (kind, prefix.as_str()) {
        (AclKind::Token, "anonymous") => return Ok(ANONYMOUS_ACCESSOR_ID.into()),
        (AclKind::Policy, "global-management") => return Ok(MANAGEMENT_POLICY_ID.into()),
        (AclKind::Policy, "builtin/global-read-only") => return Ok(READ_ONLY_POLICY_ID.into()),
        // As from an unset variable in a script. It would match whatever record there is.
        (_, "") => bail!("{failed}: it is empty"),
        _ if is_uuid(&prefix) => return Ok(prefix),
        _ => {}
    }
    let records = client.acl_list::<R>(None).await.context(failed.clone())?;
    let mut matches = records.iter().map(R::id).filter(|id| id.starts_with(&prefix));
    match (matches.next(), matches.next()) {
        (Some(id), None) => Ok(id.into()),
        (None, _) => bail!("{failed}: No such {kind} ID with prefix: {prefix}"),
        _ => bail!("{failed}: Partial {kind} ID is not unique: give more of it"),
    }
}

/// Scripts pass an empty flag to mean none.
pub fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

#[derive(Args)]
pub struct IdOrName {
    /// Its ID, or a prefix that no other has
    #[arg(long)]
    id: Option<String>,
    /// Its name. An update that has -id too renames it
    #[arg(long)]
    name: Option<String>,
}

impl Selector for IdOrName {
    fn new_name(&self) -> Option<String> {
        given(&self.id).and(given(&self.name)).map(Into::into)
    }

    fn target(&self) -> Result<Target<'_>> {
        let target = given(&self.id).map(Target::Prefix).or(given(&self.name).map(Target::Name));
        target.context("Must specify either the -id or -name parameters")
    }
}
