//! Who is in the datacenter, and who has failed or left.
//!
//! `protocol` decides everything and has no socket, clock or global randomness; `wire` is the
//! format; `driver` runs the two on UDP and TCP behind the [`Gossip`] handle.

mod driver;
mod error;
mod fuzzing;
mod keyring;
mod options;
mod peer;
mod protocol;
mod wire;

pub use driver::{Discover, Gossip, RetryJoin};
pub use error::{
    EventTooLarge, JoinError, KeyError, Refusal, RetryJoinError, StartError, TagsTooLarge,
    UnknownMember,
};
pub use fuzzing::fuzz;
pub use keyring::{Key, KeyOp, KeyringReport, generate_key};
pub use options::{Options, Tuning};
pub use peer::{Members, Peer, Status, Tags};
