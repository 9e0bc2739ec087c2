//! Changing who is in the cluster and who leads it. The caller decides what is wise.

use std::collections::{BTreeMap, BTreeSet};

use openraft::async_runtime::watch::WatchReceiver;
use openraft::errors::{ChangeMembershipError, ClientWriteError, RaftError};
use openraft::{ChangeMembers, ServerState};
use tokio::sync::Mutex;

use crate::timing::Timing;
use crate::types::{Membership, Raft, look};
use crate::{Consensus, Error, Member, Peer, RaftId};

type Change = ChangeMembers<RaftId, Peer>;

/// Each of these is for the leader, resolves once the change is committed, does nothing if it has
/// been made already, and gives up after ten election timeouts.
impl Consensus {
    /// Starts replicating to a server, without waiting for it to catch up.
    pub async fn add_learner(&self, raft_id: RaftId, peer: Peer) -> Result<(), Error> {
        self.change(|now| {
            let is_new = now.get_node(&raft_id).is_none();
            Ok(is_new.then(|| Change::AddNodes(BTreeMap::from([(raft_id, peer.clone())]))))
        })
        .await
    }

    pub async fn promote(&self, raft_id: RaftId) -> Result<(), Error> {
        self.change(|now| {
            now.get_node(&raft_id).ok_or_else(|| not_a_member(raft_id))?;
            Ok((!is_voter(now, raft_id)).then(|| Change::AddVoterIds(BTreeSet::from([raft_id]))))
        })
        .await
    }

    /// A leader that removes itself hands over shortly after this resolves.
    pub async fn remove(&self, raft_id: RaftId) -> Result<(), Error> {
        self.change(|now| {
            let ids = BTreeSet::from([raft_id]);
            if now.voter_ids().eq([raft_id]) {
                Err(Error::Rejected("the only voter cannot be removed".to_owned()))
            } else if is_voter(now, raft_id) {
                Ok(Some(Change::RemoveVoters(ids)))
            } else {
                Ok(now.get_node(&raft_id).map(|_| Change::RemoveNodes(ids)))
            }
        })
        .await
    }

    /// Records a member's new name or address.
    pub async fn update(&self, raft_id: RaftId, peer: Peer) -> Result<(), Error> {
        self.change(|now| {
            let differs = *now.get_node(&raft_id).ok_or_else(|| not_a_member(raft_id))? != peer;
            Ok(differs.then(|| Change::SetNodes(BTreeMap::from([(raft_id, peer.clone())]))))
        })
        .await
    }

    async fn change(
        &self,
        plan: impl Fn(&Membership) -> Result<Option<Change>, Error>,
    ) -> Result<(), Error> {
        // Boxed, because an unoptimized build copies a future into every frame that it passes.
        self.exclusively(Box::pin(async {
            let mut tenure = self.tenure()?;
            let settled = tenure.within(Error::NoLeader, self.settled_membership()).await?;
            match plan(&settled)? {
                Some(change) => tenure.within(Error::OutcomeUnknown, self.enact(change)).await,
                None => Ok(()),
            }
        }))
        .await
    }

    /// Waits out, or finishes, a change that its caller gave up on.
    async fn settled_membership(&self) -> Result<Membership, Error> {
        loop {
            let read = look(&self.0.raft, |state| {
                let members = &state.membership_state;
                let is_committed = members.committed().log_id() == members.effective().log_id();
                is_committed.then(|| members.effective().membership().clone())
            });
            match read.await.ok_or_else(Error::gone)? {
                Some(membership) if is_joint(&membership) => self.enact(finish()).await?,
                Some(membership) => return Ok(membership),
                None => self.breathe().await?,
            }
        }
    }

    async fn enact(&self, change: Change) -> Result<(), Error> {
        let written = loop {
            match Box::pin(self.0.raft.change_membership(change.clone(), false)).await {
                Ok(written) => break written.log_id,
                Err(RaftError::Fatal(_)) => return Err(Error::gone()),
                // Either step may have been turned away, and making the change again is harmless.
                Err(RaftError::APIError(
                    ClientWriteError::ForwardToLeader(_)
                    | ClientWriteError::ChangeMembershipError(ChangeMembershipError::InProgress(_)),
                )) => self.breathe().await?,
                Err(RaftError::APIError(ClientWriteError::ChangeMembershipError(error))) => {
                    return Err(Error::Rejected(error.to_string()));
                }
                Err(RaftError::APIError(_)) => return Err(Error::OutcomeUnknown),
            }
        };
        // So that `status` shows it.
        let wait = self.0.raft.wait(None);
        let shown = wait.metrics(|metrics| metrics.last_applied >= Some(written), "applied").await;
        shown.map(drop).map_err(|_| Error::gone())
    }

