//! Nomad places a sidecar only where it has seen a gRPC port. It looks once, at its own node's
//! agent, and at the TLS port only if it speaks HTTPS.

use tribune_config::{Config, Listener, Loaded};
use tribune_model::{GrpcAccepts, Member};

use crate::facts::agent::Agent;
use crate::facts::cluster::Cluster;
use crate::facts::nomad::{Node, Nomad};
use crate::report::some_of;
use crate::{Finding, Report};

const SYMPTOM: &str = r#"Connect jobs are not placed: Constraint "${attr.consul.grpc} > 0": 1 nodes excluded by filter"#;

/// What Nomad takes when it speaks each protocol to the agent.
#[derive(Clone, Copy)]
struct Ports {
    http: Option<u16>,
    https: Option<u16>,
}

impl Ports {
    fn of_agent(agent: &Agent) -> Self {
        let https = agent.port(if agent.is_since(14) { "GRPCTLSPort" } else { "GRPCPort" });
        Self { http: agent.port("GRPCPort"), https }
    }

    fn of_files(Config { listeners, .. }: &Config) -> Self {
        let mut plain = listeners.grpc.iter().filter(|it| it.accepts != GrpcAccepts::Tls);
        let http = plain
            .find_map(|it| if let Listener::Tcp(at) = it.address { Some(at.port()) } else { None });
        Self { http, https: listeners.grpc_port_for_https }
    }

    fn taken(self, uses_https: bool) -> Option<u16> {
        if uses_https { self.https } else { self.http }
    }
}

fn fingerprint(node: &Node) -> String {
    let port = node.attribute("consul.grpc").unwrap_or("missing");
    format!("on Nomad's node {:?}, the attribute consul.grpc is {port}", node.name)
}

pub fn on_other_nodes(nomad: &Nomad, report: &mut Report) {
    let Ok(api) = &nomad.api else { return };
    if api.unread_nodes > 0 {
        report.unchecked(format!("{} of Nomad's nodes", api.unread_nodes), "only so many are read");
    }
    let is_unfit = |node: &&Node| {
        node.attribute("consul.connect") == Some("true") && node.grpc_port().is_none()
    };
    let unfit = Vec::from_iter(api.others.iter().filter(is_unfit));
    let finding = unfit.first().map(|_| {
        let names = some_of(unfit.iter().map(|node| &node.name));
        Finding::new("nomad-grpc", SYMPTOM, format!("Nomad has seen no gRPC port that suits it on the agents of {names}."))
            .seen(unfit.iter().map(|node| fingerprint(node)))
            .fix("Open one on each node's own agent: the servers' ports do not count. Run the doctor there to see which.")
    });
    if !api.others.is_empty() {
        report.check("Nomad's other nodes have seen a gRPC port", finding);
    }
}

pub fn on_this_node(
    nomad: &Nomad,
    agent: Option<&Agent>,
    cluster: Option<&Cluster>,
    loaded: Option<&Loaded>,
    report: &mut Report,
) {
    const WHAT: &str = "Nomad's gRPC port";
    let node = nomad.api.as_ref().ok().and_then(|api| api.own.as_ref());
    let its_agent = node.and_then(|node| node.attribute("unique.consul.name"));
    if let Some((name, _)) = its_agent.zip(agent).filter(|(name, agent)| *name != agent.name()) {
        return report.unchecked(
            WHAT,
            format!("Nomad uses the agent {name:?}: name that one with -http-addr"),
        );
    }
    let written = loaded.and_then(|it| it.config.as_ref()).map(Ports::of_files);
    let Some(ports) = agent.map(Ports::of_agent).or(written) else {
        return report.unchecked(WHAT, "there is neither a running agent nor its files");
    };
    let ssl = nomad.files.iter().flatten().find_map(|written| written.ssl.as_ref());
    let uses_https =
        nomad.api.as_ref().map_or(ssl.is_some_and(|(is_on, _)| *is_on), |api| api.uses_https);
    let place = |key| {
        let place =
            loaded.and_then(|it| it.places.get(key)).map(|place| format!("{place} sets `{key}`"));
        place.or_else(|| agent?.place(key))
    };
    let finding = |cause: &str| {
        Finding::new("nomad-grpc", SYMPTOM, cause)
            .seen(node.map(fingerprint))
            .seen(["ports.grpc", "ports.grpc_tls"].into_iter().filter_map(place))
            .seen(ssl.map(|(is_on, place)| format!("{place} sets `ssl = {is_on}`")))
    };
    let finding = match ports.taken(uses_https) {
        Some(port) => node.filter(|node| node.grpc_port() != Some(port)).map(|_| {
            let cause = format!("The agent has the port {port} now, but Nomad looked before that, and does not look again.");
            look_again(finding(&cause), nomad)
        }),
        None if written.and_then(|it| it.taken(uses_https)).is_some() => {
            let cause = "The agent's files open a gRPC port, but the running agent has none.";
            Some(look_again(finding(cause).fix("Restart the agent."), nomad))
        }
        None => {
            let (cause, servers) = why_no_port(ports, uses_https, agent, cluster);
            let is_new = uses_https && agent.is_none_or(|agent| agent.is_since(14));
            let finding = (finding(cause).seen(servers))
                .fix("Add this to the configuration of the agent on Nomad's node, and restart that agent:")
                .code(if is_new { "ports { grpc_tls = 8503 }" } else { "ports { grpc = 8502 }" });
            Some(look_again(finding, nomad))
        }
    };
    report.check("Nomad has a gRPC port for its sidecars", finding);
}

/// With evidence.
fn why_no_port(
    ports: Ports,
    uses_https: bool,
    agent: Option<&Agent>,
    cluster: Option<&Cluster>,
) -> (&'static str, Option<String>) {
    let members = cluster.iter().flat_map(|cluster| cluster.members.iter().flatten());
    let has_grpc =
        |it: &&Member| ["grpc_port", "grpc_tls_port"].iter().any(|tag| it.tags.contains_key(*tag));
    let servers =
        Vec::from_iter(members.filter(|it| it.is_server()).filter(has_grpc).map(|it| &it.name));
    match ports.taken(!uses_https) {
        Some(_) if uses_https => (
            "Nomad speaks HTTPS to the agent, and so takes only `grpc_tls`, but only `grpc` is open.",
            None,
        ),
        Some(_) => (
            "Nomad speaks HTTP to the agent, and so takes only `grpc`, but only `grpc_tls` is open.",
            None,
        ),
        None if !servers.is_empty() && agent.is_some_and(|agent| !agent.identity.server) => (
            "gRPC is open on the servers, but Nomad uses the client agent on its own node, which has no gRPC port.",
            Some(format!("these servers have one: {}", some_of(servers))),
        ),
        None => (
            "The agent on Nomad's node has no gRPC port. Opening one on the servers does not help.",
            None,
        ),
    }
}

fn look_again(finding: Finding, nomad: &Nomad) -> Finding {
    let ids =
        Vec::from_iter(nomad.processes.iter().flatten().map(|process| process.id.to_string()));
    finding.fix("Make Nomad look again:").code(match ids.is_empty() {
        true => "systemctl reload nomad".into(),
        false => format!("kill -HUP {}", ids.join(" ")),
    })
}
