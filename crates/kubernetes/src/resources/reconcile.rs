//! Keeps one kind's entries as its resources say. It watches both, so either may be what changed.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DynamicObject, Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::sleep;
use tribune_client::{Client, Error, Since};
use tribune_gostyle::flags::parse_bool;
use tribune_model::ServiceName;

use super::kinds::Kind;
use super::plan::{FINALIZER, Owner, Resource, Step, Verdict, next_step};
use crate::Servers;
use crate::mirror::{Key, Mirror, watch};
use crate::pods::prefixed;

const RETRY_PAUSE: Duration = Duration::from_secs(3);
/// Each pass reads all of a kind, so changes that come together are taken together.
const LEAST_INTERVAL: Duration = Duration::from_millis(50);

struct Reconciler<'a> {
    kubernetes: &'a kube::Client,
    kind: &'a Kind,
    owner: Owner<'a>,
    resources: Mutex<Mirror<Resource>>,
    changed: Notify,
}

/// It never returns.
pub async fn run(kubernetes: &kube::Client, servers: &Servers, kind: &Kind, owner: Owner<'_>) {
    let reconciler =
        Reconciler { kubernetes, kind, owner, resources: Mutex::default(), changed: Notify::new() };
    let following = watch(kind.api(kubernetes, None)).for_each(async |event| {
        reconciler.resources.lock().apply(event, |object| digest(kind, &object));
        reconciler.changed.notify_one();
    });
    let what = format!("sync {}", kind.plural);
    tokio::join!(following, servers.keep(&what, async |client| reconciler.reconcile(client).await));
}

impl Reconciler<'_> {
    async fn reconcile(&self, client: &Client) -> Result<()> {
        loop {
            let entries = client.follow_entries(self.kind.entry, &Since::default()).await?;
            let since = entries.since();
            let entries: BTreeMap<_, _> =
                entries.value.into_iter().map(|it| (it.key().1, it)).collect();
            let mut has_failed = false;
            for (key, resource, rival) in self.resources() {
                if let Some(step) =
                    next_step(&resource, entries.get(&resource.name), rival.as_ref(), self.owner)
                {
                    has_failed |= !self.take(client, &key, &resource, step).await?;
                }
            }
            sleep(LEAST_INTERVAL).await;
            tokio::select! {
                changed = client.follow_entries(self.kind.entry, &since) => drop(changed?),
                () = self.changed.notified() => {}
                () = sleep(RETRY_PAUSE), if has_failed => {}
            }
        }
    }

    /// Each with the oldest resource for its entry, unless it is that one.
    fn resources(&self) -> Vec<(Key, Resource, Option<Key>)> {
        let mirror = self.resources.lock();
        let mut all = Vec::from_iter(mirror.items().iter().filter(|_| mirror.is_listed()));
        all.sort_by_key(|(_, it)| it.created);
        let mut oldest = BTreeMap::new();
        let with_rival = |(key, it): (&Key, &Resource)| {
            let first = oldest.entry(it.name.clone()).or_insert_with(|| key.clone());
            (key.clone(), it.clone(), (first != key).then(|| first.clone()))
        };
        all.into_iter().map(with_rival).collect()
    }

    /// Returns whether that went well.
    async fn take(
        &self,
        client: &Client,
        key: &Key,
        resource: &Resource,
        step: Step,
    ) -> Result<bool> {
        let others =
            || resource.finalizers.iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers = |all: Vec<&str>| json!({"metadata": {"finalizers": all}});
        let written = match step {
            Step::AddFinalizer => {
                return Ok(self
                    .patch(key, resource, finalizers(others().chain([FINALIZER]).collect()))
                    .await);
            }
            Step::RemoveFinalizer => {
                return Ok(self.patch(key, resource, finalizers(others().collect())).await);
            }
            Step::Report(verdict) => {
                return Ok(self.patch(key, resource, status(resource, &verdict)).await);
            }
            Step::Write(entry, index) => client.set_entry_at(&entry, index).await,
            Step::Delete(index) => {
                client.delete_entry_at(self.kind.entry, &resource.name, index).await
            }
        };
        match written {
            Err(error @ Error::Status { .. }) if !error.is_leaderless() => {
                let verdict = resource.failure("ConsulAgentError", error.to_string());
                if resource.verdict.as_ref() != Some(&verdict) {
                    self.patch(key, resource, status(resource, &verdict)).await;
                }
                Ok(false)
            }
            other => Ok(other.map(|()| true)?),
        }
    }

    /// Unless the resource has changed since it was seen, which brings another pass anyway.
    async fn patch(&self, key: &Key, resource: &Resource, mut change: Value) -> bool {
        change["metadata"]["resourceVersion"] = resource.version.clone().into();
        let (api, params) =
            (self.kind.api(self.kubernetes, Some(&key.namespace)), PatchParams::default());
        let patched = match change.get("status") {
            Some(_) => api.patch_status(&key.name, &params, &Patch::Merge(change)).await,
            None => api.patch(&key.name, &params, &Patch::Merge(change)).await,
        };
        match patched {
            Err(kube::Error::Api(it)) if matches!(it.code, 404 | 409) => true,
            other => other
                .inspect_err(
                    |error| tracing::warn!(%error, %key, "cannot update a {}", self.kind.name),
                )
                .is_ok(),
        }
    }
}

fn status(resource: &Resource, Verdict { reason, message, is_owner }: &Verdict) -> Value {
    let (now, is_synced) = (format!("{:.0}", Timestamp::now()), reason.is_empty());
    let condition = json!({
        "type": "Synced", "status": if is_synced { "True" } else { "False" }, "reason": reason, "message": message,
        "lastTransitionTime": now, "observedGeneration": resource.generation,
    });
    let mut status = json!({"conditions": [condition], "ownsEntry": is_owner});
    if is_synced {
        status["lastSyncedTime"] = now.into();
    }
    json!({"status": status})
}

fn digest(kind: &Kind, object: &DynamicObject) -> Resource {
    let (metadata, status) = (&object.metadata, &object.data["status"]);
    let (condition, is_owner) = (&status["conditions"][0], status["ownsEntry"] == true);
    let (generation, text) = (metadata.generation.unwrap_or_default(), |key| {
        condition[key].as_str().unwrap_or_default().to_owned()
    });
    Resource {
        version: object.resource_version().unwrap_or_default(),
        created: metadata.creation_timestamp.as_ref().map(|it| it.0).unwrap_or_default(),
        finalizers: object.finalizers().into(),
        is_deleted: metadata.deletion_timestamp.is_some(),
        migrates: object
            .annotations()
            .get(&prefixed("migrate-entry"))
            .is_some_and(|it| parse_bool(it.trim()) == Ok(true)),
        name: ServiceName::new(&kind.entry_name(object)),
        entry: kind.entry_of(object),
        verdict: (condition["observedGeneration"] == generation).then(|| Verdict {
            reason: text("reason"),
            message: text("message"),
            is_owner,
        }),
        generation,
        is_owner,
    }
}
