//! What can be asked of the servers besides reading: writes, and calls that bypass the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Check, Index, KvOp, Node, NodeCoordinate, NodeName, PreparedQuery, Service, Session, TxnOp,
    TxnOutcome,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    Register(Box<Registration>),
    DeregisterNode(NodeName),
    DeregisterService {
        node: NodeName,
        id: String,
    },
    DeregisterCheck {
        node: NodeName,
        id: String,
    },
    Kv(KvOp),
    Txn(Vec<TxnOp>),
    /// The leader chooses the ID.
    CreateSession(Box<Session>),
    DestroySession(String),
    /// The leader chooses the ID.
    CreateQuery(Box<PreparedQuery>),
    UpdateQuery(Box<PreparedQuery>),
    DeleteQuery(String),
    UpdateCoordinate(Box<NodeCoordinate>),
}

/// Creates or updates a node, and with it a service and checks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Registration {
    pub node: Node,
    /// Leave a node that already exists as it is.
    pub skip_node_update: bool,
    pub service: Option<Service>,
    pub checks: Vec<Check>,
}

/// The result of a [`Request`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    /// A compare-and-set or a lock did not get its way. Nothing changed.
    Declined,
    Created(String),
    Txn(TxnOutcome),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call {
    /// Restarts a session's TTL: [`Response::Session`].
    RenewSession(String),
    /// A transaction with no writes: [`Response::Txn`].
    ReadTxn(Vec<TxnOp>),
    /// [`Response::Raft`].
    RaftConfiguration,
}

/// The result of a [`Call`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Response {
    Session(Option<Arc<Session>>),
    Txn(TxnOutcome),
    Raft(RaftConfiguration),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RaftConfiguration {
    pub servers: Vec<RaftServer>,
    pub index: Index,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RaftServer {
    #[serde(rename = "ID")]
    pub id: String,
    pub node: String,
    pub address: String,
    pub leader: bool,
    pub protocol_version: String,
    pub voter: bool,
    pub last_index: u64,
}

/// Figures for `info`, by subsystem.
pub type Stats = BTreeMap<String, BTreeMap<String, String>>;
