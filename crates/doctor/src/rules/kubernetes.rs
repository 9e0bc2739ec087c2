//! Where Kubernetes and the catalog disagree.

use std::collections::BTreeMap;

use tribune_kubernetes::survey::{Crowd, NodePort, Remark, Survey};

use super::catalog::removal;
use crate::facts::cluster::Cluster;
use crate::facts::instance::Instance;
use crate::report::{some_of, word};
use crate::{Finding, Report};

const PREFIX: &str = "consul.hashicorp.com/";

pub fn apply(survey: &Survey, cluster: Option<&Cluster>, report: &mut Report) {
    report.check("Each pod in the mesh has one Service", survey.crowds.iter().map(crowded));
    match cluster.map(|cluster| &cluster.catalog) {
        Some(Ok(catalog)) => {
            let mut by_name = BTreeMap::<_, Vec<_>>::new();
            for instance in
                catalog.instances.iter().filter(|it| survey.node_addresses.contains(it.address()))
            {
                by_name.entry(&instance.service.name).or_default().push(instance);
            }
            let findings = survey.node_ports.iter().filter_map(|service| {
                let instances = service.catalog_names.iter().filter_map(|name| by_name.get(name));
                misplaced(service, instances.flatten().copied())
            });
            report.check("NodePort Services are registered at their node ports", findings);
        }
        Some(Err(why)) => report.unchecked("Node ports", why),
        None => report
            .unchecked("Node ports", "they are compared with the catalog, so an agent is needed"),
    }
    let Some(remarks) = &survey.sync else {
        return report.unchecked("Catalog sync", "no Deployment syncs Services to the catalog");
    };
    let (faults, chosen): (Vec<_>, Vec<_>) = remarks.iter().partition(|remark| remark.is_warning);
    report
        .check("Catalog sync takes every Service that it should", faults.into_iter().map(skipped));
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for remark in chosen {
        by_cause
            .entry(&remark.text)
            .or_default()
            .push(format!("{}/{}", remark.namespace, remark.name));
    }
    by_cause
        .into_iter()
        .for_each(|(cause, names)| report.note(format!("{}: {cause}", some_of(names))));
}

fn kubectl(verb: &str, namespace: &str, service: &str, change: &str) -> String {
    format!(
        "kubectl {verb} service --overwrite --namespace={} {} {PREFIX}{change}",
        word(namespace),
        word(service)
    )
}

fn crowded(Crowd { namespace, pods, kept, others }: &Crowd) -> Finding {
    let finding = Finding::new(
        "several-services",
        format!(
            "The pod {namespace}/{} is stuck in its init container, or has only one of its Services in the mesh",
            some_of(pods)
        ),
        "Several Services select it, and a pod joins the mesh under one.",
    );
    let seen = [kept]
        .into_iter()
        .chain(others)
        .map(|name| format!("Service {namespace}/{name} selects it"));
    let finding = (finding.seen(seen))
        .fix(format!("To register it as {kept:?}, annotate its template with {PREFIX}kubernetes-service: {kept}, or run:"));
    others.iter().fold(finding, |finding, name| {
        finding.code(kubectl("label", namespace, name, "service-ignore=true"))
    })
}

fn misplaced<'a>(
    service: &NodePort,
    mut instances: impl Iterator<Item = &'a Instance>,
) -> Option<Finding> {
    let NodePort { namespace, name, ports, annotation, .. } = service;
    let is_its = |it: &Instance| ["", namespace].contains(&it.service.meta("external-k8s-ns"));
    let instance = instances.find(|it| is_its(it) && !ports.contains(&it.service.port))?;
    let finding = Finding::new(
        "node-port",
        format!("Connections to {:?} are refused", instance.service.name),
        format!(
            "It is registered at a node's address with the port {}, but there the Service answers on {}.",
            instance.service.port,
            some_of(ports)
        ),
    );
    let finding = finding.seen([instance.to_string(), format!("Service {namespace}/{name}")]);
    Some(
        match annotation
            .as_ref()
            .filter(|_| instance.service.meta("external-source") == "kubernetes")
        {
            Some(value) => finding
                .seen([format!("its annotation {PREFIX}service-port is {value:?}")])
                .fix("Remove the annotation, and catalog sync uses the node port:")
                .code(kubectl("annotate", namespace, name, "service-port-")),
            None => removal(
                finding.fix("Register it at the node port instead, or leave it to catalog sync."),
                instance,
            ),
        },
    )
}

pub fn skipped(Remark { namespace, name, text, annotation, .. }: &Remark) -> Finding {
    let symptom =
        format!("The Service {namespace}/{name} is not in the catalog, or not as it asks");
    let finding =
        Finding::new("sync-skipped", symptom, text).seen([format!("Service {namespace}/{name}")]);
    match annotation {
        Some(key) => finding
            .fix("Correct the annotation, or remove it:")
            .code(kubectl("annotate", namespace, name, &word(format!("{key}-")))),
        None => finding
            .fix("Change that value of the Helm release with `helm upgrade --reuse-values --set`. Or, if the Service need not be synced:")
            .code(kubectl("annotate", namespace, name, "service-sync=false")),
    }
}
