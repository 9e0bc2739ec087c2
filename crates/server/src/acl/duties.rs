//! What the leader does for access control.

use std::time::Duration;

use tokio::time::sleep;
use tribune_model::{ANONYMOUS_ACCESSOR_ID, AclKind, AclRecord, Error, Result, Secret, Timestamp};
use tribune_store::{AclChange, Change, State, builtin_records};

use super::manage::management_token;
use crate::{Server, now_ms};

/// Every server refuses an expired token at once. Deleting it is what tells the watchers.
const EXPIRY_POLL: Duration = Duration::from_millis(250);

pub(crate) async fn initialize(server: &Server) -> Result<()> {
    let Some(settings) = &server.settings.acl else { return Ok(()) };
    let state = || server.published.state.load();
    let ensure = async |record: AclRecord| {
        let (kind, id) = record.key();
        if state().acl_record(kind, id).is_none() {
            server.commit(None, Change::Acl(AclChange::Create(record))).await?;
        }
        Ok::<_, Error>(())
    };
    let [management, read_only, anonymous] = builtin_records(Timestamp::now());
    ensure(management).await?;
    ensure(read_only).await?;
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
    ensure(anonymous).await
}

/// Fails as if there were no leader, and so holds a request, until [`initialize`] has finished.
pub(super) fn require_initialized(state: &State) -> Result<()> {
    state.acl_record(AclKind::Token, ANONYMOUS_ACCESSOR_ID).map(drop).ok_or(Error::NoLeader)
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
