//! What can be read and watched, and what comes back.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::encoding::is_default;
use crate::{
    AclQuery, AclRecord, CaConfig, CaRoots, Check, ConfigEntry, Destination, GatewayService,
    Grants, Instance, Intentions, KvEntry, MeshQuery, Meta, Node, NodeCoordinate, NodeName,
    NodeServices, Placement, PreparedQuery, QueryResult, QuerySource, ServiceName, ServiceSummary,
    Session, Status,
};

/// Equal queries share one answer, so a query holds everything that shapes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    /// Answered with [`Answer::Nodes`].
    Nodes(Selection),
    /// A node by name or ID: [`Answer::Nodes`], with one node or none.
    Node(NodeName),
    /// A node by name or ID, and its services: [`Answer::NodeServices`].
    NodeServices {
        node: NodeName,
        filter: String,
        /// As in [`Selection`].
        #[serde(default, skip_serializing_if = "is_default")]
        central_defaults: bool,
    },
    /// [`Answer::ServiceTags`].
    Services(Selection),
    /// [`Answer::Summaries`].
    Summaries,
    /// [`Answer::Placements`].
    Placements {
        service: ServiceName,
        tags: Vec<String>,
        selection: Selection,
    },
    /// Instances whose status is `worst` or better: [`Answer::Instances`].
    Instances {
        service: ServiceName,
        tags: Vec<String>,
        worst: Status,
        selection: Selection,
    },
    /// [`Answer::Checks`].
    Checks(CheckScope, Selection),
    /// [`Answer::AddressOwner`].
    AddressOwner(IpAddr),
    /// [`Answer::Entries`], with one entry or none.
    Key(String),
    /// Everything under a prefix: [`Answer::Entries`].
    Tree(String),
    /// [`Answer::Keys`], cut after the first `separator` past the prefix unless that is empty.
    Keys {
        prefix: String,
        separator: String,
    },
    /// [`Answer::Sessions`].
    Sessions(SessionScope),
    /// All, or the one with this ID: [`Answer::PreparedQueries`].
    PreparedQueries(Option<String>),
    /// The query that a name or ID stands for, with its template filled in:
    /// [`Answer::PreparedQueries`], with one query or none.
    Explain(String),
    /// [`Answer::QueryResult`].
    Execute {
        name: String,
        source: QuerySource,
    },
    /// Of all nodes, or of one: [`Answer::Coordinates`].
    Coordinates(Option<NodeName>),
    /// [`Answer::CaRoots`].
    CaRoots,
    Acl(AclQuery),
    Mesh(MeshQuery),
}

/// Narrows and orders a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub node_meta: Meta,
    /// A filter expression; blank keeps everything.
    pub filter: String,
    pub near: Option<NodeName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub via: Via,
    /// Shows proxies with their central defaults.
    #[serde(default, skip_serializing_if = "is_default")]
    pub central_defaults: bool,
}

/// Which instances stand for a service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Via {
    /// Its own.
    #[default]
    Direct,
    /// Its proxies, its native instances and its terminating gateways.
    Mesh,
    /// The ingress gateways that lead to it.
    Ingress,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CheckScope {
    All,
    Status(Status),
    Node(NodeName),
    Service(ServiceName),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SessionScope {
    All,
    Node(NodeName),
    Id(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Nodes(Vec<Arc<Node>>),
    NodeServices(Option<NodeServices>),
    /// Each service's name, with the tags of all its instances.
    ServiceTags(BTreeMap<String, Vec<String>>),
    Summaries(Vec<ServiceSummary>),
    Placements(Vec<Placement>),
    Instances(Vec<Instance>),
    Checks(Vec<Arc<Check>>),
    AddressOwner(Option<AddressOwner>),
    Entries(Vec<Arc<KvEntry>>),
    Keys(Vec<String>),
    Sessions(Vec<Arc<Session>>),
    PreparedQueries(Vec<Arc<PreparedQuery>>),
    /// `None` if no query has that name or ID.
    QueryResult(Option<QueryResult>),
    Coordinates(Vec<Arc<NodeCoordinate>>),
    CaRoots(Arc<CaRoots>),
    /// `None` if there is no such token.
    Grants(Option<Arc<Grants>>),
    Acl(Vec<AclRecord>),
    ConfigEntries(Vec<Arc<ConfigEntry>>),
    Intentions(Intentions),
    Allowed(bool),
    CaConfig(Arc<CaConfig>),
    Destinations(Vec<Destination>),
    VirtualIp(Option<Ipv4Addr>),
    GatewayServices(Vec<GatewayService>),
}

/// The name behind an address. A node comes before a service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressOwner {
    Node(String),
    Service(String),
}
