//! Servers that move, are wiped, come and go.

use std::{fs, mem};

use tribune_testkit::{Agent, Cluster, eventually, eventually_eq, json};

use super::{Load, PATIENT, QUICK_PROMOTION, cluster, member, peers, standing, wait_for_copy};
use crate::TRIBUNE;
use crate::fixtures::add_service;

const AUTOPILOT: &str = "/v1/operator/autopilot/configuration";

#[test]
fn servers_are_known_by_id_wherever_they_move_and_not_once_wiped() {
    let compacting = "raft_snapshot_threshold = 16\nraft_trailing_logs = 4";
    let mut cluster = cluster(3, 1).servers(|it| it.hcl(QUICK_PROMOTION).hcl(compacting)).start();
    let client = cluster.clients[0].clone();
    add_service(&client, json!({"Name": "web", "Address": "10.0.0.7"}));
    client.put("/v1/kv/colour", "blue").ok();
    let load = Load::through(&client);
    (0..8).for_each(|_| load.wait_for_progress());

    cluster.move_servers();
    cluster.wait_until_formed();
    load.wait_for_progress();
    eventually_eq(|| cluster.clients[0].dns("web.service.consul", "A").answers(), ["10.0.0.7"]);
    let ports = || {
        let servers = client.get("/v1/catalog/service/consul").ok().json();
        [0, 1, 2].map(|n| servers[n]["ServicePort"].as_u64())
    };
    eventually_eq(ports, [0, 1, 2].map(|n| Some(u64::from(cluster.servers[n].rpc_addr().port()))));

    // First without its log, and then without its node ID too.
    for directory in ["data/raft", "data"] {
        let raft_id = || member(&client, "s2")["Tags"]["raft_id"].take();
        let former = raft_id();
        set_stabilization(&cluster, "1h");
        cluster.servers[1].kill();
        fs::remove_dir_all(cluster.servers[1].path(directory)).unwrap();
        cluster.servers[1].respawn();
        eventually_eq(|| peers(&client), "s1 (s2) s3");
        eventually(|| raft_id() != former);
        cluster.servers[1].wait_for_log("installed a snapshot");
        set_stabilization(&cluster, "500ms");
        cluster.wait_until_formed();
        wait_for_copy(&cluster.servers[1], "colour", "blue");
    }
    load.finish(&client);
}

fn set_stabilization(cluster: &Cluster, time: &str) {
    let mut settings = cluster.servers[0].get(AUTOPILOT).ok().json();
    settings["ServerStabilizationTime"] = time.into();
    cluster.servers[0].put(AUTOPILOT, settings).ok();
}

#[test]
fn autopilot_replaces_a_dead_server_and_lets_one_leave() {
    let mut cluster = cluster(3, 1).servers(|server| server.hcl(QUICK_PROMOTION)).start();
    let client = cluster.clients[0].clone();
    cluster.servers[2].kill();
    eventually_eq(|| standing(&client, "s3"), "failed");
    let health = || client.get("/v1/operator/autopilot/health");
    eventually_eq(|| health().json()["Servers"][2]["SerfStatus"].take(), "failed");
    assert_eq!(health().has_status(429).json()["FailureTolerance"], 0);
    assert_eq!(peers(&client), "s1 s2 s3");

    let fourth = Agent::server(TRIBUNE, 3).named("s4").joining(&cluster.seeds());
    let fourth = fourth.hcl(PATIENT).hcl(QUICK_PROMOTION).spawn();
    // Kept, since its port is in `retry_join` and must not go to another test.
    let _dead = mem::replace(&mut cluster.servers[2], fourth);
    eventually_eq(|| peers(&client), "s1 s2 s4");
    eventually_eq(|| standing(&client, "s3"), "left");
    eventually_eq(|| health().json()["FailureTolerance"].take(), 1);

    let heir = cluster.servers[cluster.follower()].read("data/node-id");
    let transfer = format!("/v1/operator/raft/transfer-leader?id={heir}");
    eventually(|| {
        client.post(&transfer, "");
        cluster.servers[cluster.leader()].read("data/node-id") == heir
    });

    let mut leaver = cluster.servers.remove(cluster.leader());
    leaver.put("/v1/agent/leave", "").ok();
    leaver.wait_for_exit().ok();
    let rest: Vec<_> = cluster.servers.iter().map(Agent::name).collect();
    eventually_eq(|| peers(&client), rest.join(" "));
    eventually_eq(|| standing(&client, leaver.name()), "left");
    client.put("/v1/kv/colour", "blue").ok();

    leaver.respawn();
    cluster.servers.push(leaver);
    cluster.wait_until_formed();
    wait_for_copy(&cluster.servers[2], "colour", "blue");
}
