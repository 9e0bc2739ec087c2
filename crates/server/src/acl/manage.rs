//! From a request about access control, already authorized, to the change that goes into the log.

use std::io;
use std::sync::Arc;

use tribune_acl::Rules;
use tribune_model::{
    AclKind, AclRecord, AclRequest, AclToken, Error, Index, Link, MANAGEMENT_POLICY_ID, Outcome,
    Result, Secret, Timestamp, WriteId,
};
use tribune_store::{AclChange, Change, admit_acl};

use super::{Identity, duties, login};
use crate::{Server, new_id};

impl Server {
    pub(crate) async fn manage(
        &self,
        id: WriteId,
        request: AclRequest,
        by: &Identity,
    ) -> Result<Outcome> {
        let own = &by.principal.accessor_id;
        let change = match request {
            AclRequest::Create(AclRecord::Token(token)) if !token.auth_method.is_empty() => {
                return Err(Error::Invalid(
                    "AuthMethod field is disallowed outside of Login".into(),
                ));
            }
            AclRequest::Create(record) => AclChange::Create(self.admitted(record, Some(new_id))?),
            AclRequest::Update(record) => AclChange::Update(self.admitted(record, None)?),
            AclRequest::Delete(AclKind::Token, accessor) if accessor.eq_ignore_ascii_case(own) => {
                let reason =
                    "Deletion of the request's authorization token is not permitted: use another";
                return Err(Error::Invalid(reason.into()));
            }
            AclRequest::Delete(kind, id) => AclChange::Delete(kind, id),
            AclRequest::CloneToken { accessor_id, description } => AclChange::Create(
                self.admitted(self.copy_of(&accessor_id, description)?, Some(new_id))?,
            ),
            AclRequest::Logout if self.token(own)?.auth_method.is_empty() => {
                let reason =
                    "Permission denied: token wasn't created via login, so delete it instead";
                return Err(Error::Forbidden(reason.into()));
            }
            AclRequest::Logout => AclChange::Delete(AclKind::Token, own.clone()),
            AclRequest::Bootstrap(_) | AclRequest::Login { .. } => return Err(Error::unexpected()),
        };
        self.commit(Some(id), Change::Acl(change)).await
    }

    pub(crate) async fn bootstrap_acls(
        &self,
        id: WriteId,
        secret: Option<Secret>,
    ) -> Result<Outcome> {
        duties::require_initialized(&self.published.state.load())?;
        let reset = self.reset_index()?;
        // `apply` asks too, but anyone may try this, and must not fill the log by trying.
        self.published.state.load().may_bootstrap(reset)?;
        let token =
            management_token("Bootstrap Token (Global Management)", secret.unwrap_or_default())?;
        let outcome =
            self.commit(Some(id), Change::Acl(AclChange::Bootstrap { token, reset })).await?;
        tracing::info!("ACL bootstrap completed");
        if let Some(path) = self.reset_file().filter(|_| reset.is_some())
            && let Err(error) = std::fs::remove_file(path)
        {
            tracing::warn!(%error, "cannot remove acl-bootstrap-reset, which has no more effect");
        }
        Ok(outcome)
    }

    fn reset_file(&self) -> Option<&std::path::Path> {
        self.settings.acl.as_ref()?.reset_file.as_deref()
    }

    fn reset_index(&self) -> Result<Option<Index>> {
        let fault = |cause: &dyn std::fmt::Display| {
            Error::Failed(format!(
                "Cannot use acl-bootstrap-reset, which should hold just the reset index: {cause}"
            ))
        };
        match self.reset_file().map(std::fs::read_to_string) {
            None => Ok(None),
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Some(Err(error)) => Err(fault(&error)),
            Some(Ok(text)) => text
                .trim_start_matches('\u{feff}')
                .trim()
                .parse()
                .map(Some)
                .map_err(|error| fault(&error)),
        }
    }

    fn admitted(&self, mut record: AclRecord, new_id: Option<fn() -> String>) -> Result<AclRecord> {
        admit_acl(&mut record, Timestamp::now(), new_id)?;
        login::admit(&self.published.state.load(), &mut record)?;
        if let AclRecord::Policy(policy) = &record {
            for warning in Rules::parse(&policy.rules).iter().flat_map(Rules::warnings) {
                tracing::warn!(policy = policy.name, "{warning}");
            }
        }
        Ok(record)
    }

    fn token(&self, accessor: &str) -> Result<Arc<AclToken>> {
        match self.published.state.load().acl_record(AclKind::Token, accessor) {
            Some(AclRecord::Token(token)) => Ok(token.clone()),
            _ => Err(AclKind::Token.not_found()),
        }
    }

    fn copy_of(&self, accessor: &str, description: String) -> Result<AclRecord> {
        let (state, mut token) =
            (self.published.state.load(), Arc::unwrap_or_clone(self.token(accessor)?));
        if !token.auth_method.is_empty() {
            return Err(Error::Invalid("Cannot clone a token created from an auth method".into()));
        }
        token.policies.retain(|link| state.acl_record(AclKind::Policy, &link.id).is_some());
        token.roles.retain(|link| state.acl_record(AclKind::Role, &link.id).is_some());
        if !description.is_empty() {
            token.description = description;
        }
        (token.accessor_id, token.secret_id) = Default::default();
        Ok(AclRecord::Token(Arc::new(token)))
    }
}

/// An empty secret asks for a random one.
pub(super) fn management_token(description: &str, secret_id: Secret) -> Result<Box<AclToken>> {
    let policies = vec![Link { id: MANAGEMENT_POLICY_ID.into(), name: String::new() }];
    admit_token(AclToken {
        secret_id,
        description: description.into(),
        policies,
        ..AclToken::default()
    })
    .map(Box::new)
}

pub(super) fn admit_token(token: AclToken) -> Result<AclToken> {
    let mut record = AclRecord::Token(Arc::new(token));
    admit_acl(&mut record, Timestamp::now(), Some(new_id))?;
    let AclRecord::Token(token) = record else { return Err(Error::unexpected()) };
    Ok(Arc::unwrap_or_clone(token))
}
