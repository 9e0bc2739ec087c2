//! The endpoints controller, which keeps the mesh's pods in the catalog.
//!
//! `objects` mirrors the cluster, `plan` says which entries each pod should have, and `ledger` how
//! the `catalog` differs from that. An outage of either side leaves the other as it is.

mod catalog;
mod ledger;
mod objects;
mod plan;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join_all};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce, watch};
use tokio::time::{Instant, interval, sleep, sleep_until, timeout};
use tribune_client::{Client, Error};

pub(crate) use self::catalog::CLUSTER;
pub use self::catalog::virtual_node;
use self::ledger::Ledger;
pub(crate) use self::objects::{Objects, Update};
use self::plan::Plan;
pub(crate) use self::plan::{Context, plan};
use crate::Servers;
use crate::directory::Directory;
use crate::inject::Settings;
use crate::mirror::Key;
use crate::notices::{Notice, Notices};

const CONTROLLER: &str = "tribune-endpoints";
/// How often all entries and tokens are read, for what was changed behind its back.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_secs(3);
const MAX_UPDATES_AT_ONCE: usize = 512;
const MAX_WRITES_AT_ONCE: usize = 32;

struct Controller<'a> {
    settings: &'a Settings,
    cluster: &'a str,
    directory: &'a watch::Sender<Directory>,
    objects: Mutex<Objects>,
    ledger: Mutex<Ledger>,
    /// What each pod's plan has to say.
    remarks: Mutex<BTreeMap<Key, (ObjectReference, Vec<Notice>)>>,
    notices: Notices,
    /// Once every pod has been planned. Nothing is removed before.
    is_planned: SetOnce<()>,
    replanned: Notify,
    pod_ended: Notify,
}

/// It never returns.
pub async fn run(
    kubernetes: &kube::Client,
    servers: &Servers,
    settings: &Settings,
    cluster: &str,
    directory: &watch::Sender<Directory>,
) {
    let controller = Controller {
        settings,
        cluster,
        directory,
        objects: Mutex::default(),
        ledger: Mutex::default(),
        remarks: Mutex::default(),
        notices: Notices::default(),
        is_planned: SetOnce::new(),
        replanned: Notify::new(),
        pod_ended: Notify::new(),
    };
    let controller = &controller;
    let sweeping = settings.auth_method.as_ref().map(|method| {
        servers.keep("sweep pods' tokens", async move |client| {
            controller.sweep_tokens(kubernetes, client, method).await
        })
    });
    tokio::join!(
        controller.follow(kubernetes),
        servers.keep("register pods", async |client| controller.reconcile(client).await),
        OptionFuture::from(sweeping),
        controller.notices.publish(kubernetes, CONTROLLER),
    );
}

