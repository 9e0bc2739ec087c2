//! One endpoint that two programs have each registered.

use std::collections::BTreeMap;

use serde_json::json;
use tribune_model::AGENT_ALIVE_CHECK;

use crate::facts::cluster::Cluster;
use crate::facts::instance::Instance;
use crate::report::word;
use crate::{Finding, Report};

/// The first is the easiest to do without.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Writer<'a> {
    CatalogApi,
    Agent,
    /// By its node.
    Sync(&'a str),
    Nomad,
    Injector,
}

impl<'a> Writer<'a> {
    fn of(instance: &'a Instance) -> Self {
        let service = &instance.service;
        match service.meta("external-source") {
            _ if !service.meta("pod-name").is_empty() => Self::Injector,
            "kubernetes" => Self::Sync(&instance.node.name),
            "nomad" => Self::Nomad,
            _ if instance.checks.iter().any(|check| check.id == AGENT_ALIVE_CHECK) => Self::Agent,
            _ => Self::CatalogApi,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::CatalogApi => "the catalog API",
            Self::Agent => "its node's agent",
            Self::Sync(_) => "catalog sync",
            Self::Nomad => "Nomad",
            Self::Injector => "the injector",
        }
    }
}

pub fn apply(cluster: &Cluster, report: &mut Report) {
    let catalog = match &cluster.catalog {
        Ok(catalog) => catalog,
        Err(why) => return report.unchecked("The catalog", why),
    };
    if catalog.unread_services > 0 {
        report.unchecked(format!("{} services", catalog.unread_services), "only so many are read");
    }
    let mut endpoints = BTreeMap::<_, BTreeMap<_, _>>::new();
    for it in catalog.instances.iter().filter(|it| it.service.port != 0) {
        // Each machine has its own loopback.
        let machine = it.socket().filter(|it| it.ip().is_loopback()).map(|_| &it.node.name);
        let endpoint = (&it.service.name, it.address(), it.service.port, machine);
        endpoints.entry(endpoint).or_default().insert(Writer::of(it), it);
    }
    let findings =
        endpoints.into_values().filter(|writers| writers.len() > 1).filter_map(two_writers);
    report.check("No endpoint is registered by two writers", findings);
}

fn two_writers(writers: BTreeMap<Writer, &Instance>) -> Option<Finding> {
    let (_, spare) = writers.first_key_value()?;
    let finding = Finding::new(
        "two-writers",
        format!(
            "{:?} is listed twice, and may stay listed after it has failed",
            spare.service.name
        ),
        "Two programs register the same address and port, each with its own checks.",
    );
    let seen = writers.iter().map(|(writer, instance)| format!("{instance}, by {}", writer.name()));
    Some(removal(finding.seen(seen), spare))
}

/// Says how to be rid of the instance, which depends on who would put it back.
pub fn removal(finding: Finding, instance: &Instance) -> Finding {
    let (node, id) = (&instance.node.name, &instance.service.id);
    match Writer::of(instance) {
        Writer::CatalogApi => finding.fix("Stop whatever writes it to the catalog, and remove it. For HTTPS or a socket, add curl's flags:").code(format!(
            r#"curl -X PUT -H "X-Consul-Token: $CONSUL_HTTP_TOKEN" "${{CONSUL_HTTP_ADDR:-localhost:8500}}/v1/catalog/deregister" -d {}"#,
            word(json!({"Node": node, "ServiceID": id}))
        )),
        Writer::Agent => finding
            .fix(format!("On the node {node:?}, remove it from the agent's files if it is there, and run:"))
            .code(format!("tribune services deregister -id={}", word(id))),
        Writer::Sync(_) => finding.fix(format!(
            "Annotate its Service, in the namespace {:?}, with consul.hashicorp.com/service-sync: \"false\". \
             If the sync that wrote the node {node:?} is gone, run `tribune k8s sync-catalog -purge-k8s-services-from-node` for it.",
            instance.service.meta("external-k8s-ns")
        )),
        Writer::Nomad | Writer::Injector => finding.fix("Remove its `service` block from the Nomad job, or take the pod out of the mesh."),
    }
}
