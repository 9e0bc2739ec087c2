//! The sync's node in the catalog. Its types ask little, so that any Consul's replies fit them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tribune_client::{Block, Client, Error};
use tribune_model::{Index, Meta, ServicePort};

const CHECK_NAME: &str = "Kubernetes Readiness Check";
/// Short, since a server that has vanished is not missed until it is over.
const WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub id: String,
    pub name: String,
    pub address: String,
    pub port: u16,
    pub ports: Vec<ServicePort>,
    pub tags: Vec<String>,
    pub meta: Meta,
    pub weight: u16,
    pub readiness: Option<Readiness>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Readiness {
    pub check_id: String,
    pub is_ready: bool,
}

/// How the catalog should come to differ in one instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub id: String,
    pub old: Option<Instance>,
    pub new: Option<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedService {
    #[serde(rename = "ID")]
    id: String,
    service: String,
    address: String,
    port: u16,
    ports: Option<Vec<ServicePort>>,
    tags: Option<Vec<String>>,
    meta: Option<Meta>,
    weights: Option<ListedWeights>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedWeights {
    passing: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedCheck {
    #[serde(rename = "CheckID")]
    id: String,
    #[serde(rename = "ServiceID")]
    service_id: String,
    name: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedNode {
    services: Option<BTreeMap<String, ListedService>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refusal {
    errors: Vec<Fault>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Fault {
    op_index: usize,
    what: String,
}

pub struct Catalog<'a> {
    client: &'a Client,
    node: &'a str,
    /// Whether the servers keep `Ports`. Found out before the first write.
    has_named_ports: Option<bool>,
}

impl<'a> Catalog<'a> {
    pub fn new(client: &'a Client, node: &'a str) -> Self {
        Self { client, node, has_named_ports: None }
    }

    fn paths(&self) -> [String; 2] {
        ["catalog", "health"].map(|api| format!("{api}/node/{}", self.node))
    }

    /// The instances that have `tag`, and the indexes to wait on. It makes the node if that is missing.
    pub async fn read(&self, tag: &str) -> Result<(Vec<Instance>, [Index; 2])> {
        let [services, checks] = self.paths().map(|path| self.client.get(path));
        let (services, checks) = (services.raw().await?, checks.raw().await?);
        let indexes = [services.index, checks.index];
        let node: Option<ListedNode> = serde_json::from_slice(&services.value)?;
        let checks: Vec<ListedCheck> = serde_json::from_slice(&checks.value)?;
        if node.is_none() {
            let meta = json!({"external-source": "kubernetes"});
            let node = json!({"Node": self.node, "Address": "127.0.0.1", "NodeMeta": meta, "SkipNodeUpdate": true});
            self.client.put("catalog/register").body(node.to_string()).send().await?;
        }
        let mut readiness: BTreeMap<_, _> = (checks.into_iter().filter(|it| it.name == CHECK_NAME))
            .map(|it| {
                (it.service_id, Readiness { check_id: it.id, is_ready: it.status == "passing" })
            })
            .collect();
        let services = node.and_then(|node| node.services).unwrap_or_default().into_values();
        let own = services.filter(|it| it.tags.iter().flatten().any(|own| own == tag));
        let instances = own.map(|it| Instance {
            readiness: readiness.remove(&it.id),
            port: it
                .ports
                .iter()
                .flatten()
                .find(|port| port.default)
                .map_or(it.port, |port| port.port),
            weight: it.weights.map_or(1, |weights| weights.passing.max(1)),
            id: it.id,
            name: it.service,
            address: it.address,
            ports: it.ports.unwrap_or_default(),
            tags: it.tags.unwrap_or_default(),
            meta: it.meta.unwrap_or_default(),
        });
        Ok((instances.collect(), indexes))
    }

    /// Resolves once the node's services or checks are no longer at these indexes.
    pub fn changed(&self, indexes: [Index; 2]) -> impl Future<Output = Result<()>> + use<'a> {
        let (client, [services, checks]) = (self.client, self.paths());
        let wait = async move |path: String, index| {
            let block = Block { index, wait: WAIT };
            while client.get(&path).block(block).raw().await?.index == index {}
            Ok(())
        };
        async move {
            tokio::select! {
                result = wait(services, indexes[0]) => result,
                result = wait(checks, indexes[1]) => result,
            }
        }
    }

    /// Makes all the writes, or none and returns the refused ones' positions, each with its cause.
    pub async fn write(&mut self, writes: &[Write]) -> Result<BTreeMap<usize, String>> {
        let has_named_ports = match self.has_named_ports {
            Some(known) => known,
            None => *self.has_named_ports.insert(keeps_named_ports(self.client, self.node).await?),
        };
        let numbered = writes.iter().enumerate().flat_map(|(at, write)| {
            operations(self.node, write, has_named_ports)
                .into_iter()
                .map(move |operation| (at, operation))
        });
        let (owners, operations): (Vec<_>, Vec<_>) = numbered.unzip();
        match self.client.put("txn").body(Value::from(operations).to_string()).send().await {
            Ok(()) => Ok(BTreeMap::new()),
            Err(Error::Status { status, body }) if status == 409 => {
                let faults = serde_json::from_str::<Refusal>(&body)?.errors.into_iter().rev();
                let refused: BTreeMap<_, _> =
                    faults.filter_map(|it| Some((*owners.get(it.op_index)?, it.what))).collect();
                anyhow::ensure!(!refused.is_empty(), "a transaction failed: {body}");
                Ok(refused)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Consul before 1.22 has no `Ports`, and from then on refuses it beside `Port`. So an instance is
/// made and removed in one transaction, which nobody can see, for what comes back of it.
async fn keeps_named_ports(client: &Client, node: &str) -> Result<bool> {
    let service = json!({"ID": "k8s-sync-probe", "Service": "k8s-sync-probe", "Ports": [{"Name": "a", "Port": 1, "Default": true}]});
    let operations = ["set", "delete"]
        .map(|verb| json!({"Service": {"Verb": verb, "Node": node, "Service": service}}));
    match client.put("txn").body(json!(operations).to_string()).json::<Value>().await {
        Ok(reply) => Ok(reply["Results"][0]["Service"]["Ports"][0].is_object()),
        // The field is unknown, or the token is for certain services only. `Port` suits every server.
        Err(Error::Status { status, .. }) if status == 400 || status == 409 => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// At most three.
fn operations(node: &str, Write { id, old, new }: &Write, has_named_ports: bool) -> Vec<Value> {
    let on_service =
        |verb, service| json!({"Service": {"Verb": verb, "Node": node, "Service": service}});
    let Some(new) = new else {
        return vec![on_service(
            "delete",
            json!({"ID": id, "Service": old.as_ref().map(|it| &it.name)}),
        )];
    };
    let mut operations = Vec::new();
    if old
        .as_ref()
        .is_none_or(|old| Instance { readiness: new.readiness.clone(), ..old.clone() } != *new)
    {
        let mut service = json!({
            "ID": id, "Service": new.name, "Address": new.address, "Tags": new.tags, "Meta": new.meta,
            "Weights": {"Passing": new.weight, "Warning": 1},
        });
        match has_named_ports && !new.ports.is_empty() {
            true => service["Ports"] = json!(new.ports),
            false => service["Port"] = new.port.into(),
        }
        operations.push(on_service("set", service));
    }
    let check = |verb, Readiness { check_id, is_ready }: &Readiness| {
        let (status, word) =
            if *is_ready { ("passing", "passing") } else { ("critical", "failing") };
        json!({"Check": {"Verb": verb, "Check": {
            "Node": node, "CheckID": check_id, "ServiceID": id, "ServiceName": new.name, "Name": CHECK_NAME,
            "Type": "kubernetes-readiness", "Status": status, "Output": format!("Kubernetes health checks {word}"),
        }}})
    };
    let (old, new) = (old.as_ref().and_then(|it| it.readiness.as_ref()), new.readiness.as_ref());
    let is_replaced = |old: &&Readiness| new.is_none_or(|new| new.check_id != old.check_id);
    operations.extend(old.filter(is_replaced).map(|old| check("delete", old)));
    operations.extend(new.filter(|_| new != old).map(|new| check("set", new)));
    operations
}
