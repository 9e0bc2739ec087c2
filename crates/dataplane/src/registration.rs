//! The pod's proxy in the catalog, where the endpoints controller puts it.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::{interval, sleep};
use tribune_client::{Client, Error, Indexed, Since};
use tribune_kubernetes::{Servers, persist};
use tribune_model::{AclToken, Check, Service, Status};
use tribune_proxy::Uplink;

use crate::Pod;

const REMINDER_INTERVAL: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const UNBOUND: &str = "the pod's ServiceAccount may not log in: set serviceAccountName to an account \
                       named as its service, and one that connectInject.aclBindingRuleSelector admits";

impl Pod {
    /// Waits for as long as it takes, so that the pod starts by itself once it can.
    pub(crate) async fn registered(&self, servers: &Servers) -> Result<Service> {
        let found = persist("read this pod's registration", async || {
            let client = match servers.connect().await {
                Err(error) if is_unbound(&error) => return Ok(Err(error.context(UNBOUND))),
                other => other?,
            };
            let mut since = Since::default();
            loop {
                let found = self.follow(&client, &since).await?;
                since = found.since();
                if let Some(service) = found.value {
                    return Ok(Ok((token_of(&client).await?, service)));
                }
            }
        });
        let (token, service) = tokio::select! {
            found = found => found?,
            never = self.remind() => never,
        };
        token.map_or(Ok(()), |token| require_identity(&token, &service)).map(|()| service)
    }

    async fn remind<T>(&self) -> T {
        let (Self { namespace, name, .. }, mut reminders) = (self, interval(REMINDER_INTERVAL));
        loop {
            reminders.tick().await;
            tracing::info!(
                "Waiting to be registered. If that lasts, `kubectl -n {namespace} describe pod {name}` says why"
            );
        }
    }

    /// Resolves once the pod is registered as another service, as when a Service comes to select it.
    pub(crate) async fn renamed(&self, uplink: &Uplink, id: &str) -> String {
        let mut since = Since::default();
        loop {
            match self.follow(&uplink.client(), &since).await {
                Ok(Indexed { value: Some(other), .. }) if other.id != id => return other.id,
                Ok(found) => since = found.since(),
                Err(_) => {
                    since = Since::default();
                    uplink.report_trouble();
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    /// Resolves once the catalog no longer offers the proxy to others.
    pub(crate) async fn withdrawn(&self, client: &Client, id: &str) -> Result<()> {
        let mut since = Since::default();
        loop {
            let request = client.after(format!("health/node/{}", self.node), &since);
            let checks: Indexed<Vec<Check>> =
                request.param("filter", format!("ServiceID == {}", json!(id))).indexed().await?;
            if checks.value.iter().all(|check| check.status == Status::Critical) {
                return Ok(());
            }
            since = checks.since();
        }
    }

    async fn follow(&self, client: &Client, since: &Since) -> Result<Indexed<Option<Service>>> {
        let filter = format!(r#"Meta["pod-uid"] == {} and Kind != """#, json!(self.uid));
        let is_own = |it: &Service| {
            self.brief.service.is_none() || it.mesh_name() == self.brief.service.as_deref()
        };
        Ok(client
            .follow_node_services(&self.node, &filter, since)
            .await?
            .map(|all| all.into_iter().find(is_own)))
    }
}

fn is_unbound(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(it @ Error::Status { .. }) if it.to_string().contains("no binding rule"))
}

async fn token_of(client: &Client) -> Result<Option<AclToken>> {
    match client.token() {
        Some(_) => Ok(Some(client.acl_read("self").await?)),
        None => Ok(None),
    }
}

/// A token with policies or roles may be good for any name, which the servers will tell.
fn require_identity(token: &AclToken, service: &Service) -> Result<()> {
    let name = service.identity();
    let identities =
        Vec::from_iter(token.service_identities.iter().map(|it| it.service_name.as_str()));
    let has_more = !(token.policies.is_empty()
        && token.roles.is_empty()
        && token.templated_policies.is_empty());
    ensure!(
        has_more || identities.iter().any(|it| it.eq_ignore_ascii_case(name)),
        "the pod is registered as {name:?}, but its ServiceAccount gives it the identity {:?}: set serviceAccountName to \
         an account named {name:?}, or consul.hashicorp.com/connect-service to the account's name",
        identities.join(", "),
    );
    Ok(())
}
