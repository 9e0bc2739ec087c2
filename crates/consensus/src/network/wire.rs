//! What servers say to each other. The messages are ours, so that they outlive openraft's versions.
//!
//! The caller opens with [`Hello`] and is given a [`Welcome`]. Each request is then answered, in
//! order. What would break one of openraft's assertions is refused here.

use std::io;

use bytes::Bytes;
use openraft::LogIdOptionExt;
use openraft::raft::{AppendEntriesResponse, TransferLeaderRequest, VoteRequest, VoteResponse};
use serde::{Deserialize, Serialize};

use super::frames::malformed;
use crate::RaftId;
use crate::cluster::ClusterId;
use crate::storage::codec::{Members, Position, SnapshotHeader, log_id, position};
use crate::types::{Append, Command, Entry, LogId, Payload, SnapshotMeta, Types, Vote};

pub(super) const FORMAT: u32 = 1;
/// No term or index gets near this, and adding to one below it cannot overflow.
const LARGEST_COUNT: u64 = 1 << 62;

/// The part of [`Hello`] that every format keeps.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub tribune_raft: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Hello {
    pub tribune_raft: u32,
    pub cluster: ClusterId,
    pub from: RaftId,
    pub from_name: String,
    pub to: RaftId,
    pub lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Lane {
    /// [`Control`] requests.
    Control,
    /// [`Entries`], each answered by [`Appended`].
    Entries,
    /// One [`Offer`] and its chunks, answered by [`Installing`].
    Snapshot,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Welcome {
    Accepted,
    Refused(Refusal),
}

/// Worded for the log of the server that called.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(super) enum Refusal {
    #[error("it speaks Raft format {known} and this server speaks {FORMAT}. Upgrade the older one")]
    Format { known: u32 },
    #[error(
        "the server there has another Raft identity: it is a different server, or its data \
         directory was wiped and it has to join afresh"
    )]
    WrongServer,
    #[error("{OTHER_CLUSTER}")]
    OtherCluster,
}

