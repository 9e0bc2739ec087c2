//! Real connections through sidecars. `cargo xtask e2e envoy` runs the tests that need Envoy.

mod application;
mod built_in;
mod certificates;
mod doctor;
mod envoy;
mod gateways;
mod jwt;
mod layer7;
mod overrides;
mod scenarios;
mod web;

use std::env;

use tribune_testkit::{Agent, Http, Port, Process, Setup, Value, json};

use self::application::Application;
use crate::TRIBUNE;
use crate::fixtures::add_service;

#[derive(Clone, Copy, Debug)]
enum Kind {
    BuiltIn,
    Envoy,
}

/// Makes a test of each scenario for each kind of sidecar.
macro_rules! for_both_kinds {
    ($($scenario:ident,)+) => {
        mod built_in {
            $(#[test]
            fn $scenario() {
                super::$scenario(super::Kind::BuiltIn);
            })+
        }

        mod envoy {
            $(#[test]
            #[ignore = "needs Envoy"]
            fn $scenario() {
                super::$scenario(super::Kind::Envoy);
            })+
        }
    };
}
use for_both_kinds;

/// A server with a gRPC port.
fn server(grpc: &Port) -> Setup {
    let binary = env::var("E2E_TRIBUNE").unwrap_or(TRIBUNE.into());
    Agent::on_disk(binary).hcl(format!("ports {{ grpc = {grpc} }}"))
}

struct Mesh {
    agent: Agent,
    grpc: Port,
}

/// A service, whose ID is its application's name, and its sidecar's registration.
struct Member {
    id: String,
    application: Application,
    port: Port,
    admin: Port,
}

impl Mesh {
    fn new() -> Self {
        let grpc = Port::reserve();
        Self { agent: server(&grpc).start(), grpc }
    }

    /// `web`, whose sidecar listens at the port for its upstream `db`.
    fn client(&self, kind: Kind) -> (Port, (Member, Process)) {
        self.client_named(kind, "web")
    }

    fn client_named(&self, kind: Kind, id: &str) -> (Port, (Member, Process)) {
        let port = Port::reserve();
        let proxy =
            json!({"Upstreams": [{"DestinationName": "db", "LocalBindPort": port.number()}]});
        (port, self.start(kind, id, proxy))
    }

    fn start(&self, kind: Kind, id: &str, proxy: Value) -> (Member, Process) {
        let member = Member::register(&self.agent, id, proxy);
        let sidecar = member.run(&self.agent, kind, &[]);
        (member, sidecar)
    }
}

impl Member {
    /// The service's name is its ID without the digits at the end.
    fn register(agent: &Http, id: &str, proxy: Value) -> Self {
        let [port, admin] = [(); 2].map(|()| Port::reserve());
        let member = Self { id: id.into(), application: Application::start(id), port, admin };
        member.update(agent, proxy);
        member
    }

    fn update(&self, agent: &Http, proxy: Value) {
        let check = json!({"TTL": "1h", "Status": "passing"});
        let sidecar = json!({"Port": self.port.number(), "Check": check, "Proxy": proxy});
        add_service(
            agent,
            json!({
                "ID": self.id,
                "Name": self.id.trim_end_matches(char::is_numeric),
                "Address": "127.0.0.1",
                "Port": self.application.port.number(),
                "Connect": {"SidecarService": sidecar},
            }),
        );
    }

    /// As its sidecar, unless `flags` name a proxy.
    fn run(&self, agent: &Agent, kind: Kind, flags: &[&str]) -> Process {
        let (own, mut flags) = (format!("-sidecar-for={}", self.id), flags.to_vec());
        if !flags.iter().any(|flag| flag.starts_with("-proxy-id")) {
            flags.insert(0, &own);
        }
        match kind {
            Kind::BuiltIn => {
                let metrics = format!("-metrics-addr={}", self.admin.addr());
                Process::spawn(agent.command(&["connect", "proxy", &metrics]).args(flags))
            }
            Kind::Envoy => envoy(agent, &self.admin, &flags),
        }
    }

    /// A page of its sidecar's own; empty until that listens.
    fn page(&self, path: &str) -> String {
        page(&self.admin, path)
    }
}

fn envoy(agent: &Agent, admin: &Port, flags: &[&str]) -> Process {
    let program = env::var("E2E_ENVOY").expect("to be run by `cargo xtask e2e envoy`");
    let own =
        ["connect", "envoy", "-envoy-binary", &program, &format!("-admin-bind={}", admin.addr())];
    let passed_on =
        ["--", "--concurrency", "1", "--drain-time-s", "1", "--file-flush-interval-msec", "100"];
    Process::spawn(agent.command(&own).args(flags).args(passed_on))
}

fn page(port: &Port, path: &str) -> String {
    let response = Http::new(port.addr()).request("GET", path).try_send();
    response.map(|response| response.text()).unwrap_or_default()
}
