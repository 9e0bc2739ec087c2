//! This agent's sidecars and gateways, and the root that they trust.

use jiff::Timestamp;
use tribune_model::{CaRoots, ProxyConditions};

use super::RENEWAL_NOTICE;
use crate::facts::agent::Agent;
use crate::facts::cluster::Cluster;
use crate::facts::instance::Service;
use crate::report::word;
use crate::{Finding, Report};

pub fn apply(agent: &Agent, cluster: &Cluster, now: Timestamp, report: &mut Report) {
    if let Some(roots) =
        cluster.catalog.iter().flat_map(|it| &it.roots).find(|it| !it.roots.is_empty())
    {
        report.check("The mesh's root is not near its end", root("mesh-root", roots, now));
    }
    let services = agent.services.iter().flat_map(|all| all.values());
    let proxies = Vec::from_iter(services.filter(|it| it.is_sidecar() || it.is_gateway()));
    let conditions = agent.condition.as_ref().map(|condition| &condition.proxies);
    if !proxies.is_empty() {
        let idle = proxies.iter().filter_map(|it| unconnected(it, agent, cluster, conditions.ok()));
        report.check("The agent's proxies are running", idle);
    }
    match conditions {
        Ok(all) if all.faults.is_empty() && all.connected.is_empty() => {}
        Ok(all) => {
            let findings =
                all.faults.iter().map(|(id, fault)| rejected("proxy-rejected", id, fault));
            report.check("Envoy has accepted its configuration", findings);
        }
        Err(why) if !proxies.is_empty() => {
            report.unchecked("Whether Envoy accepted its configuration", why)
        }
        Err(_) => {}
    }
}

/// tribune replaces a root of its own making in the last fifth of its life.
pub fn root(rule: &str, roots: &CaRoots, now: Timestamp) -> Option<Finding> {
    let root = roots.roots.iter().find(|root| root.active)?;
    let (left, life) =
        (root.not_after.duration_since(now), root.not_after.duration_since(root.not_before));
    (left < RENEWAL_NOTICE.min(life / 6)).then(|| {
        let cause = format!("The mesh's root is valid only until {}.", root.not_after);
        Finding::new(rule, "No connection in the mesh will succeed once its root has expired", cause)
            .seen([format!("root {} in /v1/connect/ca/roots", root.id)])
            .fix("Give `tribune connect ca set-config` a new RootCert and PrivateKey, or have the servers make them:")
            .code(r#"echo '{"Provider": "consul", "Config": {}}' | tribune connect ca set-config -config-file=/dev/stdin"#)
    })
}

/// The built-in sidecar has no xDS stream, so a sidecar that listens is taken to be running.
fn unconnected(
    proxy: &Service,
    agent: &Agent,
    cluster: &Cluster,
    conditions: Option<&ProxyConditions>,
) -> Option<Finding> {
    if conditions.is_some_and(|it| it.connected.contains(&proxy.id)) {
        return None;
    }
    let seen = match cluster.probe(proxy.socket(&agent.member.addr)) {
        _ if !proxy.is_sidecar() => conditions.map(|_| "it has no xDS stream".into())?,
        Some(probe) => format!("TCP to its port {}: {}", proxy.port, probe.as_ref().err()?),
        None => {
            let mut checks = cluster.catalog.as_ref().ok()?.own_checks.iter();
            let check = checks.find(|it| {
                it.service_id == proxy.id && it.is_critical() && it.output.contains("dial")
            })?;
            format!("its check {:?} says: {}", check.id, check.output)
        }
    };
    let finding = |cause: String| {
        let symptom = format!("The proxy {:?} carries no traffic", proxy.id);
        Finding::new("proxy-not-connected", symptom, cause).seen([seen])
    };
    let refusal =
        conditions.and_then(|it| it.refusals.get(&proxy.id).or(it.handshake_failure.as_ref()));
    Some(match refusal {
        Some(refusal) => finding(format!("The agent turned an Envoy away: {refusal}."))
            .fix("Mend that, and start Envoy again. Its token needs service:write on its service."),
        None if agent.port("GRPCPort").or(agent.port("GRPCTLSPort")).is_none() => finding(
            "Envoy gets its configuration over gRPC, and this agent has no gRPC port.".into(),
        )
        .fix("Add this to the agent's configuration, restart it, and then start Envoy:")
        .code("ports { grpc = 8502 }"),
        None => finding("It is registered, but no Envoy has connected to the agent for it.".into())
            .fix(
                "If Nomad runs it, read the task's envoy_bootstrap.stderr log. Otherwise start it:",
            )
            .code(format!("tribune connect envoy -proxy-id={}", word(&proxy.id))),
    })
}

pub fn rejected(rule: &str, id: &str, fault: &str) -> Finding {
    let fix = match fault.contains("Address already in use") {
        true => {
            "Stop the program that has that port and restart Envoy, or register the proxy again with another port."
        }
        false => {
            "Correct that setting in the proxy's registration, or in its service's config entries. The change reaches Envoy at once."
        }
    };
    Finding::new(rule, format!("The proxy {id:?} runs without part of its configuration"), fault)
        .seen(["its xDS stream, in /v1/agent/condition"])
        .fix(fix)
}
