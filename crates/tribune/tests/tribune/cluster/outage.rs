//! Losing the quorum, and getting a cluster back.

use std::fs;

use tribune_testkit::{Agent, Cluster, eventually, eventually_eq, json};

use super::{QUICK_PROMOTION, cluster, peers, wait_for_copy};
use crate::fixtures::register;
use crate::{TRIBUNE, on_disk};

#[test]
fn stale_reads_go_on_without_a_quorum_and_peers_json_brings_one_back() {
    let mut cluster = cluster(3, 0).servers(|server| server.hcl(QUICK_PROMOTION)).start();
    let hasty = Agent::client(TRIBUNE).named("c1").joining(&cluster.seeds());
    cluster.clients.push(hasty.hcl(r#"performance { rpc_hold_timeout = "3s" }"#).start());
    register(&cluster.servers[0], "external", "web", &[]);
    cluster.servers[0].put("/v1/kv/colour", "blue").ok();
    // A server saves its commit index with the next write, and replays no further without a leader.
    for round in ["1", "2"] {
        cluster.servers[0].put("/v1/kv/later", round).ok();
        wait_for_copy(&cluster.servers[0], "later", round);
    }
    cluster.servers[1..].iter_mut().for_each(Agent::kill);
    only_stale_reads_work(&cluster);
    cluster.clients[0].put("/v1/kv/colour", "red").has_status(500);

    cluster.servers[0].respawn();
    cluster.servers[0].wait_until_listening();
    only_stale_reads_work(&cluster);
    two_survivors_recover(&mut cluster);
}

fn only_stale_reads_work(cluster: &Cluster) {
    for agent in [&cluster.servers[0], &cluster.clients[0]] {
        let stale = || {
            let read = agent.get("/v1/kv/colour?stale&raw");
            format!("{} {:?}", read.text(), read.header("X-Consul-KnownLeader"))
        };
        eventually_eq(stale, r#"blue Some("false")"#);
        eventually_eq(|| agent.dns("web.service.consul", "A").answers(), ["10.0.0.1"]);
    }
    eventually(|| cluster.clients[0].get("/v1/kv/colour").text().contains("No cluster leader"));
}

fn two_survivors_recover(cluster: &mut Cluster) {
    let entry = |it: &Agent| json!({"id": it.read("data/node-id"), "address": it.rpc_addr()});
    let file = json!([entry(&cluster.servers[0]), entry(&cluster.servers[1])]).to_string();
    for survivor in &mut cluster.servers[..2] {
        survivor.kill();
        survivor.write("data/raft/peers.json", &file);
    }
    for survivor in &mut cluster.servers[..2] {
        survivor.respawn();
        survivor.wait_until_listening();
        assert!(!survivor.path("data/raft/peers.json").exists());
    }
    eventually_eq(|| peers(&cluster.servers[0]), "s1 s2");
    assert_eq!(cluster.servers[1].get("/v1/kv/colour?raw&consistent").ok().text(), "blue");
    eventually(|| cluster.clients[0].put("/v1/kv/colour", "green").status == 200);

    // The server that was given up for lost is kept out until it has forgotten the old cluster.
    cluster.servers[2].respawn();
    cluster.servers[2].wait_for_log("only one was recovered with peers.json");
    assert!(!peers(&cluster.servers[0]).ends_with(" s3"));
    cluster.servers[2].kill();
    fs::remove_dir_all(cluster.servers[2].path("data/raft")).expect("a directory");
    cluster.servers[2].respawn();
    cluster.wait_until_formed();
    wait_for_copy(&cluster.servers[2], "colour", "green");
}

#[test]
fn a_lone_server_warns_that_its_log_was_deleted() {
    const WARNING: &str = "has been deleted, so it has started a new, empty cluster";
    let mut server = on_disk().start();
    assert!(!server.log().contains(WARNING));
    server.kill();
    fs::remove_dir_all(server.path("data/raft")).unwrap();
    server.restart();
    server.wait_for_log(WARNING);
    server.restart();
    assert!(!server.log().contains(WARNING));
}