    /// Hands over to a voter, by default the one that is furthest ahead, and resolves once another
    /// server leads. Proposals in flight finish first; later ones fail with [`Error::NoLeader`].
    pub async fn transfer_leadership(&self, to: Option<RaftId>) -> Result<(), Error> {
        self.exclusively(async {
            let mut tenure = self.tenure()?;
            let (own_id, timing) = (self.raft_id(), self.0.local.timing);
            let choose = || successor(&self.status().members, own_id, to, timing);
            choose()?;
            let _paused = tenure.within(Error::NoLeader, self.0.proposals.pause()).await?;

            // openraft cannot take a transfer back, so it starts only when it can succeed.
            let caught_up = async {
                loop {
                    let (raft_id, matched_index) = choose()?;
                    if matched_index >= self.status().last_log_index {
                        return Ok(raft_id);
                    }
                    self.breathe().await?;
                }
            };
            let caught_up =
                tokio::time::timeout(timing.election, tenure.within(Error::NoLeader, caught_up));
            let behind = || Error::Rejected("the server is too far behind to take over".to_owned());
            let raft_id = caught_up.await.map_err(|_| behind())??;

            self.0.raft.trigger().transfer_leader(raft_id).await.map_err(|_| Error::gone())?;
            let mut leader = self.leader();
            let handed_over = leader.wait_for(|it| it.as_ref().is_some_and(|it| !it.is_self)).await;
            handed_over.map(drop).map_err(|_| Error::gone())
        })
        .await
    }

    async fn exclusively(
        &self,
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let work = tokio::time::timeout(self.0.local.timing.change, async {
            let _changing = self.0.changing.lock().await;
            Box::pin(work).await
        });
        self.unless_stopped(async { work.await.unwrap_or(Err(Error::TimedOut)) }).await
    }

    pub(crate) async fn membership(&self) -> Result<Membership, Error> {
        let read = look(&self.0.raft, |it| it.membership_state.effective().membership().clone());
        read.await.ok_or_else(Error::gone)
    }
}

/// The voter to hand over to, and its matched index.
fn successor(
    members: &[Member],
    own_id: RaftId,
    wanted: Option<RaftId>,
    timing: Timing,
) -> Result<(RaftId, u64), Error> {
    let others = members.iter().filter(|member| member.voter && member.raft_id != own_id);
    let eligible = others.filter(|member| wanted.is_none_or(|id| id == member.raft_id));
    let live = eligible.filter_map(|member| {
        let progress = member.progress?;
        let silence = progress.since_ack.filter(|&silence| silence < timing.election)?;
        Some((progress.matched_index, std::cmp::Reverse(silence), member.raft_id))
    });
    let (matched_index, _, raft_id) = live.max().ok_or_else(|| {
        Error::Rejected(match wanted {
            Some(_) => "leadership can only go to another voter that is answering".to_owned(),
            None => "there is no other voter that is answering to take over".to_owned(),
        })
    })?;
    Ok((raft_id, matched_index))
}

/// Finishes a joint configuration left by a leader that crashed, a caller that gave up, or a
/// recovery. Ends only when Raft has stopped.
pub(crate) async fn finish_abandoned_changes(
    raft: &Raft,
    changing: &Mutex<()>,
    timing: Timing,
) -> Option<()> {
    let metrics = raft.server_metrics();
    let is_due = || {
        let metrics = metrics.borrow_watched();
        metrics.state == ServerState::Leader && is_joint(metrics.membership_config.membership())
    };
    let mut changes = raft.server_metrics();
    loop {
        while !is_due() {
            changes.changed().await.ok()?;
        }
        let changing = changing.lock().await;
        if is_due() {
            let _ =
                tokio::time::timeout(timing.change, raft.change_membership(finish(), false)).await;
        }
        drop(changing);
        tokio::time::sleep(timing.heartbeat).await;
    }
}

/// Any change moves a joint configuration on to its last set of voters.
fn finish() -> Change {
    Change::AddVoterIds(BTreeSet::new())
}

fn is_joint(membership: &Membership) -> bool {
    membership.get_joint_config().len() > 1
}

fn is_voter(membership: &Membership, raft_id: RaftId) -> bool {
    membership.voter_ids().any(|voter| voter == raft_id)
}

fn not_a_member(raft_id: RaftId) -> Error {
    Error::Rejected(format!("no member of the cluster has the Raft ID {raft_id}"))
}
