//! The set-ups, and what is asked of each. Nomad calls a job healthy even if its mesh carries
//! nothing, so each sends a request through both sidecars.

use std::fs;
use std::time::{Duration, Instant};

use tribune_testkit::{Output, Process, eventually, eventually_eq, eventually_some, json};

use super::agent::{Agent, TOKEN};
use super::doctor::{self, doctor};
use super::lab::Lab;

pub const HTTP: &str = "http://127.0.0.1:8500";
const HTTPS: &str = "https://127.0.0.1:8501";
pub const CA: &str = "consul-agent-ca.pem";
/// From the server's template, which reads a key and the catalog.
const PAGE: &str = "hello to 1 client\n";

pub struct Case {
    pub name: &'static str,
    pub title: &'static str,
    play: fn(&Lab),
}

pub const CASES: [Case; 12] = [
    Case {
        name: "a",
        title: "no TLS; intentions, templates, checks, auto-join, rest",
        play: plaintext,
    },
    Case { name: "b", title: "a file from before Consul 1.14", play: |lab| https(lab, "b", false) },
    Case { name: "c", title: "only grpc_tls", play: |lab| https(lab, "c", false) },
    Case {
        name: "c-ca",
        title: "only grpc_tls, with grpc_ca_file",
        play: |lab| https(lab, "c", true),
    },
    Case { name: "d", title: "no certificate for gRPC", play: |lab| https(lab, "d", false) },
    Case { name: "e", title: "both gRPC ports", play: |lab| https(lab, "e", false) },
    Case { name: "f", title: "auto_encrypt, ACLs and workload identity", play: secure },
    Case { name: "transparent", title: "transparent_proxy, through consul-cni", play: transparent },
    Case { name: "redirect", title: "the same by hand, with redirect-traffic", play: redirect },
    Case { name: "ingress", title: "an ingress gateway from a gateway block", play: ingress },
    Case {
        name: "none",
        title: "the doctor on HTTP with only grpc_tls, and an old fingerprint",
        play: doctor::only_a_tls_port,
    },
    Case {
        name: "bare",
        title: "the doctor on a client with no gRPC, consul or CNI plugins",
        play: doctor::a_bare_client,
    },
];

impl Case {
    pub fn play(&self, lab: &Lab) {
        (self.play)(lab);
    }
}

fn over_https(lab: &Lab, ca_file: &str) -> String {
    format!("address = \"127.0.0.1:8501\"\nssl = true\nca_file = {:?}\n", lab.path(ca_file))
}

#[track_caller]
pub fn run_job(lab: &Lab, agent: &Agent) {
    agent.run("consul kv put greeting hello");
    lab.run("nomad job run -detach files/pair.hcl");
    eventually_eq(|| lab.fetch(), PAGE);
}

#[track_caller]
fn stop_job(lab: &Lab, agent: &Agent) {
    lab.run("nomad job stop -purge -detach pair");
    let of_job = |path| agent.text(path).matches("_nomad-task").count();
    eventually_eq(|| ["agent/services", "health/state/any"].map(of_job), [0, 0]);
}

fn https(lab: &Lab, file: &str, has_grpc_ca: bool) {
    let agent = Agent::start(lab, file, HTTPS, CA);
    let grpc_ca = has_grpc_ca.then(|| format!("grpc_ca_file = {:?}", lab.path(CA)));
    let _nomad = lab.start_nomad(&(over_https(lab, CA) + &grpc_ca.unwrap_or_default()));
    run_job(lab, &agent);
    doctor(lab).env("CONSUL_HTTP_ADDR", HTTPS).env("CONSUL_CACERT", CA).finds_nothing();
    stop_job(lab, &agent);
}

fn plaintext(lab: &Lab) {
    let agent = Agent::start(lab, "a", HTTP, CA);
    let nomad = lab.start_nomad("");
    run_job(lab, &agent);

    agent.run("consul kv put greeting goodbye");
    eventually_eq(|| lab.fetch(), PAGE.replace("hello", "goodbye"));
    eventually(|| agent.text("health/checks/server").contains("the script ran"));
    rests(lab, &agent, &nomad);

    // The best of three, so that a stall of the machine is not taken for the agent's.
    let delay = (0..3).map(|_| time_to_deny(lab, &agent)).min().unwrap_or_default();
    println!("     a deny intention took {delay:.0?}");
    assert!(delay < Duration::from_secs(1));

    let data = lab.path("joiner");
    let line = format!(
        "nomad agent -client -config=files/nomad.hcl -config=files/joiner.hcl -data-dir={}",
        data.display()
    );
    stop_job(lab, &agent);
    let _joiner = Process::spawn(&mut lab.command(&line));
    eventually(|| lab.run("nomad node status").stdout.contains("joiner"));
}

