//! The Gateway API controller.
//!
//! `objects` mirrors the cluster, and whenever that changes, `plan` works out afresh what should
//! follow from it. Only what differs is written: `entries`, workloads, and each object's `status`.

mod api;
mod entries;
mod kinds;
mod objects;
mod plan;
mod status;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DynamicObject, Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tribune_client::Client;

pub use self::api::ClassConfig;
use self::entries::Entries;
use self::kinds::Kind;
use self::objects::{Objects, read};
use self::plan::{Context, Outcome, plan};
use crate::directory::Directory;
use crate::inject::Settings;
use crate::mirror::Key;
use crate::resources::{self, Owner};
use crate::retry::describe;
use crate::{Servers, persist};

/// As consul-k8s has it, so that its classes are taken over.
const CONTROLLER: &str = "consul.hashicorp.com/gateway-controller";
const CLASS: &str = "consul";
const MANAGER: &str = "tribune-gateways";
const RETRY_PAUSE: Duration = Duration::from_secs(3);
/// Each pass plans everything, so changes that come together are taken together.
const LEAST_INTERVAL: Duration = Duration::from_millis(200);

pub struct Options<'a> {
    pub kubernetes: &'a kube::Client,
    pub settings: &'a Settings,
    pub owner: Owner<'a>,
    pub servers_ca: Option<&'a str>,
    pub directory: watch::Receiver<Directory>,
}

struct Controller<'a> {
    options: Options<'a>,
    objects: Mutex<Objects>,
    changed: Notify,
}

/// By its kind and its Gateway, each workload as it was last applied, and the version that this gave it.
type Applied = BTreeMap<(Kind, Key), (Value, String)>;

/// Returns once Kubernetes serves each kind. The Gateway API's own definitions are never replaced.
pub async fn define(client: &kube::Client, settings: &Settings) {
    let standard = Kind::STANDARD.into_iter().filter(|_| settings.defines_gateway_api);
    resources::define_missing(
        client,
        Kind::OWN.into_iter().chain(standard).map(Kind::definition).collect(),
    )
    .await;
}

/// Why a resource may not be made. `None` if it is of none of the controller's kinds.
pub fn admit(kind: &str, object: &DynamicObject) -> Option<Result<()>> {
    let spec = &object.data["spec"];
    let verdict = match Kind::OWN.into_iter().find(|it| it.name() == kind)? {
        Kind::GatewayClassConfig => read::<ClassConfig>(spec).map(drop),
        Kind::RouteRetryFilter => read::<api::RetryFilter>(spec).map(drop),
        Kind::RouteTimeoutFilter => read::<api::TimeoutFilter>(spec).map(drop),
        _ => read::<api::MeshService>(spec).map(drop),
    };
    Some(verdict.map_err(|fault| anyhow!("in spec, {fault}")))
}

/// It never returns.
pub async fn run(options: Options<'_>, servers: &Servers) {
    let updates = objects::updates(options.kubernetes);
    let controller = Controller { options, objects: Mutex::default(), changed: Notify::new() };
    let following = updates.for_each(async |(kind, event)| {
        if controller.objects.lock().apply(kind, event) {
            controller.changed.notify_one();
        }
    });
    tokio::join!(
        following,
        persist("make the GatewayClass", async || controller.offer_class().await),
        servers.keep("reconcile gateways", async |client| controller.reconcile(client).await),
    );
}

