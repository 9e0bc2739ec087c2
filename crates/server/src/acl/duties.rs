//! What the leader does for access control.

use std::time::Duration;

use tokio::time::sleep;
use tribune_model::{AclRecord, Result, Secret, Timestamp};
use tribune_store::{AclChange, Change, builtin_records};

use super::manage::management_token;
use crate::{Server, now_ms};

/// Every server refuses an expired token at once. Deleting it is what tells the watchers.
const EXPIRY_POLL: Duration = Duration::from_millis(250);

pub(crate) async fn initialize(server: &Server) -> Result<()> {
    let Some(settings) = &server.settings.acl else { return Ok(()) };
    let state = || server.published.state.load();
    for record in builtin_records(Timestamp::now()) {
        let (kind, id) = record.key();
        if state().acl_record(kind, id).is_none() {
            server.commit(None, Change::Acl(AclChange::Create(record))).await?;
        }
    }
    if let Some(secret) =
        settings.initial_management.as_ref().filter(|it| state().token_with(it).is_none())
    {
        // Unlike any other secret, this one need not be a UUID.
        let mut token = management_token("Initial Management Token", Secret::default())?;
        token.secret_id = secret.clone();
        let change = match state().bootstrapped_at() {
            None => AclChange::Bootstrap { token, reset: None },
            Some(_) => AclChange::Create(AclRecord::Token(token.into())),
        };
        server.commit(None, Change::Acl(change)).await?;
        tracing::info!("created the initial management token from the configuration");
    }
    Ok(())
}

pub(crate) async fn expire_tokens(server: &Server) {
    while server.settings.acl.is_some() {
        sleep(EXPIRY_POLL).await;
        if server.published.state.load().has_expired_tokens(now_ms())
            && let Err(error) = server.commit(None, Change::Acl(AclChange::Expire)).await
        {
            tracing::warn!(%error, "failed to delete expired tokens");
        }
    }
}
