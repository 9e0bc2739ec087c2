//! The agent as a running program.

mod checks;
mod durability;
mod lifecycle;
mod reload;
mod restart;
mod scripts;
mod telemetry;
mod watches;

use tribune_testkit::{Agent, Stub, eventually, json};

/// Returns once any check that was started before the call would have made its first probe.
fn wait_for_first_probes(agent: &Agent) {
    let clock = Stub::answering(&[200]);
    let check = json!({"Name": "clock", "HTTP": clock.url(), "Interval": "1s"});
    agent.put("/v1/agent/check/register", check).ok();
    eventually(|| clock.received().len() >= 2);
    agent.put("/v1/agent/check/deregister/clock", "").ok();
}
