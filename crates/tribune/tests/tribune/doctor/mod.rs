//! Each test breaks something, sees the finding, does what it says, and sees it go. Those of
//! proxies and paths are with the mesh's tests, and those of Nomad and Kubernetes are end to end.

mod cluster;
mod files;
mod tokens;

use tribune_testkit::{Agent, Cluster, Doctor, Port, Stub, json};

use crate::fixtures::add_service;
use crate::{TRIBUNE, dev};

fn doctor(agent: &Agent) -> Doctor {
    Doctor::of(TRIBUNE, agent)
}

#[test]
fn a_healthy_datacenter_has_no_findings_and_is_left_unchanged() {
    let cluster = Cluster::of(TRIBUNE, 3, 1).start();
    let client = &cluster.clients[0];
    add_service(client, json!({"Name": "web", "Port": 80}));
    cluster.agents().for_each(|agent| doctor(agent).finds_nothing());

    let catalog = || client.get("/v1/health/state/any").index();
    let before = catalog();
    let output = doctor(client).run(&["-config-file=base.json", "-config-dir=conf.d"]).ok();
    let output = output.mentions("ok    The cluster would survive the loss of a server");
    output.mentions("Not checked: nomad: it was skipped").mentions("Nothing is wrong");
    assert_eq!(catalog(), before);
    assert!(cluster.agents().all(|agent| !agent.log().contains("cannot gossip")));
}

#[test]
fn what_cannot_be_reached_is_said() {
    let (agent, silent) = (dev().start(), Port::reserve());
    let named = format!("-http-addr={}", silent.addr());
    doctor(&agent).args(&[&named]).finds("agent-unreachable", "Start the agent");

    let alone = Doctor::new(TRIBUNE, agent.path("")).args(&["-config-file=base.json"]);
    let others = [&format!("-nomad-addr={}", silent.addr()), "-kubeconfig=absent"];
    let output = alone.run(&others).exits(2).mentions("ok    The cluster has a leader");
    output.mentions("FAIL  Nomad's API cannot be read").mentions("FAIL  Kubernetes cannot be read");
    alone.run(&["-from=web"]).exits(1);
}

#[test]
fn nomads_file_and_then_its_address_are_corrected() {
    let (agent, silent, nomad) = (dev().start(), Port::reserve(), Stub::answering(&[200]));
    let doctor = |address: String| {
        let flags =
            ["-skip=kubernetes", "-nomad-config=nomad.hcl", &format!("-nomad-addr={address}")];
        Doctor::new(TRIBUNE, agent.path("")).env("CONSUL_HTTP_ADDR", agent.http_addr()).args(&flags)
    };
    let astray = doctor(silent.addr().to_string());
    agent.write("nomad.hcl", "consul {");
    astray.finds("nomad-config", "nomad.hcl");
    agent.write("nomad.hcl", format!("consul {{ address = \"{}\" }}", agent.http_addr()));
    assert!(!astray.run(&[]).text().contains("Nomad's configuration cannot be read"));

    astray.finds("source-unreadable", "correct -nomad-addr");
    nomad.serve("/v1/agent/self", "{}");
    nomad.serve("/v1/nodes", "[]");
    let output = doctor(nomad.url()).run(&[]).text();
    assert!(!output.contains("cannot be read"), "{output}");
}

#[test]
fn an_endpoint_has_two_writers() {
    let agent = dev().start();
    add_service(&agent, json!({"ID": "web 1", "Name": "web", "Address": "10.0.0.7", "Port": 80}));
    let meta = json!({"external-source": "kubernetes"});
    let service = json!({"Service": "web", "Address": "10.0.0.7", "Port": 80, "Meta": meta});
    let registration = json!({"Node": "k8s-sync", "Address": "127.0.0.1", "Service": service});
    agent.put("/v1/catalog/register", registration).ok();

    let doctor = doctor(&agent);
    doctor.run(&["-skip=two-writers"]).ok().mentions("Not checked: two-writers");
    doctor.apply(&doctor.finds("two-writers", "by catalog sync").mentions("by its node's agent"));
    doctor.finds_nothing();
}
