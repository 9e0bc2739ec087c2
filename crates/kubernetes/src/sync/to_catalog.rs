//! Kubernetes to the catalog. One half follows the cluster and the other writes, so an outage of
//! either side leaves the other as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{interval, sleep};
use tribune_client::Client;

use super::ToCatalog;
use super::catalog::Catalog;
use super::ledger::Ledger;
use super::objects::{self, Objects};
use super::options::RETRY_INTERVAL;
use super::plan::plan;
use crate::mirror::Key;
use crate::notices::{Notice, Notices};
use crate::servers::Servers;

const CONTROLLER: &str = "tribune-sync-catalog";
/// The sync's own writes change the node too, and reading it costs as much as it holds.
const READING_INTERVAL: Duration = Duration::from_secs(5);
const MAX_UPDATES_AT_ONCE: usize = 512;

struct Sync<'a> {
    options: &'a ToCatalog,
    ledger: Mutex<Ledger>,
    /// What each Service's plan has to say.
    remarks: Mutex<BTreeMap<Key, (ObjectReference, Vec<Notice>)>>,
    notices: Notices,
    /// Once every Service has been planned. Nothing is written before.
    is_planned: SetOnce<()>,
    replanned: Notify,
}

/// It never returns.
pub async fn run(client: &kube::Client, servers: &Servers, options: &ToCatalog) {
    let sync = Sync {
        options,
        ledger: Mutex::default(),
        remarks: Mutex::default(),
        notices: Notices::default(),
        is_planned: SetOnce::new(),
        replanned: Notify::new(),
    };
    tokio::join!(
        sync.follow(client),
        servers.keep("write to the catalog", async |client| sync.reconcile(client).await),
        sync.notices.publish(client, CONTROLLER),
    );
}

impl Sync<'_> {
    async fn follow(&self, client: &kube::Client) {
        let with_ingress = self.options.ingress.is_some();
        let mut updates = objects::updates(client, with_ingress).ready_chunks(MAX_UPDATES_AT_ONCE);
        let (mut objects, mut outdated) = (Objects::default(), BTreeSet::new());
        while let Some(updates) = updates.next().await {
            outdated.extend(updates.into_iter().flat_map(|update| objects.apply(update)));
            if objects.is_listed(with_ingress) {
                std::mem::take(&mut outdated)
                    .iter()
                    .for_each(|service| self.replan(service, &objects));
                self.is_planned.set(()).ok();
                self.replanned.notify_one();
            }
        }
    }

    fn replan(&self, service: &Key, objects: &Objects) {
        let mut ledger = self.ledger.lock();
        let plan = plan(service, objects, self.options, ledger.name_of(service));
        let rivals = ledger.want(service, plan.instances);
        drop(ledger);
        let object = objects.service(service).map(|it| it.reference.clone());
        let earlier = self.remarks.lock().remove(service);
        if let Some((gone, _)) = earlier.filter(|(earlier, _)| Some(earlier) != object.as_ref()) {
            self.notices.set(&gone, Vec::new());
        }
        self.remarks.lock().extend(object.map(|object| (service.clone(), (object, plan.notices))));
        self.explain(rivals.iter().chain([service]));
    }

    fn explain<'a>(&self, services: impl IntoIterator<Item = &'a Key>) {
        for service in services {
            if let Some((object, remarks)) = self.remarks.lock().get(service) {
                let obstacles = self.ledger.lock().notices(service);
                self.notices.set(object, remarks.iter().cloned().chain(obstacles).collect());
            }
        }
    }

    async fn reconcile(&self, client: &Client) -> Result<()> {
        self.is_planned.wait().await;
        let (mut catalog, mut retries) =
            (Catalog::new(client, &self.options.node), interval(RETRY_INTERVAL));
        for reading in 0.. {
            let (instances, indexes) = catalog.read(&self.options.tag).await?;
            let surprises = self.ledger.lock().observe(instances);
            if let Some(id) = surprises.first().filter(|_| reading > 0) {
                tracing::warn!(
                    id,
                    count = surprises.len(),
                    "another writer has changed this sync's instances; if it is another cluster's sync, give each its own syncCatalog.consulNodeName"
                );
            }
            let changed = catalog.changed(indexes);
            let mut changed = pin!(async {
                sleep(READING_INTERVAL).await;
                changed.await
            });
            let mut retried = Vec::new();
            loop {
                self.flush(&mut catalog).await?;
                self.explain(&std::mem::take(&mut retried));
                tokio::select! {
                    result = &mut changed => break result?,
                    () = self.replanned.notified() => {}
                    _ = retries.tick() => retried = self.ledger.lock().retry(),
                }
            }
        }
        Ok(())
    }

    async fn flush(&self, catalog: &mut Catalog<'_>) -> Result<()> {
        loop {
            let writes = self.ledger.lock().next_writes();
            if writes.is_empty() {
                metrics::gauge!("sync.instances").set(self.ledger.lock().instance_count() as f64);
                metrics::gauge!("sync.last_success_timestamp")
                    .set(jiff::Timestamp::now().as_second() as f64);
                return Ok(());
            }
            let outcome = catalog.write(&writes).await;
            metrics::counter!("sync.transactions").increment(1);
            let refused = self.ledger.lock().settle(writes, outcome.as_ref().ok());
            self.explain(&refused);
            if let Some(cause) = outcome?.values().next().filter(|_| refused.is_empty()) {
                tracing::warn!(cause, "the catalog refused to remove an instance");
            }
        }
    }
}
