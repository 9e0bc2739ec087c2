//! Several servers, on an in-memory network. Most tests run under a paused clock, where time is
//! exact and costs nothing.

#![allow(clippy::unwrap_used, reason = "a failed step is a failed test")]

mod catching_up;
mod failover;
mod forming;
mod harness;
mod machine;
mod membership;
mod network;
mod recovery;
mod simulation;
mod streams;
