//! A machine in the catalog.

use serde::{Deserialize, Serialize};

use crate::{DefaultTenant, Index, Meta, NodeName, NotRemote};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Node {
    /// A UUID that outlives renames, or empty.
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "Node")]
    pub name: String,
    pub address: String,
    pub datacenter: String,
    pub tagged_addresses: Option<Meta>,
    pub meta: Option<Meta>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locality: Option<Box<Locality>>,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub peer_name: NotRemote,
    pub create_index: Index,
    pub modify_index: Index,
}

impl Node {
    pub fn key(&self) -> NodeName {
        NodeName::new(&self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Locality {
    pub region: String,
    pub zone: String,
}
