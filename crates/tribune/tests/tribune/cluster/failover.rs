//! Losing one server of three, which no request should notice.

use tribune_testkit::{Agent, Cluster, Http, Signal, eventually, eventually_eq, json};

use super::{Load, cluster, peers};
use crate::fixtures::column;

#[test]
fn requests_and_watches_outlast_the_loss_of_each_server() {
    let mut cluster = cluster(3, 1).start();
    let client = Http::clone(&cluster.clients[0]);
    client.put("/v1/kv/watched", "old").ok();
    let watches = ["", "&consistent", "&stale"].map(|mode| {
        let index = client.get("/v1/kv/watched").index();
        let path = format!("/v1/kv/watched?raw&index={index}{mode}");
        client.request("GET", &path).unhurried().background()
    });
    let load = Load::through(&client);
    // One of them is the client's server, and at least one leads when its turn comes.
    for turn in 0..3 {
        load.wait_for_progress();
        cluster.servers[turn].kill();
        load.wait_for_progress();
        cluster.servers[turn].restart();
    }
    let frozen = &cluster.servers[cluster.leader()];
    frozen.freeze();
    load.wait_for_progress();
    frozen.signal(Signal::SIGCONT);

    // The leader is stopped each time, so each stop is a handover.
    let mut handovers = 0;
    for _ in 0..3 {
        cluster.wait_until_formed();
        let leader = cluster.leader();
        handovers +=
            cluster.servers[leader].stop().text().matches("handed leadership over").count();
        load.wait_for_progress();
        cluster.servers[leader].restart();
    }
    assert!(handovers > 0);
    load.finish(&client);
    assert_eq!(peers(&client), "s1 s2 s3");

    assert!(!watches.iter().any(|watch| watch.is_answered()));
    client.put("/v1/kv/watched", "new").ok();
    for watch in watches {
        assert_eq!(watch.wait().ok().text(), "new");
    }
    let log = cluster.clients[0].log();
    assert!(log.lines().count() < 150, "{log}");
}

#[test]
fn watches_are_shared_and_a_retried_write_is_applied_once() {
    let mut cluster = cluster(3, 1).start();
    a_write_waits_for_its_quorum(&cluster);

    let leader = cluster.leader();
    let through =
        [Http::clone(&cluster.clients[0]), Http::clone(&cluster.servers[(leader + 1) % 3])];
    let watches = through.each_ref().map(|it| [(); 10].map(|()| it.watch("/v1/kv/a?raw")));
    through[0].put("/v1/kv/unrelated", "1").ok();
    // One for each agent, or one for both if the client's server is that follower. Should the
    // follower have come to lead, its own ten are not sent anywhere to be shared.
    let open = || cluster.servers.iter().map(open_watches).sum::<u64>();
    eventually(|| matches!(open(), 1 | 2 | 11));
    cluster.servers[leader].kill();
    through[0].put("/v1/kv/unrelated", "2").ok();
    through[0].put("/v1/kv/a", "1").ok();
    for watch in watches.into_iter().flatten() {
        assert_eq!(watch.wait().ok().text(), "1");
    }
}

/// The leader logs the writes, loses its quorum without learning their fate, and sends them again.
fn a_write_waits_for_its_quorum(cluster: &Cluster) {
    let leader = &cluster.servers[cluster.leader()];
    let followers = || cluster.servers.iter().filter(|server| server.pid() != leader.pid());
    followers().for_each(Agent::freeze);
    let create = leader.request("PUT", "/v1/kv/once?cas=0").background();
    let definition = json!({"Name": "once", "NodeChecks": []});
    let session = leader.request("PUT", "/v1/session/create").body(definition).background();
    let read = leader.request("GET", "/v1/catalog/nodes?consistent").background();
    eventually_eq(|| leader.get("/v1/status/leader").json(), "");
    assert!(!create.is_answered() && !read.is_answered());
    followers().for_each(|server| server.signal(Signal::SIGCONT));
    assert_eq!(create.wait().ok().json(), true);
    read.wait().ok();
    let id = session.wait().ok().json()["ID"].take();
    assert_eq!(json!(column(leader.get("/v1/session/list?consistent"), "/ID")), json!([id]));
}

fn open_watches(server: &Agent) -> u64 {
    let metrics = server.get("/v1/agent/metrics").ok().json();
    let mut gauges = metrics["Gauges"].as_array().expect("a list").iter();
    let gauge = gauges.find(|it| it["Name"].to_string().contains("rpc.queries_blocking"));
    gauge.and_then(|it| it["Value"].as_f64()).unwrap_or(0.0) as u64
}
