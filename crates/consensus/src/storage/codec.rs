//! How openraft's values are stored. The encodings are ours, so that they outlive its versions.
//!
//! raft-log frames each record as a type, these fields and a checksum, with no overall length. A
//! record that runs off the end of the file is taken for a torn write, so a decoder must report
//! `UnexpectedEof` then, and never because of a damaged length.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};

use bytes::Bytes;
use raft_log::codeq::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::types::{Command, LogId, Membership, Payload, SnapshotMeta, StoredMembership, Vote};
use crate::{Peer, RaftId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stored<T>(pub T);

/// Term, index.
impl Encode for Stored<LogId> {
    fn encode<W: Write>(&self, to: W) -> io::Result<usize> {
        position(self.0).encode(to)
    }
}

impl Decode for Stored<LogId> {
    fn decode<R: Read>(from: R) -> io::Result<Self> {
        Position::decode(from).map(|position| Self(log_id(position)))
    }
}

// Neither is zero, so that no other record can pass for the beginning of a vote.
const ELECTED: u8 = b'e';
const CANDIDATE: u8 = b'c';

/// Term, Raft identity, outcome.
impl Encode for Stored<Vote> {
    fn encode<W: Write>(&self, to: W) -> io::Result<usize> {
        let leader = &self.0.leader_id;
        let outcome = if self.0.committed { ELECTED } else { CANDIDATE };
        ((leader.term, leader.voted_for), outcome).encode(to)
    }
}

impl Decode for Stored<Vote> {
    fn decode<R: Read>(from: R) -> io::Result<Self> {
        match <((u64, RaftId), u8)>::decode(from)? {
            ((term, id), ELECTED) => Ok(Self(Vote::new_committed(term, id))),
            ((term, id), CANDIDATE) => Ok(Self(Vote::new(term, id))),
            _ => Err(io::Error::other("a vote has no known outcome")),
        }
    }
}

const BLANK: u8 = b'b';
const COMMAND: u8 = b'c';
const MEMBERSHIP: u8 = b'm';

/// Length, the length's own checksum, kind, body.
impl Encode for Stored<Payload> {
    fn encode<W: Write>(&self, mut to: W) -> io::Result<usize> {
        let members;
        let (kind, body): (u8, &[u8]) = match &self.0 {
            Payload::Blank => (BLANK, &[]),
            Payload::Normal(command) => (COMMAND, &command.0),
            Payload::Membership(membership) => {
                members =
                    rmp_serde::to_vec_named(&Members::of(membership)).map_err(io::Error::other)?;
                (MEMBERSHIP, &members)
            }
        };
        let len = u32::try_from(body.len()).map_err(io::Error::other)?;
        let header = ((len, crc32fast::hash(&len.to_be_bytes())), kind).encode(&mut to)?;
        to.write_all(body)?;
        Ok(header + body.len())
    }
}

impl Decode for Stored<Payload> {
    fn decode<R: Read>(mut from: R) -> io::Result<Self> {
        let (len, checksum) = <(u32, u32)>::decode(&mut from)?;
        if checksum != crc32fast::hash(&len.to_be_bytes()) {
            return Err(io::Error::other("an entry's length does not match its checksum"));
        }
        let kind = u8::decode(&mut from)?;
        let mut body = vec![0; len as usize];
        from.read_exact(&mut body)?;
        Ok(Self(match kind {
            BLANK => Payload::Blank,
            COMMAND => Payload::Normal(Command(Bytes::from(body))),
            MEMBERSHIP => {
                let members: Members = rmp_serde::from_slice(&body).map_err(io::Error::other)?;
                Payload::Membership(members.into_membership()?)
            }
            _ => return Err(io::Error::other("an entry is of no known kind")),
        }))
    }
}

/// Term, index.
pub(crate) type Position = (u64, u64);

pub(crate) fn position(id: LogId) -> Position {
    (id.leader_id.term, id.index)
}

pub(crate) fn log_id((term, index): Position) -> LogId {
    LogId::new_term_index(term, index)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Members {
    /// Several sets while a change is under way. Any other peer is a learner.
    voters: Vec<BTreeSet<RaftId>>,
    peers: BTreeMap<RaftId, Peer>,
}

impl Members {
    pub fn of(membership: &Membership) -> Self {
        Self {
            voters: membership.get_joint_config().clone(),
            peers: membership.nodes().map(|(id, peer)| (*id, peer.clone())).collect(),
        }
    }

    pub fn into_membership(self) -> io::Result<Membership> {
        Membership::new(self.voters, self.peers).map_err(io::Error::other)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SnapshotHeader {
    applied: Option<Position>,
    members_since: Option<Position>,
    members: Members,
}

impl SnapshotHeader {
    pub fn of(meta: &SnapshotMeta) -> Self {
        Self {
            applied: meta.last_log_id.map(position),
            members_since: meta.last_membership.log_id().map(position),
            members: Members::of(meta.last_membership.membership()),
        }
    }

    pub fn into_meta(self) -> io::Result<SnapshotMeta> {
        let membership = self.members.into_membership()?;
        Ok(SnapshotMeta {
            last_log_id: self.applied.map(log_id),
            last_membership: StoredMembership::new(self.members_since.map(log_id), membership),
        })
    }
}

pub(super) fn write_snapshot_meta(meta: &SnapshotMeta, to: &mut dyn Write) -> io::Result<()> {
    to.write_all(&rmp_serde::to_vec_named(&SnapshotHeader::of(meta)).map_err(io::Error::other)?)
}

pub(super) fn read_snapshot_meta(from: impl Read) -> io::Result<SnapshotMeta> {
    rmp_serde::from_read::<_, SnapshotHeader>(from).map_err(io::Error::other)?.into_meta()
}
