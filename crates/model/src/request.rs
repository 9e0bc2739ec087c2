//! What can be asked of the servers besides reading: writes, and calls that bypass the log.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AclRecord, AclRequest, AutopilotConfig, Check, ClusterHealth, Index, Issued, KvOp, MeshRequest,
    Node, NodeCoordinate, NodeName, PreparedQuery, RaftConfiguration, ServerRef, Service,
    ServiceName, Session, Standing, Subject, TxnOp, TxnOutcome, Usage,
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
    /// With `expected`, only if that is still its `ModifyIndex`.
    SetAutopilot {
        config: Box<AutopilotConfig>,
        expected: Option<Index>,
    },
    Acl(AclRequest),
    Mesh(Box<MeshRequest>),
}

/// Names one write however often it is sent, so that it is applied once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteId {
    /// Drawn at random by each run of an agent.
    pub origin: u64,
    pub sequence: u64,
    /// The origin has finished with every write before this one, and will not send it again.
    pub oldest_open: u64,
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
    Acl(AclRecord),
    /// The services that had some of the addresses which another has been assigned.
    TakenFrom(BTreeSet<ServiceName>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call {
    /// Restarts a session's TTL: [`Response::Session`].
    RenewSession(String),
    /// A transaction with no writes: [`Response::Txn`].
    ReadTxn(Vec<TxnOp>),
    /// What anyone may know of Raft, whether or not there is a leader: [`Response::Status`].
    Status,
    /// [`Response::Raft`].
    RaftConfiguration,
    /// Takes a server out of Raft: [`Response::Done`].
    RemoveServer(ServerRef),
    /// To the server with this node ID, or to the best placed: [`Response::Done`].
    TransferLeadership(Option<String>),
    /// [`Response::AutopilotConfig`].
    AutopilotConfig,
    /// [`Response::ClusterHealth`].
    ClusterHealth,
    /// [`Response::Usage`].
    Usage,
    /// Asked of one server by another, before they found a cluster: [`Response::Standing`].
    Standing,
    /// Certifies the key of a signing request, in PEM: [`Response::Issued`].
    Sign { subject: Subject, request: String },
}

/// The result of a [`Call`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Response {
    Done,
    Session(Option<Arc<Session>>),
    Txn {
        outcome: TxnOutcome,
        /// Whether keys were left out for lack of permission.
        filtered: bool,
    },
    /// The addresses of the leader, if there is one, and of all the voters.
    Status {
        leader: Option<String>,
        voters: Vec<String>,
    },
    Raft(RaftConfiguration),
    AutopilotConfig(AutopilotConfig),
    ClusterHealth(ClusterHealth),
    Usage(Usage),
    Standing(Standing),
    Issued(Box<Issued>),
}
