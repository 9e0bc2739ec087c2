//! A healthy cluster, through each kind of agent.

use std::time::{Duration, Instant};

use tribune_testkit::{Cluster, eventually, eventually_eq, json};

use super::{client, cluster, standing, wait_for_copy};
use crate::fixtures::{add_service, column, create_session, keys};

const OLD_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
const NEW_KEY: &str = "BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBA=";

#[test]
fn everything_works_through_any_agent() {
    let started = Instant::now();
    let mut cluster = cluster(3, 1).hcl(format!("encrypt = {OLD_KEY:?}")).start();
    start_was_quiet(&cluster, started);
    reads_see_writes(&cluster);
    services_and_sessions_are_shared(&cluster);
    events_reach_every_agent_once(&cluster);
    nodes_sort_by_distance(&cluster);
    the_key_rotates(&mut cluster);
}

fn start_was_quiet(cluster: &Cluster, started: Instant) {
    let logs: String = cluster.agents().map(|agent| agent.log()).collect();
    // On a starved machine the start is slow, and these warnings are true.
    if started.elapsed() < Duration::from_secs(10) {
        let misleading = ["no cluster yet", "cannot join", "the catalog; will retry"];
        for line in logs.lines().filter(|line| !line.contains("[INFO]")) {
            assert!(!misleading.iter().any(|phrase| line.contains(phrase)), "{line}");
        }
    }
    assert!(!logs.contains("[ERROR]"), "{logs}");
}

fn reads_see_writes(cluster: &Cluster) {
    for writer in cluster.agents() {
        writer.put("/v1/kv/author", writer.name()).ok();
        let index = writer.get("/v1/kv/author?consistent").index();
        for reader in cluster.agents() {
            for mode in ["&consistent", ""] {
                let read = reader.get(&format!("/v1/kv/author?raw{mode}")).ok();
                assert_eq!((&*read.text(), read.index()), (writer.name(), index));
            }
            wait_for_copy(reader, "author", writer.name());
        }
        writer.get("/v1/kv/author?dc=mars").has_status(500).mentions("No path to datacenter");
        let failing = json!([{"KV": {"Verb": "check-not-exists", "Key": "author"}}]);
        writer.put("/v1/txn", failing).has_status(409);
        writer.put("/v1/kv/large", vec![b'x'; 512 << 10]).ok();
        assert_eq!(writer.get("/v1/kv/large?raw").ok().body.len(), 512 << 10);
    }
}

fn services_and_sessions_are_shared(cluster: &Cluster) {
    let client = &cluster.clients[0];
    add_service(client, json!({"Name": "web", "Address": "10.0.0.7"}));
    let session = create_session(client, json!({"TTL": "1h", "NodeChecks": []}));
    for agent in cluster.agents() {
        eventually_eq(|| agent.dns("web.service.consul", "A").answers(), ["10.0.0.7"]);
        let renewed = agent.put(&format!("/v1/session/renew/{session}"), "");
        assert_eq!(column(renewed, "/Node"), ["c1"]);
    }
    client.put("/v1/agent/service/deregister/web", "").ok();
    eventually(|| cluster.servers[0].dns("web.service.consul", "A").is_nxdomain());
}

fn events_reach_every_agent_once(cluster: &Cluster) {
    cluster.servers[0].put("/v1/event/fire/clients?node=^c", "").ok();
    cluster.clients[0].put("/v1/event/fire/all", "").ok();
    for agent in cluster.agents() {
        let heard = || {
            let mut names = column(agent.get("/v1/event/list"), "/Name");
            names.sort();
            names.join(" ")
        };
        eventually_eq(heard, if agent.name() == "c1" { "all clients" } else { "all" });
    }
}

fn nodes_sort_by_distance(cluster: &Cluster) {
    let client = &cluster.clients[0];
    eventually_eq(|| column(client.get("/v1/coordinate/nodes"), "/Node"), ["c1", "s1", "s2", "s3"]);
    // Agents on loopback are all equally near, so these two stand far apart from them.
    for (node, seconds) in [("a-far", 900.0), ("b-near", 300.0)] {
        client.put("/v1/catalog/register", json!({"Node": node, "Address": "10.0.0.1"})).ok();
        let coord = json!({"Vec": [seconds, 0, 0, 0, 0, 0, 0, 0], "Error": 1, "Height": 0.001});
        client.put("/v1/coordinate/update", json!({"Node": node, "Coord": coord})).ok();
    }
    for agent in cluster.agents() {
        let sorted = column(agent.get("/v1/catalog/nodes?near=_agent"), "/Node");
        assert_eq!([&sorted[0], &sorted[4], &sorted[5]], [agent.name(), "b-near", "a-far"]);
    }
}

fn the_key_rotates(cluster: &mut Cluster) {
    let keyring = |method, key| {
        let request = cluster.clients[0].request(method, "/v1/operator/keyring");
        request.body(json!({"Key": key})).send()
    };
    keyring("PUT", NEW_KEY).has_status(500).mentions("install it first");
    for (method, key) in [("POST", NEW_KEY), ("PUT", NEW_KEY), ("DELETE", OLD_KEY)] {
        // A step that misses a member says so, and is to be repeated.
        eventually(|| keyring(method, key).status == 200);
    }
    let newcomer = client(cluster, "c2").hcl(format!("encrypt = {NEW_KEY:?}")).start();
    cluster.clients[0].restart();
    cluster.clients[0].wait_for_log("`encrypt` is ignored");
    eventually_eq(|| standing(&cluster.clients[0], "c2"), "alive");
    let ring = || Some(newcomer.get("/v1/operator/keyring")).filter(|it| it.status == 200);
    eventually(|| ring().is_some_and(|it| it.json()[0]["Keys"][NEW_KEY] == 5));
    eventually(|| ring().is_some_and(|it| keys(&it.json()[0]["Keys"]) == [NEW_KEY]));
}
