//! A node's own services and checks, kept on disk and reconciled to the catalog.
//!
//! They are desired state: `registry` says what should exist, `run` keeps each check's `health`
//! current, and `sync` brings the catalog into line with both.

mod disk;
mod edit;
mod events;
mod health;
mod local;
mod proxies;
mod registry;
mod run;
mod state;
mod sync;
mod upkeep;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tribune_checks::Prober;
use tribune_model::{CheckSpec, Node, Result, ServiceSpec, UserEvent};
use tribune_seam::{Cluster, Guard};

pub use events::prepare_event;

/// All of it but `ports` can change on reload.
#[derive(Clone, Debug)]
pub struct Settings {
    pub node: Node,
    /// From the config files, as are `checks`.
    pub services: Vec<ServiceSpec>,
    pub checks: Vec<CheckSpec>,
    pub policy: CheckPolicy,
    pub ports: ProxyPorts,
}

/// From which the agent chooses, for sidecars and for the checks that they expose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProxyPorts {
    pub sidecars: RangeInclusive<u16>,
    pub exposed: RangeInclusive<u16>,
}

impl Default for ProxyPorts {
    fn default() -> Self {
        Self { sidecars: 21_000..=21_255, exposed: 21_500..=21_755 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckPolicy {
    pub scripts: Scripts,
    /// How long a change to a check's output alone may wait before it reaches the catalog.
    pub update_interval: Duration,
    pub output_max_size: usize,
    pub discard_output: bool,
}

/// Which script checks may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scripts {
    None,
    FromConfig,
    All,
}

/// A handle: clones are the same agent.
#[derive(Clone)]
pub struct Agent(Arc<Inner>);

struct Inner {
    state: Mutex<state::LocalState>,
    /// The task behind each check. Holding this lock is the right to edit the registry.
    runners: tokio::sync::Mutex<HashMap<String, AbortOnDropHandle<Option<()>>>>,
    syncing: sync::Syncing,
    /// Wakes the task that saves results.
    unsaved_results: Notify,
    service_changes: watch::Sender<()>,
    /// Ticks when a check's status changes, or a service or check comes or goes.
    status_changes: watch::Sender<()>,
    /// The latest events that applied to this agent, oldest first.
    events: watch::Sender<Vec<Arc<UserEvent>>>,
    disk: Option<disk::Disk>,
    cluster: Arc<dyn Cluster>,
    guard: Arc<dyn Guard>,
    token_changes: watch::Sender<()>,
    prober: Prober,
    ports: ProxyPorts,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Agent {
    /// Restores what `directory` holds, adds what the config defines, and starts the checks.
    /// It does not wait for the cluster: see [`Self::synced`].
    pub async fn start(
        settings: Settings,
        directory: Option<&Path>,
        cluster: Arc<dyn Cluster>,
        guard: Arc<dyn Guard>,
        prober: Prober,
    ) -> Result<Self> {
        let disk = directory.map(disk::Disk::open).transpose()?;
        let saved = disk.as_ref().map(disk::Disk::load).transpose()?.unwrap_or_default();
        let agent = Self(Arc::new(Inner {
            state: Mutex::new(state::LocalState::new(&settings, saved.results)),
            runners: tokio::sync::Mutex::default(),
            syncing: sync::Syncing::default(),
            unsaved_results: Notify::new(),
            service_changes: watch::Sender::default(),
            status_changes: watch::Sender::default(),
            events: watch::Sender::default(),
            disk,
            cluster,
            guard,
            token_changes: watch::Sender::default(),
            prober,
            ports: settings.ports.clone(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        }));
        agent.0.restore(saved.definitions, settings).await?;

        agent.0.tasks.spawn(agent.0.until_stopped(upkeep::serve(agent.0.clone())));
        Ok(agent)
    }

    /// Resolves once a reconciliation has succeeded in all that ACLs allow, and at once ever after.
    pub async fn synced(&self) {
        self.0.progress_until(sync::Progress::has_synced).await;
    }

    /// Asks for a reconciliation soon, as when a server has appeared.
    pub fn resync(&self) {
        self.0.syncing.resync.notify_one();
    }

    /// Reconciles at once, since what was refused may now be allowed.
    pub fn tokens_changed(&self) {
        self.0.token_changes.send_replace(());
    }

    /// Adopts a new config, or keeps the old one if that fails. What it leaves unchanged is not disturbed.
    pub async fn reload(&self, settings: Settings) -> Result<()> {
        let Settings { node, services, checks, policy, .. } = settings;
        let ports = self.0.ports.clone();
        // First, because new checks must start under the new policy.
        let (old_node, old_policy) = self.0.state.lock().reconfigure(node, policy);
        let edited = self.0.edit(move |edit| edit.configure(services, checks, &ports));
        edited.await.inspect_err(|_| {
            self.0.state.lock().reconfigure(old_node, old_policy);
        })
    }

    /// Stops the checks, and with them any script that is running.
    pub async fn shutdown(&self) {
        self.0.stop.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        if let Err(error) = self.0.save_results().await {
            tracing::warn!(%error, "failed to save check results");
        }
    }
}

impl Inner {
    fn until_stopped<F: Future>(
        &self,
        task: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        self.stop.clone().run_until_cancelled_owned(task)
    }
}
