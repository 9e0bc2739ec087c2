//! Makes the servers know each token that a Secret holds.

use anyhow::{Context, Result};
use serde_json::json;
use tribune_client::Client;
use tribune_model::{AclPolicy, AclToken, Secret};

use super::Token;
use crate::servers::{Servers, is_known};
use crate::{Credential, ServerSettings};

pub async fn keep<'a>(
    servers: ServerSettings,
    management: &str,
    tokens: impl Iterator<Item = (&'a Token, &'a String)>,
) -> Result<()> {
    let anonymous =
        Servers::new(ServerSettings { credential: Credential::None, ..servers }).connect().await?;
    // The chart's own servers have it from their configuration.
    if !is_known(&anonymous, management).await? {
        let bootstrapped = anonymous.acl_bootstrap(Some(&Secret(management.into()))).await;
        bootstrapped.context("the servers do not know the bootstrap token: put a management token of theirs in its Secret")?;
    }
    let client = anonymous.with_token(Some(management.into()));
    for (token, secret) in tokens {
        keep_policy(&client, token)
            .await
            .with_context(|| format!("cannot write the policy {}", token.policy))?;
        keep_token(&client, token, secret).await?;
    }
    Ok(())
}

async fn keep_token(client: &Client, token: &Token, secret: &str) -> Result<()> {
    let mut path = "acl/token".to_owned();
    if is_known(client, secret).await? {
        let holder = client.clone().with_token(Some(secret.into()));
        let found: AclToken = holder.get("acl/token/self").json().await?;
        if found.policies.iter().any(|link| link.name == token.policy) {
            return Ok(());
        }
        path = format!("{path}/{}", found.accessor_id);
    }
    let description = format!("Held by the Secret {}", token.secret.name);
    let policies = json!([{"Name": token.policy}]);
    let body = json!({"SecretID": secret, "Description": description, "Policies": policies});
    client.put(path).body(body.to_string()).send().await?;
    tracing::info!(policy = token.policy, "wrote a token");
    Ok(())
}

async fn keep_policy(client: &Client, Token { policy, rules, .. }: &Token) -> Result<()> {
    match client.acl_named::<AclPolicy>(policy).await? {
        Some(found) if found.rules == *rules => return Ok(()),
        Some(found) => client.acl_update(&AclPolicy { rules: rules.clone(), ..found }).await?,
        None => {
            client
                .acl_create(&AclPolicy {
                    name: policy.clone(),
                    rules: rules.clone(),
                    ..AclPolicy::default()
                })
                .await?
        }
    };
    Ok(())
}
