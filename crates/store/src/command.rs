//! What goes into the log, and how it is written there.

use std::io;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tribune_model::{Index, Outcome, Request, Result, WriteId};

use crate::{AclChange, Fact, MeshChange, RestoreStep};

/// The first byte of every command. Raise it when an older `apply` would misread one.
const COMMAND_FORMAT: u8 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The leader's clock, in milliseconds since the Unix epoch.
    pub now_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<WriteId>,
    /// What the leader relied on in allowing the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// A request that has been through [`crate::admit`].
    Request(Request),
    /// Forgets deletions up to this index, lock delays that have run out, and old receipts.
    Prune {
        up_to: Index,
    },
    Mesh(MeshChange),
    /// One step of the restore with this ID.
    Restore {
        id: String,
        step: RestoreStep,
    },
    Acl(AclChange),
}

impl Command {
    /// One that is sent once, and needed no permission.
    pub fn new(now_ms: u64, change: Change) -> Self {
        Self { now_ms, id: None, facts: Vec::new(), change }
    }

    pub fn encode(&self) -> io::Result<Bytes> {
        let mut bytes = vec![COMMAND_FORMAT];
        rmp_serde::encode::write_named(&mut bytes, self).map_err(io::Error::other)?;
        Ok(bytes.into())
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes {
            [COMMAND_FORMAT, body @ ..] => rmp_serde::from_slice(body).map_err(io::Error::other),
            [format, ..] => Err(unknown_format("a log entry", *format, COMMAND_FORMAT)),
            [] => Err(io::Error::other("a log entry is empty")),
        }
    }
}

pub(crate) fn unknown_format(what: &str, found: u8, known: u8) -> io::Error {
    if found < known {
        return io::Error::other(format!("{what} is damaged: no tribune wrote format {found}"));
    }
    io::Error::other(format!(
        "{what} has format {found}, and this tribune reads format {known}: a newer version wrote \
         it, so upgrade this one"
    ))
}

pub fn encode_outcome(outcome: &Result<Outcome>) -> io::Result<Bytes> {
    rmp_serde::to_vec_named(outcome).map(Bytes::from).map_err(io::Error::other)
}

pub fn decode_outcome(bytes: &[u8]) -> io::Result<Result<Outcome>> {
    rmp_serde::from_slice(bytes).map_err(io::Error::other)
}
