//! The doctor on Nomad: each fault is made, found, and mended as the doctor says.

use std::fs;
use std::os::unix::fs::symlink;

use tribune_testkit::{Doctor, Output, Process};

use super::agent::Agent;
use super::cases::{CA, HTTP, run_job};
use super::lab::Lab;

const CONSTRAINT: &str = r#"Constraint "${attr.consul.grpc} > 0""#;

pub fn doctor(lab: &Lab) -> Doctor {
    let files = ["-nomad-config=files/nomad.hcl", "-nomad-config=own.hcl", "-skip=kubernetes"];
    Doctor::new(lab.path("doctor"), lab.path("")).args(&files)
}

pub fn only_a_tls_port(lab: &Lab) {
    let agent = Agent::start(lab, "none", HTTP, CA);
    assert_eq!(agent.json("agent/self")["DebugConfig"]["GRPCPort"], -1);
    let _nomad = lab.start_nomad("");
    Output::of(&mut lab.command("nomad job plan files/pair.hcl")).mentions(CONSTRAINT);

    let doctor = doctor(lab);
    let finding = doctor.finds("nomad-grpc", "only `grpc_tls` is open");
    let finding = finding.mentions(CONSTRAINT).mentions("files/agents/none.hcl:8");
    lab.write("fixes/grpc.hcl", finding.code()[0]);
    doctor.finds("nomad-grpc", "only `grpc_tls` is open");
    drop(agent);
    let agent = Agent::start(lab, "none", HTTP, CA);

    doctor.apply(&doctor.finds("nomad-grpc", "Nomad looked before that").mentions(CONSTRAINT));
    doctor.finds_nothing();
    run_job(lab, &agent);
    doctor.finds_nothing();
}

pub fn a_bare_client(lab: &Lab) {
    let start = |name: &str, flags: &str| {
        let line =
            format!("consul agent -node={name} -data-dir=data-{name} -config-dir=fixes {flags}");
        Process::spawn(&mut lab.command(&line))
    };
    let _server =
        start("server", "-server -bootstrap -bind=127.0.0.2 -client=127.0.0.2 -grpc-port=8502");
    let client = || start("client", "-bind=10.77.0.1 -retry-join=127.0.0.2");
    let first = client();
    let (doctor, plugins) = (doctor(lab), fs::read_link(lab.path("cni")).expect("a link"));
    for file in ["bin/consul", "cni"] {
        fs::remove_file(lab.path(file)).expect("a file");
    }
    let nomad = lab.start_nomad("");

    let finding = doctor.finds("nomad-consul-binary", "executable file not found in $PATH");
    // Its /usr/local/bin is the machine's own.
    let link = finding.code()[0].replace("/usr/local/bin", "bin");
    Output::of(lab.command("sh -ec").arg(link.replace("$(command -v tribune)", "$PWD/doctor")))
        .ok();

    let finding = doctor.finds("nomad-grpc", "gRPC is open on the servers").mentions(CONSTRAINT);
    lab.write("fixes/grpc.hcl", finding.code()[0]);
    drop(first);
    let _client = client();

    let wanted =
        format!("Put the CNI reference plugins in {}, and restart", lab.path("cni").display());
    doctor.finds("nomad-cni", "bridge, firewall, host-local, loopback, portmap").mentions(&wanted);
    symlink(plugins, lab.path("cni")).expect("a link");
    drop(nomad);
    let _nomad = lab.start_nomad("");
    doctor.finds_nothing();
}
