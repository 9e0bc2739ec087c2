//! What the caller may do on this agent itself. The servers decide everything else.

use std::cell::Cell;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tribune_model::{Access, Error, Principal, Resource, Result};
use tribune_seam::{Guard, Token};

use crate::exchange::Exchange;
use crate::response::{self, Response};

/// Who decides whether a request may be made. Every route states one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Anyone may, with any token or none.
    Public,
    /// The servers, which refuse the request or filter its result.
    Servers,
    /// The gate, which requires this on the agent's own node before the handler runs.
    Needs(Resource, Access),
    /// The handler, since it depends on what the request names or finds.
    Handler,
}

pub(crate) struct Rights {
    guard: Arc<dyn Guard>,
    token: Token,
    /// `None` if ACLs are off.
    pub principal: Option<Arc<Principal>>,
}

impl Exchange {
    pub async fn rights(&self) -> Result<Rights> {
        self.rights_of(self.caller.token.clone()).await
    }

    pub async fn rights_of(&self, token: Token) -> Result<Rights> {
        let guard = self.backend().guard.clone();
        Ok(Rights { principal: guard.identify(&token).await?, guard, token })
    }

    pub fn require_acls(&self) -> Result<()> {
        self.backend().guard.default_policy().map(drop).ok_or(Error::AclDisabled)
    }
}

impl Rights {
    pub fn require(&self, resource: Resource, access: Access, name: &str) -> Result<()> {
        self.principal.as_ref().map_or(Ok(()), |it| it.require(resource, access, name))
    }

    /// Waits until the token or its rules may have changed, and takes them as they are then.
    pub async fn renew(&mut self) -> Result<()> {
        self.outdated().await;
        self.principal = self.guard.identify(&self.token).await?;
        Ok(())
    }

    /// Whether `changes` or these rights changed before the deadline. Fails if the token ends.
    pub async fn outwait<T>(
        &mut self,
        changes: &mut watch::Receiver<T>,
        deadline: Instant,
    ) -> Result<bool> {
        let woken = tokio::select! {
            changed = timeout_at(deadline, changes.changed()) => matches!(changed, Ok(Ok(()))),
            () = self.outdated() => true,
        };
        if woken {
            self.principal = self.guard.identify(&self.token).await?;
        }
        Ok(woken)
    }

    async fn outdated(&self) {
        match &self.principal {
            Some(known) => self.guard.outdated(&self.token, known).await,
            None => std::future::pending().await,
        }
    }

    pub fn sieve(&self) -> Sieve<'_> {
        Sieve { principal: self.principal.as_deref(), has_hidden: Cell::new(false) }
    }
}

/// Filters one list. Ask it before any filter of the caller's own, which could otherwise probe
/// what is hidden by whether the header comes back.
pub(crate) struct Sieve<'a> {
    principal: Option<&'a Principal>,
    has_hidden: Cell<bool>,
}

impl Sieve<'_> {
    pub fn shows(&self, resource: Resource, name: &str) -> bool {
        let shows =
            self.principal.is_none_or(|it| it.authorizer.allows(resource, Access::Read, name));
        self.has_hidden.update(|has_hidden| has_hidden || !shows);
        shows
    }

    /// The anonymous token is not told that there was more.
    pub fn label(&self, response: Response) -> Response {
        let is_known = self.principal.is_some_and(|it| !it.is_anonymous());
        response::filtered(response, is_known && self.has_hidden.get())
    }
}
