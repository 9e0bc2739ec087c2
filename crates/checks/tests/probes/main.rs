//! Every probe against real servers on loopback.

#![allow(clippy::unwrap_used)]

mod docker;
mod http1;
mod http2;
mod script;
mod servers;
mod sockets;
mod tls;

use std::time::Duration;

use tribune_checks::{Outcome, Prober, ProberOptions};
use tribune_model::{HttpProbe, Probe, Status};

/// For probes that should end by themselves.
const PATIENT: Duration = Duration::from_secs(60);
/// For probes that can only time out.
const BRIEF: Duration = Duration::from_millis(50);

fn prober() -> Prober {
    Prober::new(ProberOptions { output_max_size: 4096, agent_tls: None }).unwrap()
}

async fn run(probe: Probe) -> Outcome {
    // Spawned, as the agent does, which also shows that the future is `Send`.
    tokio::spawn(async move { prober().run(&probe, PATIENT).await }).await.unwrap()
}

fn get(url: impl Into<String>) -> HttpProbe {
    HttpProbe { url: url.into(), method: "GET".into(), ..HttpProbe::default() }
}

fn outcome(status: Status, output: impl Into<String>) -> Outcome {
    Outcome { status, output: output.into() }
}

#[track_caller]
fn assert_critical(outcome: Outcome, phrase: &str) {
    assert!(
        outcome.status == Status::Critical && outcome.output.contains(phrase),
        "{phrase:?} in {outcome:?}"
    );
}
