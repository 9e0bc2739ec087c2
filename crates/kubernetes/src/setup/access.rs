//! Makes the servers know each token that a Secret holds, and how pods log in.

use anyhow::{Context, Result};
use serde_json::json;
use tribune_client::Client;
use tribune_model::{
    AclPolicy, AclRole, AclToken, AuthMethod, BindType, BindingRule, MethodConfig, Secret,
    ServiceIdentity,
};

use super::{Entry, Gateway, Login, Secrets, Token};
use crate::servers::{Servers, is_known};
use crate::{Credential, ServerSettings};

/// By this, consul-k8s and the chart know their own rule from others of the same method.
const RULE: &str = "Kubernetes binding rule";

/// Returns a client with the management token.
pub async fn keep<'a>(
    servers: ServerSettings,
    management: &str,
    tokens: impl Iterator<Item = (&'a Token, &'a String)>,
) -> Result<Client> {
    let anonymous =
        Servers::new(ServerSettings { credential: Credential::None, ..servers }).connect().await?;
    // The chart's own servers have it from their configuration.
    if !is_known(&anonymous, management).await? {
        let bootstrapped = anonymous.acl_bootstrap(Some(&Secret(management.into()))).await;
        bootstrapped.context("the servers do not know the bootstrap token: put a management token of theirs in its Secret")?;
    }
    let client = anonymous.with_token(Some(management.into()));
    for (token, secret) in tokens {
        keep_policy(&client, &token.policy, &token.rules)
            .await
            .with_context(|| format!("cannot write the policy {}", token.policy))?;
        keep_token(&client, token, secret).await?;
    }
    Ok(client)
}

pub async fn keep_login(client: &Client, secrets: &Secrets, login: &Login) -> Result<()> {
    let mut config = MethodConfig::default();
    config.0.insert("Host".into(), login.host.clone().into());
    for (setting, key) in [("CACert", "ca.crt"), ("ServiceAccountJWT", "token")] {
        let value = secrets.require(&Entry { name: login.secret.clone(), key: key.into() }).await?;
        config.0.insert(setting.into(), value.into());
    }
    let name = &login.name;
    let method = AuthMethod {
        name: name.clone(),
        kind: "kubernetes".into(),
        config,
        ..AuthMethod::default()
    };
    if client.acl_list::<AuthMethod>(None).await?.iter().all(|it| it.name != *name) {
        client
            .acl_create(&method)
            .await
            .with_context(|| format!("cannot make the auth method {name}"))?;
    } else if let found = client.acl_read::<AuthMethod>(name).await?
        && found.config != method.config
    {
        client.acl_update(&AuthMethod { config: method.config, ..found }).await?;
    }
    let rule = |description: String, selector: &str, bind_type, bind_name: &str| BindingRule {
        description,
        auth_method: name.clone(),
        selector: selector.into(),
        bind_type: Some(bind_type),
        bind_name: bind_name.into(),
        ..BindingRule::default()
    };
    // These come first, or a gateway could log in as no more than its account.
    for Gateway { name, role, selector } in &login.gateways {
        if client.acl_named::<AclRole>(role).await?.is_none() {
            let service_identities =
                vec![ServiceIdentity { service_name: name.clone(), datacenters: Vec::new() }];
            client
                .acl_create(&AclRole {
                    name: role.clone(),
                    service_identities,
                    ..AclRole::default()
                })
                .await?;
        }
        keep_rule(client, rule(format!("{RULE} for {role}"), selector, BindType::Role, role))
            .await?;
    }
    keep_rule(
        client,
        rule(RULE.into(), &login.selector, BindType::Service, "${serviceaccount.name}"),
    )
    .await
    .context("cannot write the binding rule: check connectInject.aclBindingRuleSelector")
}

async fn keep_rule(client: &Client, rule: BindingRule) -> Result<()> {
    let all = client.acl_list::<BindingRule>(Some(&rule.auth_method)).await?;
    match all.into_iter().find(|it| it.description == rule.description) {
        Some(found) if found.selector == rule.selector => return Ok(()),
        Some(found) => client.acl_update(&BindingRule { id: found.id, ..rule }).await?,
        None => client.acl_create(&rule).await?,
    };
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

pub async fn keep_policy(client: &Client, name: &str, rules: &str) -> Result<()> {
    match client.acl_named::<AclPolicy>(name).await? {
        Some(found) if found.rules == rules => return Ok(()),
        Some(found) => client.acl_update(&AclPolicy { rules: rules.into(), ..found }).await?,
        None => {
            client
                .acl_create(&AclPolicy {
                    name: name.into(),
                    rules: rules.into(),
                    ..AclPolicy::default()
                })
                .await?
        }
    };
    Ok(())
}
