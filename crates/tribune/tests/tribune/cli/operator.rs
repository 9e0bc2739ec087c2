//! `operator`

use tribune_testkit::{Agent, Cluster, Output, Value, eventually, eventually_eq, json};

use crate::fixtures::add_service;
use crate::{TRIBUNE, dev};

fn operator(agent: &Agent, line: &str) -> Output {
    agent.cli(&["operator"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

/// Null if there is no such peer, or no answer.
fn peer(agent: &Agent, name: &str) -> Value {
    let listed = operator(agent, "raft list-peers -format=json").stdout;
    let peers: Vec<Value> = serde_json::from_str(&listed).unwrap_or_default();
    peers.into_iter().find(|peer| peer["Node"] == name).unwrap_or_default()
}

#[test]
fn leadership_moves_and_a_dead_server_is_removed() {
    let cluster = Cluster::of(TRIBUNE, 3, 1).hcl("autopilot { cleanup_dead_servers = false }");
    let mut cluster = cluster.start();
    let (heir, dead) = (cluster.follower(), cluster.leader());
    let [heir_name, dead_name] = [heir, dead].map(|at| cluster.servers[at].name().to_owned());
    let client = &cluster.clients[0];
    let id = |name: &str| peer(client, name)["ID"].as_str().unwrap().to_owned();
    let [heir_id, dead_id] = [id(&heir_name), id(&dead_name)];

    let table = operator(client, "raft list-peers").ok().mentions(&heir_id).stdout;
    assert!(table.contains("  Voter  RaftProtocol  Commit Index  Trails Leader By\n"), "{table}");
    assert_eq!(table.matches("  true   3  ").count(), 3, "{table}");
    operator(client, &format!("raft transfer-leader -id={heir_id}")).prints("Success\n");
    eventually_eq(|| peer(client, &heir_name)["Leader"].clone(), true);
    eventually(|| operator(client, "autopilot health").text().contains("Failure Tolerance: 1\n"));

    cluster.servers[dead].kill();
    eventually_eq(|| operator(client, "autopilot health").status.code(), Some(2));
    let state = operator(client, "autopilot state -format=json").ok().json();
    assert_eq!([&state["Healthy"], &state["Servers"][&dead_id]["Healthy"]], [false, false]);

    // While the leader takes it to be alive, autopilot would add it again.
    for server in cluster.servers.iter().filter(|server| server.name() != dead_name) {
        eventually(|| server.cli(&["members", "-status=failed"]).status.success());
    }
    operator(client, &format!("raft remove-peer -id={dead_id}"))
        .prints(&format!("Removed peer with id {dead_id:?}\n"));
    let left = || operator(client, "raft list-peers").stdout;
    eventually(|| left().lines().count() == 3 && !left().contains(&dead_id));
}

#[test]
fn mistakes_are_named() {
    let agent = dev().start();
    for (line, cause) in [
        ("raft", "list-peers"),
        ("raft remove-peer", "an address or id is required"),
        ("raft remove-peer -id=a -address=b", "not both"),
        ("raft remove-peer -id=a", "id \"a\" was not found in the Raft configuration"),
        ("raft remove-peer -address=127.0.0.1:1", "was not found in the Raft configuration"),
        ("raft transfer-leader", "Error transferring leadership"),
        ("raft list-peers -datacenter=dc2", "No path to datacenter"),
        ("autopilot set-config -last-contact-threshold=5", "-last-contact-threshold"),
        ("autopilot set-config -redundancy-zone-tag=az", "Consul Enterprise"),
        ("usage instances -billable -connect", "Cannot specify both"),
    ] {
        operator(&agent, line).fails_with(cause);
    }
}

#[test]
fn set_config_keeps_what_is_not_given() {
    let agent = dev().start();
    for flags in ["-cleanup-dead-servers=false -min-quorum=3", "-server-stabilization-time 90s"] {
        operator(&agent, &format!("autopilot set-config {flags}"))
            .prints("Configuration updated!\n");
    }
    operator(&agent, "autopilot get-config").prints(
        "CleanupDeadServers = false\nLastContactThreshold = 200ms\nMaxTrailingLogs = 250\n\
         MinQuorum = 3\nServerStabilizationTime = 1m30s\nRedundancyZoneTag = \"\"\n\
         DisableUpgradeMigration = false\nUpgradeVersionTag = \"\"\n",
    );
    let served = agent.get("/v1/operator/autopilot/configuration").ok().json();
    assert_eq!(operator(&agent, "autopilot get-config -format=json").ok().json(), served);
}

#[test]
fn state_describes_each_server() {
    let agent = dev().hcl(r#"node_meta { rack = "r1" }"#).start();
    let id = peer(&agent, "n1")["ID"].as_str().unwrap().to_owned();
    eventually(|| {
        operator(&agent, "autopilot state").stdout.contains("         \"rack\": \"r1\"\n")
    });
    operator(&agent, "autopilot state").ok().mentions("      Status:          leader\n").mentions(&format!(
        "Leader:                       {id}\nVoters:\n   {id}\nServers:\n   {id}\n      Name:            n1\n"
    ));
}

#[test]
fn usage_counts_instances_but_not_the_servers_own() {
    let agent = dev().start();
    add_service(&agent, json!({"Name": "web", "ID": "web1"}));
    let native = json!({"Service": "web", "Connect": {"Native": true}});
    agent.put("/v1/catalog/register", json!({"Node": "a", "Address": "a", "Service": native})).ok();
    let counts = || operator(&agent, "usage instances -format=json").ok().json()["dc1"].clone();
    eventually_eq(|| counts()["ServiceInstances"].clone(), 3);
    operator(&agent, "usage instances -billable").prints(
        "Billable Service Instances Total: 2\ndc1 Billable Service Instances: 2\n\n\
         Billable Services\nServices      Service instances\n2             2\n\n",
    );
    operator(&agent, "usage instances -connect -all-datacenters")
        .ok()
        .mentions("dc1             connect-native           1\n")
        .mentions("dc1             terminating-gateway      0\n\nTotal   ");
    assert!(!agent.log().contains("?global"));
}
