//! What goes over one stream, in MessagePack with named fields: a request, and then its result.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tribune_model::{
    Answer, Call, Error, Index, Outcome, Query, Request, Response, Result, WriteId,
};
use tribune_seam::Caller;

pub(crate) const MAX_REQUEST_BYTES: usize = 32 << 20;
/// More than any of the model's types has.
pub(crate) const MAX_DEPTH: usize = 64;

/// Which kind of agent sent a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sender {
    Client,
    /// It takes the receiver for the leader. The request goes no further, so it can never circle.
    Server,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Envelope<'a> {
    pub from: Sender,
    pub caller: Cow<'a, Caller>,
    pub operation: Operation<'a>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operation<'a> {
    Read {
        query: Cow<'a, Query>,
        /// The index that the caller has seen, and how long to wait for another.
        block: Option<(Index, Duration)>,
        /// The answer that the sender holds, which need not be sent again.
        held: Option<Fingerprint>,
    },
    Write(WriteId, Cow<'a, Request>),
    Call(Cow<'a, Call>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Returned {
    /// The encoded answer follows, unless it is the one held.
    Reply {
        index: Index,
        #[serde(default)]
        filtered: bool,
        known_leader: bool,
        last_contact: Duration,
        fingerprint: Fingerprint,
    },
    Outcome(Outcome),
    Response(Response),
}

/// Of the content, since an index can recur after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u128);

/// An answer as it is sent, made once for all the agents that ask.
pub(crate) struct Encoded {
    pub bytes: Bytes,
    pub fingerprint: Fingerprint,
}

impl Encoded {
    pub fn of(answer: &Answer) -> Result<Self> {
        let bytes = encode(answer)?;
        let digest = Sha256::digest(&bytes);
        let fingerprint = digest.iter().fold(0, |sum, byte| sum << 8 | u128::from(*byte));
        Ok(Self { bytes, fingerprint: Fingerprint(fingerprint) })
    }
}

// Async code is compiled in each crate that awaits it, along with the generic functions that it
// calls. These five are not generic, which keeps megabytes of serde's code here, once.

impl Envelope<'_> {
    pub fn encode(&self) -> Result<Bytes> {
        encode(self)
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self> {
        decode(&mut bytes)
    }
}

pub(crate) fn encode_returned(result: &Result<Returned>) -> Result<Bytes> {
    encode(result)
}

pub(crate) fn decode_returned(bytes: &mut &[u8]) -> Result<Returned> {
    decode(bytes)?
}

pub(crate) fn decode_answer(mut bytes: &[u8]) -> Result<Answer> {
    decode(&mut bytes)
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Bytes> {
    let bytes = rmp_serde::to_vec_named(value);
    let bytes = bytes.map_err(|error| Error::Failed(format!("Cannot encode an RPC: {error}")))?;
    Ok(bytes.into_boxed_slice().into())
}

/// Reads one value, and leaves `bytes` at what follows it.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    let mut decoder = rmp_serde::Deserializer::new(bytes);
    decoder.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut decoder).map_err(|error| {
        Error::Failed(format!("Cannot decode an RPC: {error:.200}; upgrade servers before clients"))
    })
}

/// Takes the bytes for each kind of message.
#[doc(hidden)]
pub fn fuzz(bytes: &[u8]) {
    drop(crate::census::check(bytes).and_then(|()| Envelope::decode(bytes)));
    drop(decode_returned(&mut { bytes }));
    drop(decode_answer(bytes));
}

#[cfg(test)]
mod tests;
