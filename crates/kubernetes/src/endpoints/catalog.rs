//! The controller's entries in the catalog, on a node for each of the cluster's.

use std::collections::BTreeMap;

use serde_json::json;
use tribune_client::{CatalogQuery, Client, Error};
use tribune_model::{Check, Meta, Node, Service, Status};

use crate::pods::MANAGED_BY;

pub const SYNTHETIC: (&str, &str) = ("synthetic-node", "true");
/// The key of the meta that says which cluster a node or an entry is from.
pub const CLUSTER: &str = "k8s-cluster-id";
const SUFFIX: &str = "-virtual";

/// A service or a proxy, with its check.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub node: Node,
    pub service: Service,
    pub check_id: String,
    /// Why its check fails.
    pub trouble: Option<String>,
}

/// The node's name, and the service's ID.
pub type Id = (String, String);

impl Entry {
    pub fn id(&self) -> Id {
        (self.node.name.clone(), self.service.id.clone())
    }
}

pub fn virtual_node(name: &str) -> String {
    format!("{name}{SUFFIX}")
}

/// This cluster's nodes and entries. Those with no mark are consul-k8s's, and count if the cluster
/// has their node.
pub async fn read(
    client: &Client,
    cluster: &str,
    has_node: impl Fn(&str) -> bool,
) -> Result<(Vec<String>, Vec<Entry>), Error> {
    let query = CatalogQuery {
        node_meta: vec![(SYNTHETIC.0.into(), SYNTHETIC.1.into())],
        ..CatalogQuery::default()
    };
    let (mut nodes, mut entries) = (Vec::new(), Vec::new());
    for Node { name, address, meta, .. } in client.nodes(&query).await? {
        let is_here = name.strip_suffix(SUFFIX).is_some_and(&has_node);
        let is_own = |meta: &Option<Meta>| value(meta, CLUSTER).map_or(is_here, |it| it == cluster);
        if !is_here && !is_own(&meta) {
            continue;
        }
        let checks: Vec<Check> = client.get(format!("health/node/{name}")).json().await?;
        let mut checks: BTreeMap<_, _> = checks.into_iter().map(|it| (it.id.clone(), it)).collect();
        let node = Node { name: name.clone(), address, meta, ..Node::default() };
        for service in services_on(client, &name).await? {
            if value(&service.meta, "managed-by") == Some(MANAGED_BY.1) && is_own(&service.meta) {
                let check_id = format!(
                    "{}/{}",
                    value(&service.meta, "k8s-namespace").unwrap_or_default(),
                    service.id
                );
                let trouble = match checks.remove(&check_id) {
                    Some(check) => (check.status != Status::Passing).then_some(check.output),
                    None => Some("it has no check".into()),
                };
                entries.push(Entry {
                    node: node.clone(),
                    service: service.as_registered(),
                    check_id,
                    trouble,
                });
            }
        }
        nodes.push(name);
    }
    Ok((nodes, entries))
}

/// `None` removes it.
pub async fn write(client: &Client, (node, id): &Id, entry: Option<&Entry>) -> Result<(), Error> {
    let Some(Entry { node: Node { address, meta, .. }, service, check_id, trouble }) = entry else {
        return client
            .put("catalog/deregister")
            .body(json!({"Node": node, "ServiceID": id}).to_string())
            .send()
            .await;
    };
    let check = json!({
        "CheckID": check_id, "ServiceID": id, "Name": "Kubernetes Readiness Check", "Type": "kubernetes-readiness",
        "Status": if trouble.is_some() { Status::Critical } else { Status::Passing },
        "Output": trouble.as_deref().unwrap_or("Kubernetes health checks passing"),
    });
    let body = json!({"Node": node, "Address": address, "NodeMeta": meta, "Service": service, "Check": check});
    client.put("catalog/register").body(body.to_string()).send().await
}

pub async fn remove_if_empty(client: &Client, node: &str) -> Result<(), Error> {
    if services_on(client, node).await?.is_empty() {
        client.put("catalog/deregister").body(json!({"Node": node}).to_string()).send().await?;
    }
    Ok(())
}

async fn services_on(client: &Client, node: &str) -> Result<Vec<Service>, Error> {
    #[derive(serde::Deserialize)]
    struct Listed {
        #[serde(rename = "Services", default)]
        services: Vec<Service>,
    }
    let listed: Option<Listed> = client.get(format!("catalog/node-services/{node}")).json().await?;
    Ok(listed.map(|it| it.services).unwrap_or_default())
}

fn value<'a>(meta: &'a Option<Meta>, key: &str) -> Option<&'a str> {
    meta.as_ref()?.get(key).map(String::as_str)
}
