//! A replicated log of opaque commands, applied in order to a [`Machine`].
//!
//! This is the only crate that names openraft and raft-log, and none of their types leave it.
//! It opens no sockets: a [`Transport`] makes streams, and [`Consensus::serve`] takes accepted ones.

mod applier;
mod cluster;
mod compaction;
mod consensus;
mod error;
mod leadership;
mod membership;
mod network;
mod recovery;
mod requests;
mod status;
mod storage;
mod supervisor;
mod timing;
mod types;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use consensus::Consensus;
pub use error::{Error, StartError};
pub use leadership::Leader;
pub use network::{NoTransport, Stream, Transport};
pub use recovery::RecoveredPeer;
pub use status::{Member, Progress, Role, Status};
pub use storage::SimulatedDisk;

/// Drawn at random when a log is created. A server that loses its log has forgotten its votes, and
/// so must not come back as the same voter.
pub type RaftId = u64;

/// The largest command that can be proposed.
pub const MAX_COMMAND_BYTES: usize = 32 << 20;

/// The state that the log replicates. The same commands must always lead to the same state.
pub trait Machine: Send + 'static {
    /// Returns the outcome for the proposer. An error is fatal: consensus stops and reports it.
    fn apply(&mut self, command: &[u8]) -> io::Result<Bytes>;

    /// Called after each batch and after a restore, before any proposer of that batch is answered.
    fn publish(&mut self);

    /// Captures the state in constant time. The closure runs on a blocking thread while applies
    /// go on, and its writer is buffered.
    fn snapshot(&self) -> Capture;

    /// Replaces the state with a snapshot whose checksum has been verified. The reader is buffered.
    fn restore(&mut self, from: &mut dyn Read) -> io::Result<()>;
}

/// A machine's state at one moment, ready to be written out.
pub type Capture = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// A server as people and other servers know it. Raft knows it by a random number kept with its
/// log, so all of this may change between runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub id: String,
    pub name: String,
    pub address: String,
}

#[derive(Clone, Debug)]
pub enum Storage {
    Memory,
    /// A directory that holds nothing else. It is created if need be.
    Disk(PathBuf),
    /// For tests of whole clusters under a paused clock.
    Simulated(SimulatedDisk),
}

#[derive(Clone)]
pub struct Options {
    pub this: Peer,
    pub storage: Storage,
    pub transport: Arc<dyn Transport>,
    /// Entries between snapshots. Large entries bring a snapshot sooner.
    pub snapshot_threshold: u64,
    /// Entries kept behind a snapshot for slow followers. Fewer are kept if they are large.
    pub trailing_logs: u64,
    /// Scales the heartbeat and election timeouts; at least 1.
    pub raft_multiplier: u32,
    /// Forces this membership after a loss of quorum. Every server listed must be started with the
    /// same list before one of them leads. Doing it twice does no harm.
    pub recover: Option<Vec<RecoveredPeer>>,
}
