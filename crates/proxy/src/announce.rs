//! `-register`: a sidecar that was described by flags lists itself, for as long as it runs.

use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;
use tribune_client::{Client, Error};
use tribune_gostyle::GoDuration;
use tribune_model::{CheckDefinition, Service, ServiceDefinition};

const TTL: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// An agent that hangs must not hold up a drain.
const WITHDRAWAL_PATIENCE: Duration = Duration::from_secs(2);

pub struct Announcement {
    client: Client,
    id: String,
    heartbeat: AbortOnDropHandle<()>,
}

impl Announcement {
    pub async fn make(client: Client, service: &Service) -> Result<Self, Error> {
        let definition = definition(service);
        register(&client, &definition).await?;
        tracing::info!(id = service.id, "Registered");
        let heartbeat = tokio::spawn(keep_registered(client.clone(), definition));
        Ok(Self { client, id: service.id.clone(), heartbeat: AbortOnDropHandle::new(heartbeat) })
    }

    pub async fn withdraw(self) {
        drop(self.heartbeat);
        let request = self.client.deregister_service(&self.id);
        let error = match tokio::time::timeout(WITHDRAWAL_PATIENCE, request).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(late) => late.to_string(),
        };
        tracing::warn!(id = self.id, error, "Cannot deregister; its check will turn critical");
    }
}

fn check_id(service_id: &str) -> String {
    format!("{service_id}-ttl")
}

fn definition(service: &Service) -> ServiceDefinition {
    let check = CheckDefinition {
        check_id: check_id(&service.id),
        name: "proxy heartbeat".into(),
        ttl: GoDuration(TTL),
        ..CheckDefinition::default()
    };
    ServiceDefinition {
        kind: service.kind,
        id: service.id.clone(),
        name: service.name.clone(),
        address: service.address.clone(),
        port: service.port,
        proxy: service.proxy.as_deref().cloned().unwrap_or_default(),
        check: Some(check),
        ..ServiceDefinition::default()
    }
}

async fn register(client: &Client, definition: &ServiceDefinition) -> Result<(), Error> {
    client.register_service(definition).await?;
    client.pass_check(&check_id(&definition.id)).await
}

async fn keep_registered(client: Client, definition: ServiceDefinition) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        // An agent that restarted may have forgotten it.
        if client.pass_check(&check_id(&definition.id)).await.is_err()
            && let Err(error) = register(&client, &definition).await
        {
            tracing::warn!(id = definition.id, %error, "Cannot keep the registration alive");
        }
    }
}
