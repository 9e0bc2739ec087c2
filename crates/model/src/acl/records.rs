//! Tokens, policies and roles.

use std::fmt;

pub use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tribune_gostyle::GoDuration;

use crate::encoding::is_default;
use crate::{Blob, DefaultTenant, Index};

/// Text that does not print, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::HIDDEN)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AclToken {
    #[serde(rename = "AccessorID")]
    pub accessor_id: String,
    #[serde(rename = "SecretID")]
    pub secret_id: Secret,
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub policies: Vec<Link>,
    #[serde(skip_serializing_if = "is_default")]
    pub roles: Vec<Link>,
    #[serde(skip_serializing_if = "is_default")]
    pub service_identities: Vec<ServiceIdentity>,
    #[serde(skip_serializing_if = "is_default")]
    pub node_identities: Vec<NodeIdentity>,
    #[serde(skip_serializing_if = "is_default")]
    pub templated_policies: Vec<TemplatedPolicy>,
    /// Whether the token would stay out of other datacenters.
    pub local: bool,
    /// The method whose login made the token, or empty.
    #[serde(skip_serializing_if = "is_default")]
    pub auth_method: String,
    /// Only in a request: the leader turns it into `expiration_time`.
    #[serde(rename = "ExpirationTTL", skip_serializing_if = "is_default")]
    pub expiration_ttl: GoDuration,
    #[serde(skip_serializing_if = "is_default")]
    pub expiration_time: Option<Timestamp>,
    pub create_time: Timestamp,
    pub hash: Blob,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    pub create_index: Index,
    pub modify_index: Index,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AclPolicy {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub description: String,
    pub rules: String,
    /// Where the policy applies; empty for everywhere.
    #[serde(skip_serializing_if = "is_default")]
    pub datacenters: Vec<String>,
    pub hash: Blob,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    pub create_index: Index,
    pub modify_index: Index,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AclRole {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub policies: Vec<Link>,
    #[serde(skip_serializing_if = "is_default")]
    pub service_identities: Vec<ServiceIdentity>,
    #[serde(skip_serializing_if = "is_default")]
    pub node_identities: Vec<NodeIdentity>,
    #[serde(skip_serializing_if = "is_default")]
    pub templated_policies: Vec<TemplatedPolicy>,
    pub hash: Blob,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    pub create_index: Index,
    pub modify_index: Index,
}

/// To a policy or a role. A request may give either field; the ID is what is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Link {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceIdentity {
    pub service_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub datacenters: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct NodeIdentity {
    pub node_name: String,
    pub datacenter: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TemplatedPolicy {
    pub template_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub template_variables: Option<TemplateVariables>,
    #[serde(skip_serializing_if = "is_default")]
    pub datacenters: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TemplateVariables {
    pub name: String,
}
