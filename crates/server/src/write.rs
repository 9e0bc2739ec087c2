//! Writes on the leader: admitted, authorized, and put through the log.

use tribune_model::{AclRequest, Error, MeshRequest, Outcome, Request, Result, TxnError, WriteId};
use tribune_seam::Caller;
use tribune_store::{Admission, Change, Command, Fact, Review, admit, admit_txn};

use crate::acl::Identity;
use crate::timing::Timing;
use crate::{Server, consensus_error, new_id, now_ms};

impl Server {
    pub(crate) async fn write_here(
        &self,
        caller: &Caller,
        id: WriteId,
        mut request: Request,
    ) -> Result<Outcome> {
        let _timing = Timing::of(&request);
        // The first attempt may have removed what a second would be judged by. What a transaction
        // returns is for the token to see, so that is judged again anyway.
        let receipt = self.published.state.load().receipt(id);
        if let Some(outcome) = receipt.filter(|_| !matches!(request, Request::Txn(_))) {
            return outcome;
        }
        // These bring their own credentials, and a stale token beside them is no obstacle.
        match request {
            Request::Acl(_) if self.settings.acl.is_none() => return Err(Error::AclDisabled),
            Request::Acl(AclRequest::Bootstrap(secret)) => {
                return Box::pin(self.bootstrap_acls(id, secret)).await;
            }
            Request::Acl(AclRequest::Login { method, bearer, meta }) => {
                return Box::pin(self.login(id, &method, &bearer, &meta)).await;
            }
            _ => {}
        }
        let identity = self.identify(&self.published.state.load(), &caller.token)?;
        if let Err(faults) = self.admit(&mut request)? {
            return Ok(Outcome::Txn(Err(faults)));
        }
        match identity {
            Some(identity) => Box::pin(self.write_as(&identity, id, request)).await,
            None => match request {
                Request::Mesh(request) => self.write_mesh(id, Vec::new(), request).await,
                request => self.commit(Some(id), Change::Request(request)).await,
            },
        }
    }

    async fn write_as(
        &self,
        identity: &Identity,
        id: WriteId,
        mut request: Request,
    ) -> Result<Outcome> {
        let state = self.published.state.load_full();
        let Review { needs, facts, .. } = Review::of_request(&state, &mut request);
        if !matches!(request, Request::Txn(_)) {
            identity.require(needs.iter().map(|(_, need)| need))?;
        } else if let Err(refusals) = identity.require_each(&needs) {
            return Ok(Outcome::Txn(Err(refusals)));
        }
        let command = match request {
            Request::Acl(request) => return self.manage(id, request, identity).await,
            Request::Mesh(request) if !needs.is_empty() => {
                return self.write_mesh(id, facts, request).await;
            }
            request => {
                Command { now_ms: now_ms(), id: Some(id), facts, change: Change::Request(request) }
            }
        };
        let outcome = if needs.is_empty() {
            // It concerns nothing that exists. Anyone may send it, so it stays out of the log.
            tribune_store::State::clone(&state).apply(command).outcome?
        } else {
            drop(state);
            self.propose(command).await?
        };
        Ok(match outcome {
            Outcome::Txn(outcome) => Outcome::Txn(identity.visible(outcome)),
            other => other,
        })
    }

    async fn write_mesh(
        &self,
        id: WriteId,
        facts: Vec<Fact>,
        request: Box<MeshRequest>,
    ) -> Result<Outcome> {
        if let MeshRequest::ConfigureCa(config) = *request {
            return Box::pin(self.configure_authority(Some(id), config)).await;
        }
        let change = Change::Request(Request::Mesh(request));
        self.propose(Command { now_ms: now_ms(), id: Some(id), facts, change }).await
    }

    /// For the leader's own duties, which need no token.
    pub(crate) async fn write_as_leader(&self, mut request: Request) -> Result<Outcome> {
        admit(&mut request, &self.admission())?;
        self.commit(None, Change::Request(request)).await
    }

    /// A transaction's faults have their own form.
    fn admit(&self, request: &mut Request) -> Result<Result<(), Vec<TxnError>>> {
        match request {
            Request::Txn(ops) => Ok(admit_txn(ops, &self.admission())),
            request => admit(request, &self.admission()).map(Ok),
        }
    }

    pub(crate) fn admission(&self) -> Admission<'_> {
        Admission {
            datacenter: &self.settings.datacenter,
            session_ttl_min: self.settings.session_ttl_min,
            new_id,
        }
    }

    /// Puts a change through the log, and returns what applying it gave.
    pub(crate) async fn commit(&self, id: Option<WriteId>, change: Change) -> Result<Outcome> {
        self.propose(Command { id, ..Command::new(now_ms(), change) }).await
    }

    async fn propose(&self, command: Command) -> Result<Outcome> {
        let failed = |error: std::io::Error| Error::Failed(error.to_string());
        let outcome = self.consensus.propose(command.encode().map_err(failed)?).await;
        tribune_store::decode_outcome(&outcome.map_err(consensus_error)?).map_err(failed)?
    }
}
