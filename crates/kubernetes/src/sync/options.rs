//! What is synced, and under which names.

use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct ToCatalog {
    /// The catalog's node that holds the instances. Those there that have `tag` are the sync's own.
    pub node: String,
    pub tag: String,
    /// For a Service with no annotation that says.
    pub by_default: bool,
    /// `*` is all.
    pub allowed_namespaces: BTreeSet<String>,
    pub denied_namespaces: BTreeSet<String>,
    pub prefix: String,
    pub namespace_suffix: bool,
    pub cluster_ips: bool,
    pub load_balancer_endpoints: bool,
    pub node_addresses: NodeAddresses,
    pub ingress: Option<IngressAddress>,
}

/// Which of a node's addresses a NodePort is registered at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeAddresses {
    ExternalOnly,
    InternalOnly,
    ExternalFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IngressAddress {
    Host,
    LoadBalancer,
}

#[derive(Clone, Debug)]
pub struct ToKubernetes {
    /// Marks the catalog's services that came from Kubernetes.
    pub tag: String,
    pub namespace: String,
    pub prefix: String,
    pub domain: String,
}

/// After something was refused, it is tried again this often, since a token or a quota may change.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(30);
