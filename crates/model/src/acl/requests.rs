//! What can be asked and changed of access control.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Error, Meta, Secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AclKind {
    Token,
    Policy,
    Role,
    AuthMethod,
    BindingRule,
}

impl AclKind {
    /// Clients match the last three words.
    pub fn not_found(self) -> Error {
        Error::NotFound(format!("Requested {self} does not exist: ACL not found"))
    }
}

impl fmt::Display for AclKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Token => "token",
            Self::Policy => "policy",
            Self::Role => "role",
            Self::AuthMethod => "auth method",
            Self::BindingRule => "binding rule",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AclRecord {
    Token(Arc<AclToken>),
    Policy(Arc<AclPolicy>),
    Role(Arc<AclRole>),
    AuthMethod(Arc<AuthMethod>),
    BindingRule(Arc<BindingRule>),
}

impl AclRecord {
    /// Its kind and its ID, which is a token's accessor and an auth method's name.
    pub fn key(&self) -> (AclKind, &str) {
        match self {
            Self::Token(token) => (AclKind::Token, &token.accessor_id),
            Self::Policy(policy) => (AclKind::Policy, &policy.id),
            Self::Role(role) => (AclKind::Role, &role.id),
            Self::AuthMethod(method) => (AclKind::AuthMethod, &method.name),
            Self::BindingRule(rule) => (AclKind::BindingRule, &rule.id),
        }
    }
}

/// All but `Delete` and `Logout` give [`crate::Outcome::Acl`], with the record as stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AclRequest {
    /// Makes the first management token, with this secret or a random one.
    Bootstrap(Option<Secret>),
    /// The leader chooses whatever ID is left empty. An auth method of that name is replaced.
    Create(AclRecord),
    Update(AclRecord),
    Delete(AclKind, String),
    /// An empty description keeps the original's.
    CloneToken {
        accessor_id: String,
        description: String,
    },
    Login {
        method: String,
        bearer: Secret,
        meta: Meta,
    },
    /// Deletes the caller's own token, which a login must have made.
    Logout,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AclQuery {
    /// Of the token with this secret, which is all the permission that it takes:
    /// [`crate::Answer::Grants`].
    GrantsOfSecret(Secret),
    /// Of the token with this accessor: [`crate::Answer::Grants`].
    GrantsOfAccessor(String),
    /// By [`AclRecord::key`]: [`crate::Answer::Acl`], with one record or none.
    Record(AclKind, String),
    /// A policy or role by name: likewise.
    Named(AclKind, String),
    /// [`crate::Answer::Acl`].
    List(AclKind, AclFilter),
}

/// Each field that is not empty must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct AclFilter {
    /// The ID of a policy that a token or role links to.
    pub policy: String,
    /// The ID of a role that a token links to.
    pub role: String,
    /// Of a token or a binding rule.
    pub auth_method: String,
    /// One of a token's service identities.
    pub service_name: String,
}