pub(super) const OTHER_CLUSTER: &str = "it belongs to another cluster: the two were bootstrapped \
    separately, or only one was recovered with peers.json. Stop the servers whose data you do not \
    want, and start them with an empty data directory";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Control {
    /// Answered by [`Appended`].
    Heartbeat(Entries),
    /// Answered by [`Verdict`], as is `Vote`.
    PreVote(Candidacy),
    Vote(Candidacy),
    /// Answered by nil.
    HandOver(HandOver),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ballot {
    term: u64,
    server: RaftId,
    elected: bool,
}

impl Ballot {
    pub fn of(vote: Vote) -> Self {
        Self {
            term: vote.leader_id.term,
            server: vote.leader_id.voted_for,
            elected: vote.committed,
        }
    }

    pub fn into_vote(self) -> io::Result<Vote> {
        let Self { term, server, elected } = self;
        ensure(term < LARGEST_COUNT, "the term is out of range")?;
        Ok(if elected { Vote::new_committed(term, server) } else { Vote::new(term, server) })
    }
}

/// A server speaks only for itself.
fn own_vote(term: u64, server: RaftId, elected: bool) -> io::Result<Vote> {
    ensure(term > 0, "nobody stands in term 0")?;
    Ballot { term, server, elected }.into_vote()
}

fn known_by(term: u64, at: Option<Position>) -> io::Result<Option<LogId>> {
    let is_possible = at.is_none_or(|at| at.0 <= term && at.1 < LARGEST_COUNT);
    ensure(is_possible, "it names an entry that its sender cannot have")?;
    Ok(at.map(log_id))
}

fn ensure(holds: bool, problem: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(malformed(problem)) }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entries {
    term: u64,
    after: Option<Position>,
    committed: Option<Position>,
    /// With their terms. Their indexes follow from `after`.
    entries: Vec<(u64, Body)>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Body {
    Blank,
    Command(Command),
    Members(Members),
}

impl Entries {
    pub fn of(append: Append) -> Self {
        let entries = append.entries.into_iter().map(|Entry { log_id, payload }| {
            let body = match payload {
                Payload::Blank => Body::Blank,
                Payload::Normal(command) => Body::Command(command),
                Payload::Membership(membership) => Body::Members(Members::of(&membership)),
            };
            (log_id.leader_id.term, body)
        });
        Self {
            term: append.vote.leader_id.term,
            after: append.prev_log_id.map(position),
            committed: append.leader_commit.map(position),
            entries: entries.collect(),
        }
    }

    pub fn into_append(self, from: RaftId) -> io::Result<Append> {
        let prev_log_id = known_by(self.term, self.after)?;
        let mut last = prev_log_id;
        let entries = self.entries.into_iter().map(|(term, body)| {
            let log_id = log_id((term, last.next_index()));
            ensure(Some(log_id) > last && term <= self.term, "its terms are out of order")?;
            last = Some(log_id);
            let payload = match body {
                Body::Blank => Payload::Blank,
                Body::Command(command) => Payload::Normal(command),
                Body::Members(members) => Payload::Membership(members.into_membership()?),
            };
            Ok(Entry { log_id, payload })
        });
        Ok(Append {
            vote: own_vote(self.term, from, true)?,
            prev_log_id,
            entries: entries.collect::<io::Result<_>>()?,
            leader_commit: known_by(self.term, self.committed)?,
        })
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Appended {
    Yes,
    /// The follower lacks the entry that these come after.
    Conflict,
    Outvoted(Ballot),
}

impl Appended {
    pub fn of(response: AppendEntriesResponse<Types>) -> io::Result<Self> {
        match response {
            AppendEntriesResponse::Success => Ok(Self::Yes),
            AppendEntriesResponse::Conflict => Ok(Self::Conflict),
            AppendEntriesResponse::HigherVote(vote) => Ok(Self::Outvoted(Ballot::of(vote))),
            AppendEntriesResponse::PartialSuccess(_) => Err(io::Error::other("a partial append")),
        }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidacy {
    term: u64,
    last: Option<Position>,
    /// The leader asked for this election, so its lease is no reason to refuse.
    invited: bool,
}

impl Candidacy {
    pub fn of(request: VoteRequest<Types>) -> Self {
        Self {
            term: request.vote.leader_id.term,
            last: request.last_log_id.map(position),
            invited: request.leadership_transfer,
        }
    }

    pub fn into_request(self, from: RaftId) -> io::Result<VoteRequest<Types>> {
        Ok(VoteRequest {
            vote: own_vote(self.term, from, false)?,
            last_log_id: known_by(self.term, self.last)?,
            leadership_transfer: self.invited,
        })
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Verdict {
    granted: bool,
    ballot: Ballot,
    last: Option<Position>,
}

impl Verdict {
    pub fn of(response: VoteResponse<Types>) -> Self {
        Self {
            granted: response.vote_granted,
            ballot: Ballot::of(response.vote),
            last: response.last_log_id.map(position),
        }
    }

    pub fn into_response(self) -> io::Result<VoteResponse<Types>> {
        Ok(VoteResponse::new(self.ballot.into_vote()?, self.last.map(log_id), self.granted))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct HandOver {
    term: u64,
    to: RaftId,
    last: Option<Position>,
}

impl HandOver {
    pub fn of(request: &TransferLeaderRequest<Types>) -> Self {
        Self {
            term: request.from_leader().leader_id.term,
            to: *request.to_node_id(),
            last: request.last_log_id().copied().map(position),
        }
    }

    pub fn into_request(self, from: RaftId) -> io::Result<TransferLeaderRequest<Types>> {
        let (vote, last) = (own_vote(self.term, from, true)?, known_by(self.term, self.last)?);
        Ok(TransferLeaderRequest::new(vote, self.to, last))
    }
}

/// Followed by [`Chunk`]s of the sealed snapshot file.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Offer {
    term: u64,
    header: SnapshotHeader,
    pub bytes: u64,
}

pub(super) type Chunk = Bytes;

impl Offer {
    pub fn of(vote: Vote, meta: &SnapshotMeta, bytes: u64) -> Self {
        Self { term: vote.leader_id.term, header: SnapshotHeader::of(meta), bytes }
    }

    pub fn into_parts(self, from: RaftId) -> io::Result<(Vote, SnapshotMeta)> {
        let meta = self.header.into_meta()?;
        known_by(self.term, meta.last_log_id.map(position))?;
        ensure(*meta.last_membership.log_id() <= meta.last_log_id, "its members are too new")?;
        Ok((own_vote(self.term, from, true)?, meta))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Installing {
    /// Repeated while the work goes on, so that a slow install is not taken for a dead peer.
    Working,
    Done(Ballot),
}

#[cfg(test)]
mod tests;
