//! Whether there is a leader, and whether there would be after a failure.

use tribune_model::Member;

use crate::facts::agent::Agent;
use crate::facts::cluster::{Cluster, rpc_address};
use crate::report::some_of;
use crate::{Finding, Report};

const TOLERANCE: &str = "The cluster would survive the loss of a server";

struct Servers<'a> {
    alive: Vec<&'a Member>,
    failed: Vec<&'a Member>,
}

pub fn apply(agent: &Agent, cluster: &Cluster, report: &mut Report) {
    let with = |status| {
        let members = cluster.members.iter().flatten();
        members.filter(|it| it.is_server() && it.status == status).collect()
    };
    let servers = Servers { alive: with(Member::ALIVE), failed: with(Member::FAILED) };
    match (cluster.leader.as_deref(), &cluster.members) {
        (Err(why), _) => report.check("", [unreachable(why, &servers)]),
        (Ok(""), _) => report.check("", [no_leader(agent, cluster, &servers)]),
        (Ok(_), Err(why)) => {
            report.check("The cluster has a leader", None);
            report.unchecked("Failure tolerance", why);
        }
        (Ok(_), Ok(_)) => {
            report.check("The cluster has a leader", None);
            tolerance(cluster, &servers, report);
        }
    }
}

impl Servers<'_> {
    fn evidence(&self) -> impl Iterator<Item = String> {
        let show =
            |state| move |it: &&Member| format!("server {:?} at {} is {state}", it.name, it.addr);
        self.failed.iter().map(show("failed")).chain(self.alive.iter().map(show("alive")))
    }

    /// The largest `bootstrap_expect`, or 0 if no server would ever start a cluster.
    fn expected(&self) -> usize {
        let count = |it: &&Member| {
            let expect = it.tags.get("expect").and_then(|count| count.parse().ok());
            expect.unwrap_or(it.tags.contains_key("bootstrap").into())
        };
        self.alive.iter().map(count).max().unwrap_or(0)
    }

    fn failed_names(&self) -> String {
        some_of(self.failed.iter().map(|it| &it.name))
    }
}

fn unreachable(why: &str, servers: &Servers) -> Finding {
    Finding::new("servers-unreachable", "Every request through this agent fails", why).seen(servers.evidence()).fix(
        "Give it the servers' `ca_file` and `verify_*` settings, and open their `ports.server` to it. \
         Run the doctor on a server too, for the names and dates in its certificate.",
    )
}

fn no_leader(agent: &Agent, cluster: &Cluster, servers: &Servers) -> Finding {
    let finding = |cause: String| {
        let symptom = "Requests fail with \"No cluster leader\" or \"No known Consul servers\"";
        Finding::new("no-leader", symptom, cause).seen(servers.evidence())
    };
    let (alive, expected, voters) = (servers.alive.len(), servers.expected(), cluster.peers.len());
    let recovery = "If they are gone for good, recover the rest with peers.json, as the manual's page on clusters says.";
    if let Err(why) = &cluster.members {
        finding(format!("The servers cannot be listed: {why}."))
            .fix("Run the doctor with the agent's recovery token.")
    } else if !servers.failed.is_empty() {
        finding("Too few servers are up to make a majority.".into())
            .fix(format!("Start these servers again: {}. {recovery}", servers.failed_names()))
    } else if alive == 0 {
        finding("This agent has joined no server.".into())
            .seen(agent.place("retry_join"))
            .fix("Run `tribune join` with a server's gossip address, and put that in `retry_join`.")
    } else if voters > alive {
        finding(format!("Raft has {voters} voters, and only {alive} of them have met in gossip."))
            .seen([format!("the voters are {}", some_of(&cluster.peers))])
            .fix(format!("Start the others, with `retry_join` naming this one. {recovery}"))
    } else if alive < expected {
        finding(format!("`bootstrap_expect` is {expected}, and only {alive} of them have joined."))
            .seen(agent.place("bootstrap_expect"))
            .fix(format!("Start {} more, each with:", expected - alive))
            .code(joining(servers.alive[0]))
    } else if expected == 0 && voters == 0 {
        finding("No server has `bootstrap_expect`, so none will start the cluster.".into())
            .fix("Add this to each server's configuration, and restart it:")
            .code(format!("bootstrap_expect = {alive}"))
    } else {
        finding("The servers have met in gossip, but cannot complete an election.".into()).fix(
            "Open `ports.server` between them, give them the same `bootstrap_expect` and TLS \
             settings, and read `tribune monitor` on one for what it is refused.",
        )
    }
}

fn joining(server: &Member) -> String {
    let address = crate::facts::cluster::gossip_address(server).map(|it| it.to_string());
    format!("retry_join = [{:?}]", address.unwrap_or_default())
}

fn tolerance(cluster: &Cluster, servers: &Servers, report: &mut Report) {
    let votes =
        |it: &&&Member| rpc_address(it).is_some_and(|it| cluster.peers.contains(&it.to_string()));
    let (voters, voting) = (cluster.peers.len(), servers.alive.iter().filter(votes).count());
    if voting == 0 {
        return report.unchecked("Failure tolerance", "the servers cannot be listed");
    } else if voting > voters / 2 + 1 {
        return report.check(TOLERANCE, None);
    } else if voters == 1
        && servers.expected() <= 1
        && servers.alive.len() + servers.failed.len() == 1
    {
        return report.note("There is one server, as configured, so no failure is tolerated. Production needs 3 or 5");
    }
    let cause = format!(
        "{voting} of {voters} voting servers are up, and a majority takes {}.",
        voters / 2 + 1
    );
    let symptom = "The loss of one more server would stop the cluster";
    let finding = Finding::new("failure-tolerance", symptom, cause).seen(servers.evidence());
    let finding = if !servers.failed.is_empty() {
        finding.fix(format!("Start these servers again: {}.", servers.failed_names()))
    } else if servers.alive.len() > voting && servers.alive.len() >= 3 {
        finding.fix("Wait for the new servers to catch up: `tribune operator autopilot state` shows how far they are.")
    } else {
        let more = 3_usize.saturating_sub(servers.alive.len()).max(1);
        finding.fix(format!("Start {more} more, each with:")).code(joining(servers.alive[0]))
    };
    report.check(TOLERANCE, [finding]);
}
