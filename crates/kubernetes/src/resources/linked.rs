//! Lets each of the chart's terminating gateways act as the services that its resource links.

use anyhow::{Context, Result};
use serde_json::json;
use tribune_client::{Client, Since};
use tribune_model::{AclRole, ConfigEntry, EntryKind, Link, ServiceName, WILDCARD};

use super::KINDS;
use crate::inject::Settings;
use crate::mirror::Key;
use crate::setup::keep_policy;

pub async fn grant(client: &Client, kubernetes: &kube::Client, settings: &Settings) -> Result<()> {
    let kind = KINDS
        .iter()
        .find(|it| it.entry == EntryKind::TerminatingGateway)
        .context("no such kind")?;
    let mut since = Since::default();
    loop {
        let entries = client.follow_entries(kind.entry, &since).await?;
        since = entries.since();
        // Whoever may write config entries must not be able to take any identity that way.
        let resources = kind.api(kubernetes, None).list(&Default::default()).await?;
        let welcome = resources
            .iter()
            .filter(|it| settings.objection_to_gateways(&Key::of(*it).namespace).is_none());
        let wanted = Vec::from_iter(welcome.filter_map(|it| kind.entry_of(it).ok()));
        for (gateway, role) in &settings.terminating_roles {
            let is_own = |entry: &&ConfigEntry| {
                entry.key().1 == ServiceName::new(gateway)
                    && wanted.iter().any(|it| it.key() == entry.key() && it.body == entry.body)
            };
            let rules: String = entries
                .value
                .iter()
                .filter(is_own)
                .flat_map(|entry| entry.services())
                .map(rule)
                .collect();
            let policy = format!("{role}-linked");
            keep_policy(client, &policy, &rules).await?;
            let mut role = client
                .acl_named::<AclRole>(role)
                .await?
                .with_context(|| format!("the role {role} is yet to be made"))?;
            if role.policies.iter().all(|link| link.name != policy) {
                role.policies.push(Link { id: String::new(), name: policy });
                client.acl_update(&role).await?;
            }
        }
    }
}

fn rule(service: ServiceName) -> String {
    match service.as_str() {
        WILDCARD => "service_prefix \"\" { policy = \"write\" }\n".into(),
        name => format!("service {} {{ policy = \"write\" }}\n", json!(name)),
    }
}
