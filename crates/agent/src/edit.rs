//! Carrying out a change to the registry: first the disk, then memory, the checks and the catalog.

use std::sync::Arc;

use tokio::time::Instant;
use tribune_model::{Error, Result};

use crate::disk::{self, Definitions, Disk};
use crate::registry::{Edit, Source};
use crate::{Inner, Settings, run};

impl Inner {
    /// Returns once the change is on disk and, if servers answer promptly, in the catalog.
    pub(crate) async fn edit(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Edit) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let this = self.clone();
        // A task of its own, so that a client that hangs up cannot leave it half done.
        let task = tokio::spawn(async move { this.commit(change).await.map(|()| this.pass_on()) });
        let ticket = task.await.map_err(|error| Error::Failed(error.to_string()))??;
        self.await_push(ticket).await;
        Ok(())
    }

    /// The first edit: what was on disk, and then the config over it.
    pub(crate) async fn restore(
        self: &Arc<Self>,
        saved: Vec<Definitions>,
        settings: Settings,
    ) -> Result<()> {
        let mut restored = Edit::default();
        for Definitions { service, is_sidecar, token, checks, removals } in saved {
            if let Some(service) = service {
                restored.registry.sidecars.extend(is_sidecar.then(|| service.id.clone()));
                restored.put_service(service, token, Source::Api);
            }
            restored.registry.removals.extend(removals.into_iter().map(|it| (it.key(), it)));
            checks.into_iter().for_each(|check| restored.put_check(check, Source::Api));
        }
        // With these as the starting point, only the files that the config overrides are touched.
        self.state.lock().registry = restored.registry;
        self.commit(move |edit| {
            edit.checks = restored.checks;
            edit.configure(settings.services, settings.checks, &settings.ports)
        })
        .await?;
        self.state.lock().settle_restored(Instant::now());
        self.status_changes.send_replace(());
        Ok(())
    }

    pub(crate) async fn commit(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Edit) -> Result<()>,
    ) -> Result<()> {
        let mut runners = self.runners.lock().await;
        let before = self.state.lock().registry.clone();
        let mut edit = Edit::of(before.clone());
        change(&mut edit)?;
        edit.expose_checks(&self.ports)?;
        if edit.services.is_empty() && edit.checks.is_empty() && edit.settled.is_empty() {
            return Ok(());
        }
        edit.record_removals(&before, self.guard.default_policy().is_some());
        let files = disk::changed_files(&before, &edit);
        self.on_disk(move |disk, _| disk.save_definitions(files)).await?;
        self.state.lock().adopt(&edit, Instant::now());
        for id in &edit.checks {
            let [old, new] =
                [&before, &edit.registry].map(|at| at.checks.get(id).map(|check| &check.value));
            // A check that only moved between the config and the API keeps its runner, and so its streak.
            if !old.zip(new).is_some_and(|(old, new)| Arc::ptr_eq(old, new))
                || !runners.contains_key(id)
            {
                runners.remove(id);
                runners.extend(new.map(|check| (id.clone(), run::spawn(self, check))));
            }
        }
        if !edit.services.is_empty() || edit.registry.exposed != before.exposed {
            self.service_changes.send_replace(());
        }
        self.status_changes.send_replace(());
        Ok(())
    }

    pub(crate) async fn save_results(self: &Arc<Self>) -> Result<()> {
        if self.disk.is_none() {
            self.state.lock().unsaved.clear();
        }
        self.on_disk(|disk, this| disk.save_results(&this.state)).await
    }

    async fn on_disk(
        self: &Arc<Self>,
        work: impl FnOnce(&Disk, &Self) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        if self.disk.is_none() {
            return Ok(());
        }
        let this = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            this.disk.as_ref().map_or(Ok(()), |disk| work(disk, &this))
        });
        task.await.map_err(|error| Error::Failed(error.to_string()))?
    }
}
