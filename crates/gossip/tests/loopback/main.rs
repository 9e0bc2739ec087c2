//! Real members on loopback sockets. The protocol's finer points are tested in simulation.

mod keys;
mod membership;
mod refusals;

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::Duration;

use tribune_gossip::{Gossip, JoinError, Members, Options, Refusal, Status};

const PATIENCE: Duration = Duration::from_secs(60);

/// Each test has a thread, and each thread an address of its own where the system allows it, so
/// that a port which one test has freed cannot be taken by another.
fn loopback() -> SocketAddr {
    thread_local!(static HOST: Cell<[u8; 2]> = Cell::new(rand::random()));
    let [a, b] = HOST.get();
    let ip = if cfg!(target_os = "linux") { [127, a, b, 1] } else { [127, 0, 0, 1] };
    (ip, 0).into()
}

fn options(name: &str) -> Options {
    let mut options = Options::new(name, &format!("id-{name}"), "dc1", loopback());
    options.tuning.gossip_interval = Duration::from_millis(20);
    options.tuning.probe_interval = Duration::from_millis(200);
    options.tuning.probe_timeout = Duration::from_millis(100);
    options
}

async fn start(options: Options) -> Gossip {
    Gossip::start(options).await.expect("start")
}

async fn cluster<const N: usize>(all: [Options; N]) -> [Gossip; N] {
    let mut members: Vec<Gossip> = Vec::new();
    for options in all {
        let member = start(options).await;
        member.join(members.first().unwrap_or(&member).local().address).await.expect("join");
        members.push(member);
    }
    for member in &members {
        until(member, |all| all.values().filter(|p| p.status == Status::Alive).count() == N).await;
    }
    members.try_into().ok().expect("one member for each")
}

async fn until(member: &Gossip, condition: impl FnMut(&Members) -> bool) {
    let mut members = member.members();
    let met = tokio::time::timeout(PATIENCE, members.wait_for(condition)).await.is_ok();
    assert!(met, "{} still lists {:#?}", member.local().name, *members.borrow());
}

async fn sees(member: &Gossip, name: &str, status: Status) {
    until(member, |all| all.get(name).is_some_and(|peer| peer.status == status)).await;
}

async fn refusal(joiner: &Gossip, address: SocketAddr) -> Refusal {
    match joiner.join(address).await {
        Err(JoinError::Refused { refusal, .. }) => refusal,
        other => panic!("not a refusal: {other:?}"),
    }
}
