//! Auth methods, and the rules that decide what a login gets.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tribune_gostyle::GoDuration;

use crate::encoding::{is_default, word_enum};
use crate::{DefaultTenant, HIDDEN, Index, TemplateVariables};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AuthMethod {
    pub name: String,
    #[serde(rename = "Type")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub display_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// How long its tokens last; zero for ever.
    #[serde(rename = "MaxTokenTTL", skip_serializing_if = "is_default")]
    pub max_token_ttl: GoDuration,
    /// `local`, which empty means too, or `global`.
    #[serde(skip_serializing_if = "is_default")]
    pub token_locality: String,
    pub config: MethodConfig,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub namespace_rules: DefaultTenant,
    pub create_index: Index,
    pub modify_index: Index,
}

/// As the operator wrote it. It does not print, since it may hold a credential.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MethodConfig(pub Map<String, Value>);

impl fmt::Debug for MethodConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct BindingRule {
    #[serde(rename = "ID")]
    pub id: String,
    pub description: String,
    pub auth_method: String,
    /// A filter expression over the login's identity; blank matches all.
    pub selector: String,
    /// Never `None` once stored.
    pub bind_type: Option<BindType>,
    pub bind_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub bind_vars: Option<TemplateVariables>,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    pub create_index: Index,
    pub modify_index: Index,
}

word_enum! {
    BindType, "BindType" {
        Service = "service",
        Node = "node",
        Role = "role",
        Policy = "policy",
        TemplatedPolicy = "templated-policy",
    }
}
