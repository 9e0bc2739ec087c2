//! Consensus through its public API, on real files.

#![allow(clippy::unwrap_used, reason = "a failed step is a failed test")]

mod crashes;
mod damage;
mod formats;
mod harness;
mod running;
