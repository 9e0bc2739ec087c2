//! Transactions: several operations that all happen, under one index, or none do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::encoding::word_enum;
use crate::{Check, KvEntry, KvOp, Node, Service, Session};

pub const MAX_TXN_OPS: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TxnOp {
    #[serde(rename = "KV")]
    Kv(KvOp),
    Node(NodeOp),
    Service(ServiceOp),
    Check(CheckOp),
    Session(SessionOp),
}

impl TxnOp {
    pub fn is_write(&self) -> bool {
        match self {
            Self::Kv(op) => op.verb.is_write(),
            Self::Node(NodeOp { verb, .. })
            | Self::Service(ServiceOp { verb, .. })
            | Self::Check(CheckOp { verb, .. }) => *verb != CatalogVerb::Get,
            Self::Session(_) => true,
        }
    }
}

word_enum! {
    /// The compare-and-set verbs expect the record's `ModifyIndex`.
    CatalogVerb, "verb" {
        Get = "get",
        Set = "set",
        Cas = "cas",
        Delete = "delete",
        DeleteCas = "delete-cas",
    }
}

word_enum! {
    SessionVerb, "session verb" {
        Delete = "delete",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NodeOp {
    pub verb: CatalogVerb,
    pub node: Box<Node>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ServiceOp {
    pub verb: CatalogVerb,
    pub node: String,
    pub service: Box<Service>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CheckOp {
    pub verb: CatalogVerb,
    pub check: Box<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SessionOp {
    pub verb: SessionVerb,
    pub session: Box<Session>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TxnResult {
    #[serde(rename = "KV")]
    Kv(Arc<KvEntry>),
    Node(Arc<Node>),
    Service(Arc<Service>),
    Check(Arc<Check>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TxnError {
    pub op_index: usize,
    pub what: String,
}

/// What the operations returned, or every one that failed.
pub type TxnOutcome = Result<Vec<TxnResult>, Vec<TxnError>>;
