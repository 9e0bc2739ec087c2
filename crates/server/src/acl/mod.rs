//! Access control on a server: who is asking, and whether they may.

mod duties;
mod login;
mod manage;

use std::path::PathBuf;
use std::sync::Arc;

use tribune_model::{
    ANONYMOUS_ACCESSOR_ID, ANONYMOUS_SECRET_ID, Access, AclQuery, Answer, Authorizer,
    DefaultPolicy, Error, Principal, Query, Resource, Result, Secret, Timestamp, TxnError,
    TxnOutcome, TxnResult,
};
use tribune_seam::{Cached, Token};
use tribune_store::{Need, State, Viewer};

pub(crate) use duties::{expire_tokens, initialize};
pub(crate) use login::Logins;

use crate::Server;
use crate::cache::Entry;

/// Clients compare the whole of it.
const NOT_BOOTSTRAPPED: &str = "ACL system must be bootstrapped before making any requests that \
                                require authorization: ACL not found";

#[derive(Clone, Debug)]
pub struct AclSettings {
    pub default_policy: DefaultPolicy,
    /// Whether listing keys takes `list`, and not only `read`.
    pub key_list_policy: bool,
    /// The secret of a management token that each new leader makes if it is missing.
    pub initial_management: Option<Secret>,
    /// `acl-bootstrap-reset`, in the data directory.
    pub reset_file: Option<PathBuf>,
}

/// A token, resolved through the reply cache like any other read.
pub(crate) struct Identity {
    pub principal: Arc<Principal>,
    /// Says when the token or anything that it links to last changed, and what to watch for that.
    pub grants: Arc<Cached<Entry>>,
}

impl Server {
    /// `None` if ACLs are off.
    pub(crate) fn identify(&self, state: &State, token: &Token) -> Result<Option<Identity>> {
        let Some(viewer) = self.viewer(None) else { return Ok(None) };
        let secret = token.0.as_deref().filter(|secret| !secret.is_empty());
        let query = Query::Acl(AclQuery::GrantsOfSecret(Secret(
            secret.unwrap_or(ANONYMOUS_SECRET_ID).into(),
        )));
        let (grants, _) = self.cache.answer(state, Some(viewer), &query)?;
        let principal = match &grants.shared.answer {
            Answer::Grants(Some(found)) => Result::clone(
                &grants.shared.rendered(|_| true, |_| found.principal().map(Arc::new)),
            )?,
            // The first leader has yet to make the anonymous token.
            _ if secret.is_none() => Arc::new(Principal {
                accessor_id: ANONYMOUS_ACCESSOR_ID.into(),
                expires: None,
                authorizer: Authorizer::new(viewer.default_policy, []),
            }),
            _ => {
                duties::require_initialized(state)?;
                state.bootstrapped_at().ok_or_else(|| Error::Forbidden(NOT_BOOTSTRAPPED.into()))?;
                return Err(Error::unknown_token());
            }
        };
        principal.require_unexpired(Timestamp::now)?;
        Ok(Some(Identity { principal, grants }))
    }

    pub(crate) fn viewer<'a>(&'a self, identity: Option<&'a Identity>) -> Option<Viewer<'a>> {
        Some(Viewer {
            default_policy: self.settings.acl.as_ref()?.default_policy,
            authorizer: identity.map(|identity| &identity.principal.authorizer),
            datacenter: &self.settings.datacenter,
        })
    }

    /// A snapshot holds every secret, and restoring one replaces them.
    pub(crate) fn require_management(&self, token: &Token) -> Result<()> {
        let identity = self.identify(&self.published.state.load(), token)?;
        identity.map_or(Ok(()), |it| it.principal.require(Resource::Acl, Access::Write, ""))
    }

    /// Whether the token may be one that is too new for this server's copy.
    pub(crate) fn lacks_token(&self, token: &Token) -> bool {
        let secret = token.0.as_ref().filter(|_| self.settings.acl.is_some());
        secret
            .is_some_and(|it| self.published.state.load().token_with(&Secret(it.clone())).is_none())
    }
}

impl Identity {
    pub fn require<'a>(&self, needs: impl IntoIterator<Item = &'a Need>) -> Result<()> {
        let unmet = needs.into_iter().find(|need| !need.is_met(&self.principal.authorizer));
        unmet.map_or(Ok(()), |need| Err(self.principal.refusal(need)))
    }

    /// A transaction's refusals take the form of its other failures: one for each operation.
    pub fn require_each(&self, needs: &[(usize, Need)]) -> Result<(), Vec<TxnError>> {
        let refusal = |(op_index, need): &(usize, Need)| {
            Some(TxnError { op_index: *op_index, what: self.require([need]).err()?.to_string() })
        };
        let mut refusals: Vec<_> = needs.iter().filter_map(refusal).collect();
        refusals.dedup_by_key(|refusal| refusal.op_index);
        if refusals.is_empty() { Ok(()) } else { Err(refusals) }
    }

    /// Leaves out what `get-tree` found that the token may not read.
    pub fn visible(&self, outcome: TxnOutcome) -> TxnOutcome {
        let may_read =
            |key: &str| self.principal.authorizer.allows(Resource::Key, Access::Read, key);
        let is_visible =
            |result: &TxnResult| !matches!(result, TxnResult::Kv(it) if !may_read(&it.key));
        outcome.map(|results| results.into_iter().filter(is_visible).collect())
    }
}
