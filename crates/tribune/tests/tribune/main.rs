//! The built binary, tested as its users meet it. One test program, because linking is slow.

mod acl;
mod agent;
mod cli;
mod cluster;
mod doctor;
mod fixtures;
mod grpc;
mod http;
mod mesh;
mod snapshots;

use tribune_testkit::{Agent, Setup};

const TRIBUNE: &str = env!("CARGO_BIN_EXE_tribune");

fn dev() -> Setup {
    Agent::dev(TRIBUNE)
}

fn on_disk() -> Setup {
    Agent::on_disk(TRIBUNE)
}