/// From before the command starts.
fn time_to_deny(lab: &Lab, agent: &Agent) -> Duration {
    let start = Instant::now();
    agent.run("consul intention create -deny client server");
    eventually_eq(|| lab.fetch(), "");
    let delay = start.elapsed();
    agent.run("consul intention delete client server");
    eventually(|| !lab.fetch().is_empty());
    delay
}

/// Through a whole round of Nomad's sync, nothing is registered again and the catalog stands still.
fn rests(lab: &Lab, agent: &Agent, nomad: &Process) {
    eventually_eq(|| agent.json("health/state/critical"), json!([]));
    let registrations = || {
        let audit = fs::read_to_string(lab.path("audit.json")).unwrap_or_default();
        (
            audit.matches("register").count(),
            agent.text("health/state/any"),
            agent.text("catalog/node/a"),
        )
    };
    let syncs = || nomad.log().matches("execute sync: reason=periodic").count();
    let (before, earlier) = (registrations(), syncs());
    assert!(before.0 > 0, "the audit log has recorded no registration");
    // The start of the second shows that the first is over.
    for round in 1..=2 {
        eventually(|| syncs() >= earlier + round);
    }
    assert_eq!(registrations(), before);
}

fn secure(lab: &Lab) {
    let server = Agent::start(lab, "f-server", "http://127.0.0.2:8500", CA);
    server.run("consul acl token create -node-identity=client:dc1 -secret=0a0a0a0a-0000-4000-8000-000000000002");
    lab.write("mesh-ca.pem", &server.text("connect/ca/roots?pem=true"));
    let agent = Agent::start(lab, "f-client", HTTPS, "mesh-ca.pem");

    let identity = |kind| format!("{kind}_identity {{\naud = [\"consul.io\"]\nttl = \"1h\"\n}}\n");
    let settings = [
        over_https(lab, "mesh-ca.pem"),
        identity("service"),
        identity("task"),
        format!("token = {TOKEN:?}"),
    ];
    let _nomad = lab.start_nomad(&settings.concat());
    agent.run("nomad setup consul -y -jwks-url=http://127.0.0.1:4646/.well-known/jwks.json");
    agent.run("consul intention create client server");
    let logins = || agent.text("acl/tokens").matches("\"AuthMethod\"").count();

    run_job(lab, &agent);
    assert!(logins() >= 2);
    agent.run("consul intention delete client server");
    eventually_eq(|| lab.fetch(), "");
    stop_job(lab, &agent);
    eventually_eq(logins, 0);
}

fn transparent(lab: &Lab) {
    let agent = Agent::start(lab, "transparent", HTTP, CA);
    let _nomad = lab.start_nomad("");
    lab.run("nomad job run -detach files/transparent.hcl");
    eventually_eq(|| lab.fetch(), "hello\n");
    agent.run("consul intention create -deny client server");
    eventually_eq(|| lab.fetch(), "");
    stop_job(lab, &agent);
}

fn ingress(lab: &Lab) {
    let agent = Agent::start(lab, "a", HTTP, CA);
    let _nomad = lab.start_nomad("");
    lab.run("nomad job run -detach files/ingress.hcl");
    eventually_eq(|| lab.fetch(), "hello\n");
    assert_eq!(agent.json("health/ingress/server")[0]["Service"]["Service"], "door");
    agent.run("consul intention create -deny door server");
    eventually_eq(|| lab.fetch(), "");
    stop_job(lab, &agent);
}

fn redirect(lab: &Lab) {
    let agent = Agent::start(lab, "transparent", HTTP, CA);
    agent.run("consul services register files/by-hand.hcl");
    lab.run("ip route add default dev lab0");
    let as_proxy =
        "setpriv --reuid=65534 --regid=65534 --clear-groups consul connect proxy -sidecar-for";
    let programs = [
        format!("{as_proxy}=server"),
        format!("{as_proxy}=client"),
        "python3 files/relay.py server".into(),
    ];
    let _running = programs.map(|line| Process::spawn(&mut lab.command(&line)));
    let ip = eventually_some(|| {
        agent.json("catalog/connect/server")[0]["ServiceTaggedAddresses"]["consul-virtual"]["Address"].as_str().map(String::from)
    });
    let call =
        || Output::of(&mut lab.command(&format!("curl --silent --max-time 2 http://{ip}"))).stdout;

    let rules = [(); 2].map(|()| {
        agent.run("consul connect redirect-traffic -proxy-uid=65534 -proxy-id=client-sidecar-proxy -exclude-outbound-cidr=10.77.0.0/24");
        lab.run("iptables --table nat --list-rules").mentions("--to-ports 15006").stdout
    });
    assert_eq!(rules[0], rules[1]);
    eventually_eq(call, "hello\n");
    agent.run("consul intention create -deny client server");
    eventually_eq(call, "");
}