impl Controller<'_> {
    async fn follow(&self, kubernetes: &kube::Client) {
        let mut updates = objects::updates(kubernetes).ready_chunks(MAX_UPDATES_AT_ONCE);
        let (mut outdated, mut alarms) = (BTreeSet::new(), BTreeSet::<(Timestamp, Key)>::new());
        loop {
            let until =
                |at: Timestamp| Timestamp::now().duration_until(at).try_into().unwrap_or_default();
            let updates =
                timeout(alarms.first().map_or(Duration::MAX, |(at, _)| until(*at)), updates.next())
                    .await;
            let (objects, now) = (&mut *self.objects.lock(), Timestamp::now());
            for update in updates.ok().flatten().unwrap_or_default() {
                outdated.extend(objects.apply(update, &self.settings.datacenter));
            }
            outdated.extend(alarms.extract_if(.., |(at, _)| *at <= now).map(|(_, key)| key));
            if !objects.is_listed() {
                continue;
            }
            // Of two pods that want one ID, the older has it.
            let mut keys = Vec::from_iter(std::mem::take(&mut outdated));
            keys.sort_by_key(|key| objects.pods.items().get(key).map(|pod| pod.created));
            let context = Context {
                objects,
                cluster: self.cluster,
                node_meta: &self.settings.node_meta,
                now,
            };
            alarms.extend(
                keys.into_iter().filter_map(|key| Some((self.replan(&key, &context)?, key))),
            );
            self.is_planned.set(()).ok();
            self.directory.send_if_modified(|it| !std::mem::replace(&mut it.is_complete, true));
            self.replanned.notify_one();
        }
    }

    /// Returns when to do it again.
    fn replan(&self, key: &Key, context: &Context) -> Option<Timestamp> {
        let pod = context.objects.pods.items().get(key).filter(|pod| !pod.is_finished);
        // Anybody can give a pod the webhook's label.
        let objection = match pod.is_some_and(|pod| pod.gateway.is_some()) {
            true => self.settings.objection_to_gateways(&key.namespace),
            false => self.settings.objection_to(&key.namespace),
        };
        let plan = match objection {
            Some(reason) => Plan::excluded(&reason),
            None => pod.map(|pod| plan(key, pod, context)).unwrap_or_default(),
        };
        self.ledger.lock().want(key, plan.entries);
        self.directory.send_if_modified(|it| it.set(key, plan.members));
        let (earlier, reference) =
            (self.remarks.lock().remove(key), pod.map(|pod| pod.reference.clone()));
        if let Some((gone, _)) = earlier.filter(|(earlier, _)| Some(earlier) != reference.as_ref())
        {
            self.notices.set(&gone, Vec::new());
            self.pod_ended.notify_one();
        }
        self.remarks.lock().extend(reference.map(|it| (key.clone(), (it, plan.notices))));
        self.explain(key);
        plan.until
    }

    fn explain(&self, pod: &Key) {
        if let Some((reference, remarks)) = self.remarks.lock().get(pod) {
            let obstacle = self.ledger.lock().obstacle(pod);
            self.notices.set(reference, remarks.iter().cloned().chain(obstacle).collect());
        }
    }

    async fn reconcile(&self, client: &Client) -> Result<()> {
        self.is_planned.wait().await;
        let mut retries = interval(RETRY_INTERVAL);
        loop {
            let has_node = |name: &str| self.objects.lock().node(name).is_some();
            let (nodes, entries) = catalog::read(client, self.cluster, has_node).await?;
            self.ledger.lock().observe(nodes, entries);
            let next_sweep = Instant::now() + SWEEP_INTERVAL;
            loop {
                self.flush(client).await?;
                tokio::select! {
                    () = sleep_until(next_sweep) => break,
                    () = self.replanned.notified() => {}
                    _ = retries.tick() => self.ledger.lock().retry(),
                }
            }
        }
    }

    /// After a failure the catalog is read again, which shows what became of these writes.
    async fn flush(&self, client: &Client) -> Result<()> {
        loop {
            let writes = self.ledger.lock().next_writes(MAX_WRITES_AT_ONCE);
            if writes.is_empty() {
                break;
            }
            let outcomes = join_all(
                writes.iter().map(|(id, entry)| catalog::write(client, id, entry.as_ref())),
            )
            .await;
            for ((id, entry), outcome) in writes.into_iter().zip(outcomes) {
                let outcome = match outcome {
                    Err(error @ Error::Status { .. }) if !error.is_leaderless() => {
                        Err(error.to_string())
                    }
                    other => Ok(other?),
                };
                let pod = self.ledger.lock().settle(id, entry, outcome);
                pod.iter().for_each(|pod| self.explain(pod));
            }
        }
        let nodes = self.ledger.lock().take_emptied_nodes();
        for node in nodes {
            catalog::remove_if_empty(client, &node).await?;
        }
        Ok(())
    }

    async fn sweep_tokens(
        &self,
        kubernetes: &kube::Client,
        client: &Client,
        method: &str,
    ) -> Result<()> {
        self.is_planned.wait().await;
        let is_alive = |key: &Key, uid: &str| {
            self.objects
                .lock()
                .pods
                .items()
                .get(key)
                .is_some_and(|pod| pod.uid == uid && !pod.is_finished)
        };
        loop {
            tokens::sweep(kubernetes, client, method, is_alive).await?;
            // A rollout ends many pods, and each sweep lists every token.
            sleep(RETRY_INTERVAL).await;
            timeout(SWEEP_INTERVAL, self.pod_ended.notified()).await.ok();
        }
    }
}
