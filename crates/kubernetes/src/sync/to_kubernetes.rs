//! The catalog to Kubernetes: an ExternalName Service for each service that did not come from there.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Service;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, interval, sleep};
use tribune_client::{Block, Client};

use super::ToKubernetes;
use super::options::RETRY_INTERVAL;
use crate::PREFIX;
use crate::mirror::{self, Mirror};
use crate::servers::Servers;

const WAIT: Duration = Duration::from_secs(60);
const READING_INTERVAL: Duration = Duration::from_millis(200);
/// For a write to show in the watch, before it is made again.
const ECHO_TIME: Duration = Duration::from_secs(10);

/// A Service that is there.
#[derive(PartialEq)]
struct Existing {
    uid: Option<String>,
    is_own: bool,
    target: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Create { name: String, target: String },
    Retarget { name: String, target: String },
    Delete { name: String, uid: Option<String> },
    Complain(String),
}

/// It never returns.
pub async fn run(client: &kube::Client, servers: &Servers, options: &ToKubernetes) {
    let (sender, names) = watch::channel(None);
    tokio::join!(
        servers
            .keep("read the catalog", async |client| follow(client, &options.tag, &sender).await),
        reconcile(Api::namespaced(client.clone(), &options.namespace), names, options),
    );
}

async fn follow(
    client: &Client,
    tag: &str,
    names: &watch::Sender<Option<BTreeSet<String>>>,
) -> Result<()> {
    let mut index = 0;
    loop {
        let request = client.get("catalog/services").block(Block { index, wait: WAIT });
        let listed = request.indexed::<BTreeMap<String, Option<BTreeSet<String>>>>().await?;
        // The servers list themselves, so this is never the truth.
        ensure!(!listed.value.is_empty(), "the token can read no service");
        index = listed.index;
        let foreign = listed
            .value
            .into_iter()
            .filter(|(_, tags)| !tags.as_ref().is_some_and(|it| it.contains(tag)));
        let foreign = Some(foreign.map(|(name, _)| name).collect());
        names.send_if_modified(|known| std::mem::replace(known, foreign) != *known);
        sleep(READING_INTERVAL).await;
    }
}

async fn reconcile(
    api: Api<Service>,
    mut names: watch::Receiver<Option<BTreeSet<String>>>,
    options: &ToKubernetes,
) {
    let (mut services, mut retries) = (Mirror::default(), interval(RETRY_INTERVAL));
    let mut events = pin!(mirror::watch(api.clone()).ready_chunks(512));
    let mut taken: BTreeMap<Step, Instant> = BTreeMap::new();
    loop {
        tokio::select! {
            Some(events) = events.next() => events.into_iter().for_each(|it| drop(services.apply(it, existing))),
            Ok(()) = names.changed() => {}
            _ = retries.tick() => {}
        }
        let existing =
            services.items().iter().map(|(key, service)| (key.name.as_str(), service)).collect();
        let wanted = names.borrow().clone().filter(|_| services.is_listed());
        let steps = wanted.map(|wanted| steps(&wanted, &existing, options)).unwrap_or_default();
        taken.retain(|step, at| {
            steps.contains(step) && (matches!(step, Step::Complain(_)) || at.elapsed() < ECHO_TIME)
        });
        for step in steps {
            if let Entry::Vacant(untaken) = taken.entry(step) {
                let step = untaken.key();
                if let Err(error) = take(&api, step).await {
                    tracing::warn!(%error, ?step, "cannot write a Service; trying again later");
                }
                untaken.insert(Instant::now());
            }
        }
    }
}

fn existing(service: Service) -> Existing {
    let is_own = service.labels().get("consul").is_some_and(|value| value == "true");
    Existing {
        uid: service.uid(),
        is_own,
        target: service.spec.and_then(|spec| spec.external_name),
    }
}

fn steps(
    wanted: &BTreeSet<String>,
    existing: &BTreeMap<&str, &Existing>,
    options: &ToKubernetes,
) -> BTreeSet<Step> {
    let (mut steps, mut kept) = (BTreeSet::new(), BTreeSet::new());
    for service in wanted {
        let name = format!("{}{service}", options.prefix).to_lowercase();
        let target = format!("{service}.service.{}", options.domain).to_lowercase();
        kept.insert(name.clone());
        steps.extend(match existing.get(name.as_str()) {
            None if !is_service_name(&name) => Some(Step::Complain(format!(
                "{name:?} is not synced to Kubernetes, where a name has at most 63 letters, digits and dashes, and starts with a letter"
            ))),
            None => Some(Step::Create { name, target }),
            Some(Existing { is_own: false, .. }) => Some(Step::Complain(format!(
                "{name:?} is not synced to Kubernetes, which has a Service of that name: set syncCatalog.k8sPrefix"
            ))),
            Some(found) => (found.target.as_ref() != Some(&target)).then_some(Step::Retarget { name, target }),
        });
    }
    let unwanted = existing
        .iter()
        .filter(|(name, it)| it.is_own && it.target.is_some() && !kept.contains(**name));
    steps.extend(
        unwanted.map(|(name, it)| Step::Delete { name: (*name).into(), uid: it.uid.clone() }),
    );
    steps
}

fn is_service_name(name: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_alphanumeric() || c == '-';
    (name.len() <= 63 && name.chars().all(is_inner))
        && (name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.ends_with('-'))
}

async fn take(api: &Api<Service>, step: &Step) -> Result<()> {
    let spec = |target| json!({"type": "ExternalName", "externalName": target});
    match step {
        Step::Create { name, target } => {
            let annotations = json!({format!("{PREFIX}service-sync"): "false"});
            let metadata =
                json!({"name": name, "labels": {"consul": "true"}, "annotations": annotations});
            let service =
                serde_json::from_value(json!({"metadata": metadata, "spec": spec(target)}))?;
            api.create(&PostParams::default(), &service).await?;
        }
        Step::Retarget { name, target } => {
            api.patch(name, &PatchParams::default(), &Patch::Merge(json!({"spec": spec(target)})))
                .await?;
        }
        Step::Delete { name, uid } => {
            let same = Preconditions { uid: uid.clone(), resource_version: None };
            api.delete(name, &DeleteParams::default().preconditions(same)).await?;
        }
        Step::Complain(complaint) => tracing::warn!("{complaint}"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_syncs_own_services_are_touched() {
        let options = ToKubernetes {
            tag: String::new(),
            namespace: String::new(),
            prefix: String::new(),
            domain: "consul".into(),
        };
        let service =
            |is_own, target: &str| Existing { uid: None, is_own, target: Some(target.into()) };
        let (right, wrong, foreign) =
            (service(true, "db.service.consul"), service(true, "x"), service(false, "x"));
        let existing = [
            ("db", &right),
            ("cache", &wrong),
            ("gone", &wrong),
            ("mine", &foreign),
            ("other", &foreign),
        ];
        let wanted = ["Web", "a_b", "cache", "db", "mine"].map(String::from).into();
        let shown = steps(&wanted, &existing.into(), &options).into_iter().map(|step| match step {
            Step::Create { name, target } => format!("create {name} {target}"),
            Step::Retarget { name, .. } => format!("retarget {name}"),
            Step::Delete { name, .. } => format!("delete {name}"),
            Step::Complain(complaint) => complaint[..6].into(),
        });
        let expected = [
            "create web web.service.consul",
            "retarget cache",
            "delete gone",
            "\"a_b\" ",
            "\"mine\"",
        ];
        assert_eq!(shown.collect::<Vec<_>>(), expected);
    }
}
