//! The key/value store.

use serde::{Deserialize, Serialize};

use crate::encoding::{is_default, word_enum};
use crate::{Blob, DefaultTenant, Index};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct KvEntry {
    /// How many times the key has been acquired.
    pub lock_index: u64,
    pub key: String,
    pub flags: u64,
    pub value: Blob,
    /// The session that holds the key, or empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub session: String,
    pub create_index: Index,
    pub modify_index: Index,
}

word_enum! {
    KvVerb, "KV verb" {
        Set = "set",
        Cas = "cas",
        Lock = "lock",
        Unlock = "unlock",
        Delete = "delete",
        DeleteCas = "delete-cas",
        DeleteTree = "delete-tree",
        Get = "get",
        GetOrEmpty = "get-or-empty",
        GetTree = "get-tree",
        CheckIndex = "check-index",
        CheckSession = "check-session",
        CheckNotExists = "check-not-exists",
    }
}

impl KvVerb {
    pub fn stores_value(self) -> bool {
        matches!(self, Self::Set | Self::Cas | Self::Lock | Self::Unlock)
    }

    pub fn is_write(self) -> bool {
        self.stores_value() || matches!(self, Self::Delete | Self::DeleteCas | Self::DeleteTree)
    }
}

/// One operation on a key, alone or in a transaction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct KvOp {
    pub verb: KvVerb,
    #[serde(default)]
    pub key: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Blob,
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: u64,
    /// The `ModifyIndex` that a compare-and-set expects; 0 for a key that must not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub index: Index,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: String,
    #[serde(default, skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(default, skip_serializing)]
    pub partition: DefaultTenant,
}

impl KvOp {
    pub fn new(verb: KvVerb, key: impl Into<String>) -> Self {
        Self {
            verb,
            key: key.into(),
            value: Blob::default(),
            flags: 0,
            index: 0,
            session: String::new(),
            namespace: DefaultTenant,
            partition: DefaultTenant,
        }
    }
}
