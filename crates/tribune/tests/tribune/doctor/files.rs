//! Configuration and certificates.

use tribune_testkit::{Agent, Doctor, Port};

use super::doctor;
use crate::{TRIBUNE, on_disk};

const TLS: &str = r#"
tls {
  defaults {
    ca_file   = "consul-agent-ca.pem"
    cert_file = "own.pem"
    key_file  = "own-key.pem"
  }
  internal_rpc { verify_server_hostname = true }
}"#;

/// Restarted with a certificate that `tls cert create` has made with these flags.
fn certified(flags: &[&str], more: &str) -> Agent {
    let mut agent = on_disk().start();
    agent.cli(&["tls", "ca", "create"]).ok();
    let made = agent.cli(&[&["tls", "cert", "create"], flags].concat()).ok().stdout;
    let saved = made.lines().filter_map(|line| line.strip_prefix("==> Saved "));
    for (from, to) in saved.zip(["own.pem", "own-key.pem"]) {
        agent.write(to, agent.read(from));
    }
    agent.set_hcl(format!("{TLS}\n{more}"));
    agent.restart();
    agent
}

#[test]
fn a_certificate_near_its_end_is_a_finding_here_in_validate_and_in_the_log() {
    let agent = certified(&["-server", "-days=5", "-additional-dnsname=server.example"], "");
    assert!(agent.log().contains(r#""own.pem" expires at"#), "{}", agent.log());
    agent.write("flags.hcl", "data_dir = \"data\"\nserver = true");
    agent.cli(&["validate", "base.json", "conf.d", "flags.hcl"]).ok().mentions("expires at");

    let doctor = doctor(&agent);
    let finding = doctor.finds("certificate-dates", "conf.d/agent.hcl:5 sets `cert_file`");
    doctor.apply(&finding.mentions("-additional-dnsname=server.example"));
    doctor.finds_nothing();
}

#[test]
fn a_server_has_a_certificate_of_another_datacenter() {
    let agent = certified(&["-server", "-dc=east"], "");
    let doctor = doctor(&agent).args(&["-config-file=base.json", "-config-dir=conf.d"]);
    let finding = doctor.finds("certificate-name", "lacks the name server.dc1.consul");
    doctor.apply(&finding.mentions("server.east.consul"));
    doctor.finds_nothing();
}

#[test]
fn a_servers_certificate_is_from_another_ca_and_no_client_can_reach_it() {
    let (server, other) = (certified(&["-server"], ""), certified(&["-server"], ""));
    for file in ["consul-agent-ca.pem", "consul-agent-ca-key.pem"] {
        server.write(file, other.read(file));
    }
    let trust = r#"tls { defaults { ca_file = "ca.pem", verify_outgoing = true } }"#;
    let client = Agent::client(TRIBUNE).named("n2").joining(&[server.gossip_addr()]);
    let mut client = client.hcl(trust).file("ca.pem", other.read("consul-agent-ca.pem")).spawn();
    client.wait_until_listening();
    doctor(&client).finds("servers-unreachable", "ca_file");

    // From elsewhere, where its relative paths lead nowhere.
    let files = format!("-config-dir={}", server.path("conf.d").display());
    let far =
        Doctor::of(TRIBUNE, &client).env("CONSUL_HTTP_ADDR", server.http_addr()).args(&[&files]);
    far.apply(&far.finds("certificate-issuer", "own.pem"));
    far.finds_nothing();
    doctor(&client).finds_nothing();
}

#[test]
fn grpc_demands_a_certificate_of_envoy() {
    let grpc = Port::reserve();
    let strict =
        format!("ports {{ grpc_tls = {grpc} }}\ntls {{ defaults {{ verify_incoming = true }} }}");
    let mut agent = certified(&["-server"], &strict);
    let doctor = doctor(&agent);
    let finding = doctor.finds("grpc-verify-incoming", "conf.d/agent.hcl:11");
    agent.write("conf.d/fix.hcl", finding.code().concat());
    doctor.apply(&doctor.finds("reload-needed", "tribune reload"));
    doctor.finds_nothing();

    agent.write("conf.d/fix.hcl", finding.code().concat() + "\nports { dns = -1 }");
    doctor.finds("restart-needed", "ports");
    agent.restart();
    doctor.finds_nothing();
}

#[test]
fn files_are_judged_without_an_agent() {
    let setup = on_disk().file("conf.d/a.hcl", "data_dir = \"data\"\r\nlog_levl = \"warn\"\r\n");
    let doctor = Doctor::new(TRIBUNE, setup.path(""));
    let doctor = doctor.args(&[
        "-config-file=base.json",
        "-config-dir=conf.d",
        "-skip=agent,nomad,kubernetes",
    ]);
    doctor.finds("config", "conf.d/a.hcl:2").mentions("log_level");
    let _setup = setup.file("conf.d/a.hcl", "data_dir = \"data\"\nlog_level = \"warn\"\nui = true");
    doctor.run(&[]).ok().mentions("note  conf.d/a.hcl:3: `ui` is now called");
}
