//! The mesh in the store: config entries, the intentions in them, and the certificate authority.

mod admit;
mod agreement;
mod destinations;
mod gateways;
mod needs;
mod read;
mod table;
mod virtual_ips;
mod write;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribune_model::{CaConfig, CaRoots, Index, Secret};

pub(crate) use admit::admit_mesh;
pub(crate) use needs::mesh_query_needs;
pub(crate) use table::Entries;
pub(crate) use virtual_ips::{VirtualIps, assignable};

/// A change that only the leader makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MeshChange {
    /// Declined unless `expected` is the `modify_index` of the present one.
    ReplaceAuthority { authority: Box<Authority>, expected: Index },
    /// Whether a connection that no intention names is allowed.
    AllowOthers(bool),
}

/// The mesh's certificate authority.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Authority {
    pub roots: Arc<CaRoots>,
    /// Of the active root, as PEM.
    pub private_key: Secret,
    pub config: Arc<CaConfig>,
    /// The longest that a leaf has ever been valid for, and so how long an old root is needed.
    pub longest_leaf: Duration,
    pub modify_index: Index,
}
