//! The agent as the HTTP API sees it.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;
use tribune_model::{
    Check, CheckSpec, Error, ExposedPath, Result, Secret, Service, ServiceSpec, Status, UserEvent,
    is_dns_label,
};
use tribune_seam::{ExistingChecks, Local, Token};

use crate::Agent;
use crate::registry::{Edit, Source};

#[async_trait]
impl Local for Agent {
    fn services(&self) -> Vec<Arc<Service>> {
        let state = self.0.state.lock();
        state.registry.services.keys().filter_map(|id| state.service(id)).cloned().collect()
    }

    fn service(&self, id: &str) -> Option<Arc<Service>> {
        self.0.state.lock().service(id).cloned()
    }

    fn checks(&self) -> Vec<Check> {
        let state = self.0.state.lock();
        state.registry.checks.values().map(|entry| state.latest(&entry.value)).collect()
    }

    fn check(&self, id: &str) -> Option<Check> {
        let state = self.0.state.lock();
        state.registry.checks.get(id).map(|entry| state.latest(&entry.value))
    }

    fn checks_of(&self, service_id: &str) -> Vec<Check> {
        self.0.state.lock().checks_affecting(service_id)
    }

    fn exposed_checks(&self, proxy_id: &str) -> Vec<ExposedPath> {
        let state = self.0.state.lock();
        let exposed = state.registry.exposed.values().filter(|it| it.proxy_id == proxy_id);
        exposed.map(|exposure| exposure.path.clone()).collect()
    }

    fn service_changes(&self) -> watch::Receiver<()> {
        self.0.service_changes.subscribe()
    }

    async fn register_service(&self, spec: ServiceSpec, existing: ExistingChecks) -> Result<()> {
        spec.with_sidecar().flat_map(|it| &it.checks).try_for_each(|check| self.permit(check))?;
        let ports = self.0.ports.clone();
        let service = &spec.service.name;
        if !is_dns_label(service) && self.service(&spec.service.id).is_none() {
            tracing::warn!(
                service,
                "the name may not be found over DNS: use at most 63 letters, digits and dashes"
            );
        }
        let overridden = self.0.state.lock().overridden.contains_key(&spec.service.id);
        self.0
            .edit(move |edit| {
                // Even an identical registration takes its tags back.
                edit.services.extend(overridden.then(|| spec.service.id.clone()));
                for spec in edit.with_sidecars(vec![spec], &ports)? {
                    edit.register_service(spec, Source::Api, existing);
                }
                Ok(())
            })
            .await
    }

    async fn deregister_service(&self, id: &str, token: &Token) -> Result<()> {
        let id = id.to_owned();
        self.edit_as(token, move |edit| edit.deregister_service(&id)).await
    }

    async fn register_check(&self, spec: CheckSpec) -> Result<()> {
        self.permit(&spec)?;
        self.0.edit(move |edit| edit.register_check(spec, Source::Api)).await
    }

    async fn deregister_check(&self, id: &str, token: &Token) -> Result<()> {
        let id = id.to_owned();
        self.edit_as(token, move |edit| edit.deregister_check(&id)).await
    }

    async fn update_check(&self, id: &str, status: Status, output: String) -> Result<()> {
        let news = self.0.state.lock().heartbeat(id, status, output, Instant::now())?;
        let ticket = news.then(|| self.0.announce_result());
        self.0.save_results().await?;
        if let Some(ticket) = ticket {
            self.0.await_push(ticket).await;
        }
        Ok(())
    }

    async fn set_maintenance(
        &self,
        service_id: Option<&str>,
        reason: Option<String>,
        token: &Token,
    ) -> Result<()> {
        let service_id = service_id.map(String::from);
        self.edit_as(token, move |edit| edit.set_maintenance(service_id.as_deref(), reason)).await
    }

    fn events(&self) -> watch::Receiver<Vec<Arc<UserEvent>>> {
        self.0.events.subscribe()
    }
}

impl Agent {
    async fn edit_as(
        &self,
        token: &Token,
        change: impl FnOnce(&mut Edit) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let caller = token.0.clone().map(Secret).and_then(Secret::non_empty);
        let edited = self.0.edit(move |edit| {
            edit.caller = caller;
            change(edit)
        });
        edited.await
    }

    fn permit(&self, check: &CheckSpec) -> Result<()> {
        match self.0.state.lock().policy.scripts.refusal(Source::Api) {
            Some(refusal) if check.is_script() => Err(Error::Rejected(refusal.into())),
            _ => Ok(()),
        }
    }
}
