//! What only tokens have: ways to come by one, to look into one, and to give one to the agent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tribune_model::{
    AclKind, AclPolicy, AclQuery, AclRequest, AclRole, AclToken, Answer, DefaultPolicy,
    DefaultTenant, Error, Grants, HIDDEN, Meta, Query, Secret,
};
use tribune_seam::{AgentToken, Token};

use super::{change, records};
use crate::exchange::Exchange;
use crate::response::{self, Handled};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct BootstrapBody {
    bootstrap_secret: Secret,
}

pub async fn bootstrap(mut x: Exchange) -> Handled {
    x.require_acls()?;
    let body: BootstrapBody = x.optional_json().await?;
    // The agent is often given its default token before that can exist.
    x.caller.token = Token(None);
    change(&x, AclRequest::Bootstrap(Some(body.bootstrap_secret).filter(|it| !it.0.is_empty())))
        .await
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct LoginBody {
    auth_method: String,
    bearer_token: Secret,
    meta: Meta,
    namespace: DefaultTenant,
    partition: DefaultTenant,
}

pub async fn login(mut x: Exchange) -> Handled {
    x.require_acls()?;
    let LoginBody { auth_method: method, bearer_token: bearer, meta, .. } = x.strict_json().await?;
    if method.is_empty() || bearer.0.is_empty() {
        return Err(Error::Invalid(
            "Invalid Login request: give an AuthMethod and a BearerToken".into(),
        ));
    }
    // Whoever logs in again may still be sending the token that has expired.
    x.caller.token = Token(None);
    x.audit_subject(AclKind::AuthMethod, &method);
    change(&x, AclRequest::Login { method, bearer, meta }).await
}

pub async fn logout(x: Exchange) -> Handled {
    x.require_acls()?;
    // The agent's default token is lent to every caller, and is not theirs to end.
    if !x.has_own_token {
        return Err(no_token());
    }
    change(&x, AclRequest::Logout).await
}

fn no_token() -> Error {
    Error::Forbidden("ACL not found: the request has no token; send one in X-Consul-Token".into())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct CloneBody {
    description: String,
}

pub async fn clone(mut x: Exchange) -> Handled {
    x.require_acls()?;
    let CloneBody { description } = x.optional_json().await?;
    let accessor_id = x.name("AccessorID")?.into();
    change(&x, AclRequest::CloneToken { accessor_id, description }).await
}

pub async fn read(mut x: Exchange) -> Handled {
    if !x.params.switch("expanded")? {
        return records::read::<AclToken>(x).await;
    }
    x.require_acls()?;
    let query = Query::Acl(AclQuery::GrantsOfAccessor(x.name("AccessorID")?.into()));
    let reply = x.read(&query).await?;
    let Answer::Grants(Some(grants)) = reply.answer() else {
        return Ok(x.absent(&reply, &AclKind::Token.not_found().to_string()));
    };
    Ok(x.with_origin(expanded(&x, &grants.token, grants)?, &reply))
}

pub async fn read_own(mut x: Exchange) -> Handled {
    x.require_acls()?;
    let secret = Secret(x.caller.token.0.clone().ok_or_else(no_token)?);
    let reply = x.read(&Query::Acl(AclQuery::GrantsOfSecret(secret))).await?;
    let Answer::Grants(Some(grants)) = reply.answer() else { return Err(Error::unknown_token()) };
    let mut token = AclToken::clone(&grants.token);
    // With the default token's secret, a caller could use it on other agents too.
    if !x.has_own_token {
        token.secret_id = Secret(HIDDEN.into());
    }
    let response = match x.params.switch("expanded")? {
        true => expanded(&x, &token, grants),
        false => x.json(&token),
    };
    Ok(x.with_origin(response?, &reply))
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Expanded<'a> {
    expanded_policies: &'a [Arc<AclPolicy>],
    expanded_roles: &'a [Arc<AclRole>],
    #[serde(rename = "AgentACLDefaultPolicy")]
    default_policy: DefaultPolicy,
    #[serde(rename = "AgentACLDownPolicy")]
    down_policy: &'a str,
    resolved_by_agent: &'a str,
    #[serde(flatten)]
    token: &'a AclToken,
}

fn expanded(x: &Exchange, token: &AclToken, grants: &Grants) -> Handled {
    x.json(&Expanded {
        expanded_policies: &grants.policies,
        expanded_roles: &grants.roles,
        default_policy: grants.default_policy,
        down_policy: x.settings.acl_down_policy,
        resolved_by_agent: &x.backend().node_name,
        token,
    })
}

/// Without a default, so that a misspelt field cannot unset the token.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AgentTokenBody {
    token: Secret,
}

pub async fn give_to_agent(mut x: Exchange) -> Handled {
    x.require_acls()?;
    let purpose = match x.operand.as_str() {
        "default" | "acl_token" => Some(AgentToken::Default),
        "agent" | "acl_agent_token" => Some(AgentToken::Agent),
        "agent_recovery" | "agent_master" | "acl_agent_master_token" => Some(AgentToken::Recovery),
        "dns" => Some(AgentToken::Dns),
        "config_file_service_registration" => Some(AgentToken::ConfigFileRegistration),
        "replication" | "acl_replication_token" => None,
        _ => {
            let reason = "Token name is unknown: end the path with default, agent, agent_recovery, \
                          dns or config_file_service_registration, and put the Token in the body";
            return Err(Error::NotFound(reason.into()));
        }
    };
    let AgentTokenBody { token } = x.lenient_json().await?;
    match purpose {
        Some(purpose) => x.backend().guard.set_token(purpose, token).await?,
        None => x
            .api
            .warnings
            .once("the replication token has no effect: tribune does not federate".into()),
    }
    Ok(response::done())
}
