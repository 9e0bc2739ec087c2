//! `/v1/catalog`: the datacenter's nodes and services.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use tribune_model::{Meta, Node};

use crate::{Client, Error, Request};

/// Each service's name, with the tags of all its instances.
pub type ServiceTags = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default)]
pub struct CatalogQuery {
    pub node_meta: Vec<(String, String)>,
    pub near: Option<String>,
    pub filter: Option<String>,
    pub peer: Option<String>,
}

/// Not the model's type, which refuses the mesh proxies that Consul may list.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct NodeServices {
    services: BTreeMap<String, TaggedService>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct TaggedService {
    service: String,
    tags: Vec<String>,
}

/// The part of an instance that describes its node.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ServiceNode {
    id: String,
    node: String,
    address: String,
    datacenter: String,
    tagged_addresses: Option<Meta>,
    node_meta: Option<Meta>,
}

impl From<ServiceNode> for Node {
    fn from(found: ServiceNode) -> Self {
        let ServiceNode { id, node, address, datacenter, tagged_addresses, node_meta } = found;
        Self {
            id,
            name: node,
            address,
            datacenter,
            tagged_addresses,
            meta: node_meta,
            ..Self::default()
        }
    }
}

impl Client {
    pub async fn datacenters(&self) -> Result<Vec<String>, Error> {
        self.get("catalog/datacenters").json().await
    }

    pub async fn nodes(&self, query: &CatalogQuery) -> Result<Vec<Node>, Error> {
        self.catalog("nodes", query).json().await
    }

    /// The node of each instance of a service.
    pub async fn service_nodes(
        &self,
        name: &str,
        query: &CatalogQuery,
    ) -> Result<Vec<Node>, Error> {
        let found: Vec<ServiceNode> =
            self.catalog(&format!("service/{name}"), query).json().await?;
        Ok(found.into_iter().map(Node::from).collect())
    }

    pub async fn services(&self, query: &CatalogQuery) -> Result<ServiceTags, Error> {
        let services: BTreeMap<String, Option<_>> = self.catalog("services", query).json().await?;
        Ok(services.into_iter().map(|(name, tags)| (name, tags.unwrap_or_default())).collect())
    }

    pub async fn node_services(
        &self,
        node: &str,
        query: &CatalogQuery,
    ) -> Result<ServiceTags, Error> {
        let found: Option<NodeServices> =
            self.catalog(&format!("node/{node}"), query).json().await?;
        let mut services = ServiceTags::new();
        for instance in found.unwrap_or_default().services.into_values() {
            services.entry(instance.service).or_default().extend(instance.tags);
        }
        Ok(services)
    }

    fn catalog(&self, path: &str, query: &CatalogQuery) -> Request<'_> {
        self.get(format!("catalog/{path}"))
            .params(
                "node-meta",
                query.node_meta.iter().map(|(key, value)| format!("{key}:{value}")),
            )
            .params("near", &query.near)
            .params("filter", &query.filter)
            .params("peer", &query.peer)
    }
}
