//! The built binary, tested as its users meet it. One test program, because linking is slow.

mod cli;

use tribune_testkit::{Agent, Setup};

const TRIBUNE: &str = env!("CARGO_BIN_EXE_tribune");

fn dev() -> Setup {
    Agent::dev(TRIBUNE)
}