impl Controller<'_> {
    /// Once the kind is defined, unless there is one of its name.
    async fn offer_class(&self) -> Result<()> {
        let client = self.options.kubernetes;
        let version = objects::served_version(client, Kind::GatewayClass).await;
        let api = Kind::GatewayClass.api(client, &version, "");
        if api.get_opt(CLASS).await?.is_none() {
            let class = json!({
                "apiVersion": format!("{}/{version}", kinds::GATEWAY_GROUP), "kind": "GatewayClass",
                "metadata": {"name": CLASS}, "spec": {"controllerName": CONTROLLER},
            });
            api.create(&Default::default(), &serde_json::from_value(class)?).await?;
        }
        Ok(())
    }

    async fn reconcile(&self, client: &Client) -> Result<()> {
        let (mut directory, mut applied) = (self.options.directory.clone(), Applied::new());
        directory.wait_for(|it| it.is_complete).await?;
        while !self.objects.lock().is_listed() {
            self.changed.notified().await;
        }
        loop {
            let mut entries = Entries::read(client, self.options.owner).await?;
            let outcomes = self.plan(&mut directory, &entries);
            applied.retain(|(_, gateway), _| {
                self.objects.lock().get(Kind::Gateway, gateway).is_some()
            });
            let mut has_failed = false;
            for mut outcome in outcomes {
                if let Err(cause) = self.carry_out(&outcome, &mut entries, &mut applied).await? {
                    outcome.fail(cause);
                    has_failed = true;
                }
                has_failed |= self
                    .report(outcome)
                    .await
                    .inspect_err(|error| {
                        tracing::warn!(error = describe(error), "cannot write a status")
                    })
                    .is_err();
            }
            entries.remove_others().await?;
            sleep(LEAST_INTERVAL).await;
            tokio::select! {
                changed = entries.changed() => changed?,
                changed = directory.changed() => changed?,
                () = self.changed.notified() => {}
                () = sleep(RETRY_PAUSE), if has_failed => {}
            }
        }
    }

    fn plan(&self, directory: &mut watch::Receiver<Directory>, entries: &Entries) -> Vec<Outcome> {
        let Options { settings, servers_ca, .. } = self.options;
        plan(&Context {
            objects: &self.objects.lock(),
            directory: &directory.borrow_and_update(),
            foreign_gateways: entries.foreign_gateways(),
            settings,
            servers_ca,
        })
    }

    /// The inner error is for the object's status.
    async fn carry_out(
        &self,
        outcome: &Outcome,
        entries: &mut Entries<'_>,
        applied: &mut Applied,
    ) -> Result<Result<(), String>> {
        let mut verdict = Ok(());
        for entry in &outcome.entries {
            verdict = verdict.and(entries.keep(entry).await?);
        }
        // A gateway that ran under another's entry would be that one.
        for (kind, workload) in &outcome.workloads {
            if verdict.is_ok() {
                verdict = self
                    .apply(*kind, &outcome.key, workload, applied)
                    .await
                    .map_err(|error| describe(&error));
            }
        }
        Ok(verdict)
    }

    async fn apply(
        &self,
        kind: Kind,
        gateway: &Key,
        wanted: &Value,
        applied: &mut Applied,
    ) -> Result<()> {
        let key = gateway.beside(wanted["metadata"]["name"].as_str().unwrap_or_default());
        // The Secret is not followed, but pods that wait for it change their Deployment.
        let followed = if kind == Kind::Secret { Kind::Deployment } else { kind };
        let present = self
            .objects
            .lock()
            .get(followed, gateway)
            .map(|it| it.version.clone())
            .unwrap_or_default();
        let is_kept = |(last, version): &(Value, String)| last == wanted && present == *version;
        if applied.get(&(kind, gateway.clone())).is_some_and(is_kept) {
            return Ok(());
        }
        let api = kind.api(self.options.kubernetes, kind.describe().version, &key.namespace);
        if let Some(found) = api.get_metadata_opt(&key.name).await? {
            let is_own = found
                .owner_references()
                .iter()
                .any(|it| wanted["metadata"]["ownerReferences"][0]["uid"] == it.uid);
            ensure!(
                is_own,
                "the {} {key} is not this Gateway's: delete it, or rename the Gateway",
                kind.name()
            );
        }
        let written = api
            .patch(&key.name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(wanted))
            .await?;
        let version = written.resource_version().filter(|_| followed == kind).unwrap_or(present);
        applied.insert((kind, gateway.clone()), (wanted.clone(), version));
        Ok(())
    }

    /// Unless the object has changed since it was seen, which brings another pass anyway.
    async fn report(&self, Outcome { kind, key, status, generation, .. }: Outcome) -> Result<()> {
        let change = self.objects.lock().get(kind, &key).and_then(|object| {
            let status = status::change(&object.status, status, generation, Timestamp::now())?;
            let version = object.api_version.rsplit('/').next()?.to_owned();
            Some((
                version,
                json!({"metadata": {"resourceVersion": object.version}, "status": status}),
            ))
        });
        let Some((version, change)) = change else { return Ok(()) };
        let api = kind.api(self.options.kubernetes, &version, &key.namespace);
        match api.patch_status(&key.name, &PatchParams::default(), &Patch::Merge(change)).await {
            Err(kube::Error::Api(it)) if matches!(it.code, 404 | 409) => Ok(()),
            other => Ok(other.map(drop)?),
        }
    }
}
