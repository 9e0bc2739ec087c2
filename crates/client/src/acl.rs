//! `/v1/acl`: tokens, what they link to, and logging in.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tribune_acl::Explanation;
use tribune_model::{
    AclKind, AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Permission, Secret,
    TemplateVariables,
};

use crate::{Client, Error, Request};

/// One of the five kinds of record, which are all managed alike.
pub trait AclResource: Serialize + DeserializeOwned {
    const KIND: AclKind;
    const PATH: &str;
    const LIST_PATH: &str;

    /// A token's is its accessor, and an auth method's is its name.
    fn id(&self) -> &str;
}

macro_rules! resources {
    ($($type:ty => $kind:ident, $id:ident, $one:literal, $many:literal;)+) => {$(
        impl AclResource for $type {
            const KIND: AclKind = AclKind::$kind;
            const PATH: &str = concat!("acl/", $one);
            const LIST_PATH: &str = concat!("acl/", $many);

            fn id(&self) -> &str {
                &self.$id
            }
        }
    )+};
}

resources! {
    AclToken => Token, accessor_id, "token", "tokens";
    AclPolicy => Policy, id, "policy", "policies";
    AclRole => Role, id, "role", "roles";
    AuthMethod => AuthMethod, name, "auth-method", "auth-methods";
    BindingRule => BindingRule, id, "binding-rule", "binding-rules";
}

/// A token, with everything that it links to.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ExpandedToken {
    pub expanded_policies: Option<Vec<AclPolicy>>,
    pub expanded_roles: Option<Vec<AclRole>>,
    #[serde(rename = "AgentACLDefaultPolicy")]
    pub default_policy: String,
    #[serde(rename = "AgentACLDownPolicy")]
    pub down_policy: String,
    pub resolved_by_agent: String,
    #[serde(flatten)]
    pub token: AclToken,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct PolicyTemplate {
    pub template_name: String,
    /// The JSON schema of its variables, or empty if it has none.
    pub schema: String,
    pub template: String,
    pub description: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Explained {
    #[serde(rename = "AccessorID")]
    pub accessor_id: String,
    #[serde(flatten)]
    pub explanation: Explanation,
}

impl Client {
    pub async fn acl_create<R: AclResource>(&self, record: &R) -> Result<R, Error> {
        with_json(self.put(R::PATH), record)?.json().await
    }

    pub async fn acl_update<R: AclResource>(&self, record: &R) -> Result<R, Error> {
        with_json(self.put(format!("{}/{}", R::PATH, record.id())), record)?.json().await
    }

    pub async fn acl_read<R: AclResource>(&self, id: &str) -> Result<R, Error> {
        self.get(format!("{}/{id}", R::PATH)).json().await
    }

    /// Only policies and roles can be read by name.
    pub async fn acl_named<R: AclResource>(&self, name: &str) -> Result<Option<R>, Error> {
        Ok(self.get(format!("{}/name/{name}", R::PATH)).optional().await?.value)
    }

    /// Policies come without their rules, and auth methods without their config. `method` narrows
    /// tokens and binding rules.
    pub async fn acl_list<R: AclResource>(&self, method: Option<&str>) -> Result<Vec<R>, Error> {
        self.get(R::LIST_PATH).params("authmethod", method).json().await
    }

    pub async fn acl_delete<R: AclResource>(&self, id: &str) -> Result<(), Error> {
        self.delete(format!("{}/{id}", R::PATH)).send().await
    }

    /// Makes the first management token, with this secret or a random one.
    pub async fn acl_bootstrap(&self, secret: Option<&Secret>) -> Result<AclToken, Error> {
        let body = secret.map(|secret| json!({"BootstrapSecret": secret}).to_string());
        self.put("acl/bootstrap").body(body.unwrap_or_default()).json().await
    }

    /// An empty description keeps the original's.
    pub async fn clone_token(&self, accessor: &str, description: &str) -> Result<AclToken, Error> {
        let body = json!({"Description": description}).to_string();
        self.put(format!("acl/token/{accessor}/clone")).body(body).json().await
    }

    /// The accessor `self` is the client's own token, here and in [`Self::acl_read`].
    pub async fn expanded_token(&self, accessor: &str) -> Result<ExpandedToken, Error> {
        self.get(format!("acl/token/{accessor}")).param("expanded", true).json().await
    }

    pub async fn policy_templates(&self) -> Result<BTreeMap<String, PolicyTemplate>, Error> {
        self.get("acl/templated-policies").json().await
    }

    pub async fn policy_template(&self, name: &str) -> Result<PolicyTemplate, Error> {
        self.get(format!("acl/templated-policy/name/{name}")).json().await
    }

    pub async fn preview_template(
        &self,
        name: &str,
        variables: &TemplateVariables,
    ) -> Result<AclPolicy, Error> {
        let request = self.post(format!("acl/templated-policy/preview/{name}"));
        with_json(request, variables)?.json().await
    }

    /// For the token with this accessor, or else the client's own. Consul has no such endpoint.
    pub async fn explain(
        &self,
        permission: &Permission,
        accessor: Option<&str>,
    ) -> Result<Explained, Error> {
        let Permission { resource, access, name } = permission;
        let request = self.get("acl/explain").param("permission", format!("{resource}:{access}"));
        request.param("name", name).params("accessor", accessor).json().await
    }

    pub async fn login(
        &self,
        method: &str,
        bearer: &Secret,
        meta: &BTreeMap<String, String>,
    ) -> Result<AclToken, Error> {
        let body = json!({"AuthMethod": method, "BearerToken": bearer, "Meta": meta});
        self.post("acl/login").body(body.to_string()).json().await
    }

    pub async fn logout(&self) -> Result<(), Error> {
        self.post("acl/logout").send().await
    }

    /// `purpose` is a key of the config's `acl.tokens`, such as `agent`.
    pub async fn set_agent_token(&self, purpose: &str, secret: &Secret) -> Result<(), Error> {
        let body = json!({"Token": secret}).to_string();
        self.put(format!("agent/token/{purpose}")).body(body).send().await
    }
}

fn with_json<'a>(request: Request<'a>, body: &impl Serialize) -> Result<Request<'a>, Error> {
    let body = serde_json::to_vec(body).map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(request.body(body))
}
