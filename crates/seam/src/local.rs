//! What belongs to one agent: its own services and checks, and the events it has seen.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;
use tribune_model::{
    Check, CheckSpec, ExposedPath, Result, Service, ServiceSpec, Status, UserEvent,
};

use crate::Token;

/// Writes return once they are on disk and, if a server answers within a second, in the catalog.
///
/// Nothing here checks a token. It is the caller's, with which the change goes to the catalog.
#[async_trait]
pub trait Local: Send + Sync {
    /// In order of ID, as are `checks`.
    fn services(&self) -> Vec<Arc<Service>>;
    fn service(&self, id: &str) -> Option<Arc<Service>>;
    fn checks(&self) -> Vec<Check>;
    fn check(&self, id: &str) -> Option<Check>;
    /// The checks that decide a service's health: its own, and the node's.
    fn checks_of(&self, service_id: &str) -> Vec<Check>;
    /// The paths by which this agent probes a service through the proxy with this ID, under
    /// `expose.checks`.
    fn exposed_checks(&self, proxy_id: &str) -> Vec<ExposedPath>;
    /// Ticks whenever a service is added, changed or removed, or its exposed checks are.
    fn service_changes(&self) -> watch::Receiver<()>;

    async fn register_service(&self, spec: ServiceSpec, existing: ExistingChecks) -> Result<()>;
    async fn deregister_service(&self, id: &str, token: &Token) -> Result<()>;
    async fn register_check(&self, spec: CheckSpec) -> Result<()>;
    async fn deregister_check(&self, id: &str, token: &Token) -> Result<()>;
    /// Reports in for a TTL check.
    async fn update_check(&self, id: &str, status: Status, output: String) -> Result<()>;
    /// Of a service, or of the node. `reason` is `None` to end it, and may be empty.
    async fn set_maintenance(
        &self,
        service_id: Option<&str>,
        reason: Option<String>,
        token: &Token,
    ) -> Result<()>;

    /// The most recent events that applied to this agent, oldest first.
    fn events(&self) -> watch::Receiver<Vec<Arc<UserEvent>>>;
}

/// What becomes of a service's checks that a new registration does not mention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExistingChecks {
    Keep,
    Replace,
}
