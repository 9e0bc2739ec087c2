//! `join`, `leave`, `force-leave`, `keygen`, `keyring` and `rtt`.

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;
use tribune_testkit::{Agent, Cluster, Output, Port, eventually_eq, json};

use super::offline;
use crate::{TRIBUNE, dev};

fn keygen() -> String {
    let home = TempDir::new().expect("a temporary directory");
    Output::of(&mut offline(home.path(), &["keygen"])).ok().stdout.trim_end().to_owned()
}

/// Each member's name, status and type, as `members` prints them.
fn members(agent: &Agent) -> Vec<String> {
    let summarize = |row: &str| {
        let cells: Vec<_> = row.split_whitespace().collect();
        [cells[0], cells[2], cells[3]].join(" ")
    };
    agent.cli(&["members"]).ok().stdout.lines().skip(1).map(summarize).collect()
}

#[test]
fn agents_join_leave_and_are_forced_out() {
    let server = dev().start();
    let [mut polite, mut crashed] = ["c1", "c2"].map(|name| {
        let mut client = Agent::client(TRIBUNE).named(name).spawn();
        client.wait_until_listening();
        client
    });
    let unused = Port::reserve();
    let [seed, nobody] = [server.gossip_addr(), unused.addr()].map(|it| it.to_string());
    let joined = "Successfully joined cluster by contacting 1 nodes.\n";
    polite.cli(&["join", &nobody]).fails_with("Failed to join any nodes.").mentions(&nobody);
    polite.cli(&["join", &seed]).prints(joined);
    let partly = crashed.cli(&["join", &nobody, &seed]).ok().mentions("Error joining address");
    assert_eq!(partly.stdout, joined);
    eventually_eq(|| members(&server), ["n1 alive server", "c1 alive client", "c2 alive client"]);
    server.cli(&["info"]).ok().mentions("\tmembers = 3\n");
    polite.cli(&["info"]).ok().mentions("\tserver = false\n");

    polite.cli(&["leave"]).prints("Graceful leave complete\n");
    polite.wait_for_exit().ok();
    crashed.kill();
    eventually_eq(|| members(&server), ["n1 alive server", "c1 left client", "c2 failed client"]);
    server.cli(&["force-leave", "c2"]).prints("");
    eventually_eq(|| members(&server), ["n1 alive server", "c1 left client", "c2 left client"]);
    server.cli(&["force-leave", "-prune", "c2"]).prints("");
    eventually_eq(|| members(&server), ["n1 alive server", "c1 left client"]);
}

#[test]
fn mistakes_are_named() {
    let agent = dev().start();
    let own = agent.gossip_addr().to_string();
    for (line, cause) in [
        ("join", "At least one address"),
        (&format!("join {own} -wan"), "Flags go before"),
        (&format!("join -wan {own}"), "does not federate"),
        ("force-leave", "A single node name"),
        ("force-leave nobody", "node found with name 'nobody'"),
        ("force-leave -wan n1.dc1", "does not federate"),
        ("rtt", "One or two node names"),
        ("rtt nobody", "Could not find a coordinate for node \"nobody\""),
        ("rtt -wan n1.dc1", "does not federate"),
        ("keyring", "-list-primary"),
        ("keyring -list -format=json", "encrypt"),
        ("keyring -list -use=a", "Only a single action"),
        ("keyring -list -relay-factor=6", "-relay-factor"),
        ("keyring -install=a -local-only", "only with a listing"),
    ] {
        agent.cli(&line.split(' ').collect::<Vec<_>>()).fails_with(cause);
    }
    agent.get("/v1/operator/keyring?relay-factor=6").has_status(400);
    agent.post("/v1/operator/keyring?local-only=true", json!({"Key": keygen()})).has_status(400);
}

#[test]
fn a_key_is_rotated_on_every_member() {
    let [old, new] = [keygen(), keygen()];
    assert_eq!(BASE64_STANDARD.decode(&new).unwrap().len(), 32);
    let cluster = Cluster::of(TRIBUNE, 1, 1).hcl(format!("encrypt = {old:?}")).start();
    let agent = &cluster.servers[0];
    let listing = |which: &str, key: &str| {
        format!("==> Gathering installed {which}encryption keys...\n\ndc1 (LAN):\n  {key} [2/2]\n")
    };
    agent.cli(&["keyring", "-use", &new]).exits(1).mentions("2/2 nodes reported failure");
    agent
        .cli(&["keyring", "-install", &new])
        .prints("==> Installing new gossip encryption key...\n");
    agent.cli(&["keyring", "-list-primary"]).prints(&listing("primary ", &old));
    let pools = agent.cli(&["keyring", "-list", "-format=json"]).ok().json();
    assert_eq!(pools[0]["Keys"], json!({&old: 2, &new: 2}));
    agent.cli(&["keyring", "-remove", &old]).exits(1).mentions("primary");
    agent.cli(&["keyring", "-use", &new]).prints("==> Changing primary gossip encryption key...\n");
    agent.cli(&["keyring", "-remove", &old]).prints("==> Removing gossip encryption key...\n");
    agent.cli(&["keyring", "-list", "-local-only", "-relay-factor=0"]).prints(&listing("", &new));
    assert!(!agent.log().contains("no effect"), "{}", agent.log());
    agent.cli(&["keyring", "-list", "-relay-factor=5"]).prints(&listing("", &new));
    agent.wait_for_log("?relay-factor has no effect");
}

#[test]
fn rtt_is_the_distance_between_coordinates() {
    let agent = dev().start();
    for (node, x) in [("a", 0.001), ("b", 0.0135), ("n1", 0.0)] {
        if node != "n1" {
            agent.put("/v1/catalog/register", json!({"Node": node, "Address": "127.0.0.1"})).ok();
        }
        let coord = json!({"Vec": [x, 0, 0, 0, 0, 0, 0, 0]});
        agent.put("/v1/coordinate/update", json!({"Node": node, "Coord": coord})).ok();
    }
    agent
        .cli(&["rtt", "a", "B"])
        .prints("Estimated a <-> B rtt: 12.500 ms (using LAN coordinates)\n");
    let from_agent = agent.cli(&["rtt", "-format=json", "b"]).ok().json();
    assert_eq!(from_agent["Nodes"], json!(["b", "n1"]));
    assert!((from_agent["Milliseconds"].as_f64().unwrap() - 13.5).abs() < 0.1, "{from_agent}");
}
