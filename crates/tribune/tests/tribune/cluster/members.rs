//! Clients that die, return and leave.

use tribune_testkit::{Agent, Signal, eventually, eventually_eq, json};

use super::{PATIENT, client, cluster, nodes, standing};
use crate::TRIBUNE;
use crate::fixtures::{add_service, column, create_session};

#[test]
fn a_dead_node_loses_its_services_and_locks_until_it_returns() {
    let mut cluster = cluster(1, 1).start();
    let (server, client) = (&cluster.servers[0], &mut cluster.clients[0]);
    add_service(client, json!({"Name": "web", "Address": "10.0.0.7"}));
    let answers = || server.dns("web.service.consul", "A").answers();
    eventually_eq(answers, ["10.0.0.7"]);
    let session = create_session(client, json!({"LockDelay": "0s"}));
    client.put(&format!("/v1/kv/lock?acquire={session}"), "").ok();

    client.kill();
    eventually(|| answers().is_empty());
    assert_eq!(column(server.get("/v1/health/state/critical"), "/CheckID"), ["serfHealth"]);
    assert_eq!(column(server.get("/v1/catalog/service/web"), "/Node"), ["c1"]);
    assert!(server.get("/v1/kv/lock").ok().json()[0]["Session"].is_null());
    assert_eq!(server.get("/v1/session/list").ok().json(), json!([]));
    client.restart();
    eventually_eq(answers, ["10.0.0.7"]);

    // One that was only frozen denies having been forced out, and puts its services back.
    client.freeze();
    eventually_eq(|| standing(server, "c1"), "failed");
    server.put("/v1/agent/force-leave/c1", "").ok();
    eventually_eq(|| nodes(server), ["s1"]);
    client.signal(Signal::SIGCONT);
    eventually_eq(answers, ["10.0.0.7"]);
}

#[test]
fn a_node_goes_by_leaving_by_force_or_by_being_reaped() {
    let mut cluster = cluster(1, 1).start();
    let mut staying = client(&cluster, "staying").hcl("leave_on_terminate = false").start();
    let mut brief = client(&cluster, "brief").hcl(r#"advertise_reconnect_timeout = "1s""#).start();
    let server = &cluster.servers[0];
    let mut by_hand = Agent::client(TRIBUNE).named("by-hand").hcl(PATIENT).spawn();
    by_hand.wait_until_listening();
    by_hand.put(&format!("/v1/agent/join/{}", server.gossip_addr()), "").ok();
    eventually_eq(|| nodes(server), ["brief", "by-hand", "c1", "s1", "staying"]);

    by_hand.put("/v1/agent/leave", "").ok();
    by_hand.wait_for_exit().ok();
    cluster.clients[0].stop();
    staying.stop();
    brief.kill();
    let standings = || ["by-hand", "c1", "staying", "brief"].map(|name| standing(server, name));
    eventually_eq(standings, ["left", "left", "failed", "unlisted"]);
    eventually_eq(|| nodes(server), ["s1", "staying"]);

    server.put("/v1/agent/force-leave/staying?prune", "").ok();
    eventually_eq(|| standing(server, "staying"), "unlisted");
    eventually_eq(|| nodes(server), ["s1"]);
    server.put("/v1/agent/force-leave/nobody", "").has_status(500).mentions("No node found");
}
