//! Forcing a membership after a loss of quorum.
//!
//! Nothing is added to the log, since survivors would each put something different at the same
//! place. One atomic write notes that every membership so far is to be read as the forced one. That
//! one needs the vote of every survivor, so the longest log wins and none has to give up an entry
//! that it has applied. The winner then finishes it, as it would any joint configuration.
//!
//! The cluster gets a new ID, so that the lost servers cannot come back and overrule the survivors.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::{Deserialize, Serialize};

use crate::cluster::{Charter, ClusterId};
use crate::storage::Stores;
use crate::storage::codec::{self, Members, Position};
use crate::types::{LogId, Membership};
use crate::{Peer, RaftId, StartError};

/// The lost servers may have got some terms further than any survivor knows. Skipping well past
/// those keeps a term and an index naming one entry, so that a server that has theirs is found out.
const SKIPPED_TERMS: u64 = 10_000;

/// An entry of `peers.json`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoveredPeer {
    /// The node ID.
    pub id: String,
    pub address: String,
    pub voter: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "StoredForced", try_from = "StoredForced")]
pub(crate) struct Forced {
    /// Where this server's log ended.
    upto: LogId,
    pub membership: Membership,
}

impl Forced {
    pub fn covers(&self, id: &LogId) -> bool {
        *id <= self.upto
    }
}

/// This blocks.
pub(crate) fn recover(
    stores: &mut Stores,
    this: &Peer,
    listed: &[RecoveredPeer],
) -> Result<(), StartError> {
    let snapshot = stores.snapshots.current().map(|snapshot| snapshot.meta);
    let covered = snapshot.as_ref().and_then(|meta| meta.last_log_id);
    let logged = stores.log.last_membership(covered.map_or(0, |id| id.index + 1));
    let known = logged.map_err(StartError::failed)?;
    let known = known.or(snapshot.map(|meta| meta.last_membership.membership().clone()));
    let (Some(known), Some(upto)) = (known, stores.log.last().max(covered)) else {
        return Err(refusal(
            "this server has no data to recover. Remove the file, and it will join the others",
        ));
    };

    let membership = plan(&known, stores.id, this, listed)?;
    let names: Vec<_> = membership.nodes().map(|(_, peer)| peer.name.as_str()).collect();
    tracing::warn!(
        servers = names.join(", "),
        "forcing the membership in peers.json; there will be a leader once every voter in it has \
         been started with the same file"
    );
    let cluster = match listed {
        // Nobody has to agree, so it can differ from that of an earlier recovery too.
        [_] => ClusterId(rand::random()),
        _ => ClusterId::digest(BTreeSet::from_iter(listed.iter().map(|it| it.id.to_lowercase()))),
    };
    stores.log.skip_terms(SKIPPED_TERMS, stores.id).map_err(StartError::failed)?;
    stores.charter = Charter { cluster, forced: Some(Forced { upto, membership }) };
    stores.home.record(stores.charter.clone())
}

fn plan(
    known: &Membership,
    own_id: RaftId,
    this: &Peer,
    listed: &[RecoveredPeer],
) -> Result<Membership, StartError> {
    let (mut peers, mut voters) = (BTreeMap::new(), BTreeSet::new());
    for entry in listed {
        let is_meant = |peer: &Peer| peer.id.eq_ignore_ascii_case(&entry.id);
        // A server that was wiped may be there twice, and its new self is the learner.
        let found = known.nodes().filter(|(_, peer)| is_meant(peer));
        let found = found.min_by_key(|(id, _)| known.voter_ids().any(|voter| voter == **id));
        let Some((&id, peer)) = is_meant(this).then_some((&own_id, this)).or(found) else {
            tracing::warn!(
                id = entry.id,
                address = entry.address,
                "skipping a server in peers.json that was not a member; it will join by itself"
            );
            continue;
        };
        if peers.insert(id, Peer { address: entry.address.clone(), ..peer.clone() }).is_some() {
            return Err(refusal(&format!("it lists {} twice. Remove one of them", entry.id)));
        }
        voters.extend(entry.voter.then_some(id));
    }
    if !peers.contains_key(&own_id) {
        return Err(refusal(&format!(
            "it does not list this server. Add its node ID, {}",
            this.id
        )));
    }
    if voters.is_empty() {
        return Err(refusal("it lists no voter that was a member. Make this server a voter"));
    }
    let mut quorums: Vec<_> = voters.iter().map(|&id| BTreeSet::from([id])).collect();
    if voters.len() > 1 {
        quorums.push(voters);
    }
    Membership::new(quorums, peers).map_err(StartError::failed)
}

fn refusal(problem: &str) -> StartError {
    StartError::Failed(format!("cannot recover from peers.json: {problem}. Nothing was changed"))
}

#[derive(Serialize, Deserialize)]
struct StoredForced {
    upto: Position,
    members: Members,
}

impl From<Forced> for StoredForced {
    fn from(forced: Forced) -> Self {
        Self { upto: codec::position(forced.upto), members: Members::of(&forced.membership) }
    }
}

impl TryFrom<StoredForced> for Forced {
    type Error = io::Error;

    fn try_from(stored: StoredForced) -> io::Result<Self> {
        Ok(Self { upto: codec::log_id(stored.upto), membership: stored.members.into_membership()? })
    }
}
