//! Calls, which bypass the log.

use tribune_model::{Call, Response, Result, TxnOp, TxnOutcome};
use tribune_seam::Caller;
use tribune_store::{Review, State, admit_txn};

use crate::Server;
use crate::acl::Identity;

impl Server {
    pub(crate) async fn call_here(&self, caller: &Caller, call: &Call) -> Result<Response> {
        self.confirm_freshness(caller).await?;
        let state = self.published.state.load_full();
        // Probes and new servers ask these, with whatever token they happen to have.
        let is_public = matches!(call, Call::Status | Call::Standing);
        let identity = if is_public { None } else { self.identify(&state, &caller.token)? };
        if let Some(identity) = &identity {
            let needs = Review::of_call(&state, call).needs;
            if !matches!(call, Call::ReadTxn(_)) {
                identity.require(needs.iter().map(|(_, need)| need))?;
            } else if let Err(refusals) = identity.require_each(&needs) {
                return Ok(Response::Txn { outcome: Err(refusals), filtered: false });
            }
        }
        Ok(match call {
            Call::RenewSession(id) => {
                let timers = &self.published.session_timers;
                Response::Session(
                    state.session(id).filter(|session| timers.renew(session)).cloned(),
                )
            }
            Call::ReadTxn(ops) => self.read_txn(&state, ops.clone(), identity.as_ref()),
            Call::Sign { subject, request } => {
                Response::Issued(Box::new(self.sign(&state, subject, request)?))
            }
            Call::Status => self.status(),
            Call::RaftConfiguration => Response::Raft(self.raft_configuration()),
            Call::RemoveServer(server) => Box::pin(self.remove_server(server)).await?,
            Call::TransferLeadership(to) => {
                Box::pin(self.transfer_leadership(to.as_deref())).await?
            }
            Call::AutopilotConfig => Response::AutopilotConfig(self.autopilot_config()),
            Call::ClusterHealth => Response::ClusterHealth(self.cluster_health()?),
            Call::Usage => Response::Usage(state.usage()),
            Call::Standing => Response::Standing(self.standing()),
        })
    }

    fn read_txn(
        &self,
        state: &State,
        mut ops: Vec<TxnOp>,
        identity: Option<&Identity>,
    ) -> Response {
        let outcome = admit_txn(&mut ops, &self.admission()).and_then(|_| state.evaluate(ops));
        let Some(identity) = identity else { return Response::Txn { outcome, filtered: false } };
        let count = |outcome: &TxnOutcome| outcome.as_ref().map_or(0, Vec::len);
        let found = count(&outcome);
        let outcome = identity.visible(outcome);
        let filtered = count(&outcome) < found && !identity.principal.is_anonymous();
        Response::Txn { outcome, filtered }
    }
}
