//! `bootstrap_expect`: founding a cluster once enough servers have found each other.
//!
//! Gossip alone is not enough to go on. Each server is asked whether it has a cluster already,
//! and whom it knows; only if none has and all agree can there be just one.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};
use tribune_gossip::Status;
use tribune_model::{Call, Error, Response, Result, Standing};
use tribune_rpc::{Sender, Uplink};
use tribune_seam::Caller;

use crate::{Announced, Bootstrap, Server};

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// Every new server waits a little for the others, and that is no cause for a warning.
const USUAL_WAIT: Duration = Duration::from_secs(10);
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn found_cluster(server: &Server) {
    let uplink = Uplink::new(server.dialer.clone(), Sender::Server, QUESTION_TIMEOUT);
    let (mut reported, started) = ((String::new(), false), Instant::now());
    while !server.consensus.has_state() {
        let is_late = started.elapsed() > USUAL_WAIT;
        if let Err(obstacle) = attempt(server, &uplink).await
            && (&obstacle, is_late) != (&reported.0, reported.1)
        {
            match is_late {
                true => tracing::warn!("no cluster yet: {obstacle}"),
                false => tracing::info!("no cluster yet: {obstacle}"),
            }
            reported = (obstacle, is_late);
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn attempt(server: &Server, uplink: &Uplink) -> Result<(), String> {
    let Bootstrap::Expect(expected) = server.settings.bootstrap else {
        return Err(
            "this server has no bootstrap_expect, so it waits to join one that exists".into()
        );
    };
    let servers = server.live_servers();
    if servers.is_empty() {
        // Gossip has yet to list even this one.
        return Ok(());
    }
    let asked = if servers.len() < expected { &[] } else { &servers[..] };
    let standings = try_join_all(asked.iter().map(|other| ask(server, uplink, other))).await;
    judge(expected, &servers, &standings.map_err(|error| error.to_string())?)?;
    let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
    tracing::info!(servers = names.join(","), "found the expected servers, and founding a cluster");
    let members = servers.iter().map(|server| (server.raft_id, server.peer())).collect();
    match server.consensus.bootstrap(members).await {
        // Another server got there first.
        Err(_) if server.consensus.has_state() => Ok(()),
        founded => founded.map_err(|error| error.to_string()),
    }
}

async fn ask(server: &Server, uplink: &Uplink, other: &Announced) -> Result<Standing> {
    if other.raft_id == server.consensus.raft_id() {
        return Ok(server.standing());
    }
    match uplink.to(other.address).call(&Caller::default(), &Call::Standing).await? {
        Response::Standing(standing) => Ok(standing),
        _ => Err(Error::unexpected()),
    }
}

fn judge(expected: usize, servers: &[Announced], standings: &[Standing]) -> Result<(), String> {
    if let Some((other, _)) = servers.iter().zip(standings).find(|(_, it)| it.has_cluster) {
        return Err(format!("{} has one, whose leader will add this server", other.name));
    }
    if let Some(other) = servers.iter().find(|it| it.expect.is_some_and(|it| it != expected)) {
        return Err(format!(
            "bootstrap_expect is {expected} here and {} on {}: make it the same on every server",
            other.expect.unwrap_or_default(),
            other.name
        ));
    }
    if servers.len() < expected {
        return Err(format!(
            "{} of the {expected} servers in bootstrap_expect have joined; start the others, with \
             a retry_join",
            servers.len()
        ));
    }
    let here = servers.iter().map(|server| server.raft_id).collect();
    match standings.iter().all(|standing| standing.servers == here) {
        true => Ok(()),
        false => Err("the servers do not all know each other yet".into()),
    }
}

impl Server {
    pub(crate) fn standing(&self) -> Standing {
        let servers = self.live_servers().iter().map(|server| server.raft_id).collect();
        Standing { has_cluster: self.consensus.has_state(), servers }
    }

    fn live_servers(&self) -> Vec<Announced> {
        self.roster.borrow().values().filter(|it| it.status == Status::Alive).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each server is its `bootstrap_expect`, whether it has a cluster, and how many it knows.
    fn check(servers: &[(Option<usize>, bool, u64)], expected: Result<(), &str>) {
        let describe = |(raft_id, &(expect, has_cluster, known)): (u64, _)| {
            let announced = Announced { expect, ..Announced::for_test(raft_id, Status::Alive) };
            (announced, Standing { has_cluster, servers: (1..=known).collect() })
        };
        let (servers, standings): (Vec<_>, Vec<_>) = (1..).zip(servers).map(describe).unzip();
        match (judge(3, &servers, &standings), expected) {
            (Err(obstacle), Err(phrase)) => assert!(obstacle.contains(phrase), "{obstacle}"),
            (verdict, expected) => assert_eq!(verdict.is_ok(), expected.is_ok(), "{verdict:?}"),
        }
    }

    #[test]
    fn a_cluster_is_founded_only_by_enough_fresh_servers_that_agree() {
        let fresh = (Some(3), false, 3);
        check(&[fresh, fresh, (None, false, 3)], Ok(()));
        check(&[(Some(3), false, 2); 2], Err("2 of the 3 servers"));
        check(&[fresh, fresh, (Some(3), true, 3)], Err("s3 has one"));
        check(&[fresh, (Some(5), false, 3), fresh], Err("3 here and 5 on s2"));
        check(&[fresh, fresh, (Some(3), false, 4)], Err("do not all know"));
    }
}
