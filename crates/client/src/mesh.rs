//! What a sidecar follows: its registration, its certificates, its intentions and its upstreams.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tribune_model::{
    CaRoots, ConfigEntry, Destination, EntryKind, Index, Instance, Intention, Leaf, MeshDefaults,
    Opaque, Service, ServiceName,
};

use crate::intentions::matching;
use crate::{Block, Client, End, Error, Indexed, Request};

/// Short, since an agent that has vanished is not missed until it is over.
const WAIT: Duration = Duration::from_secs(60);

/// The answer that a read should wait to have changed. The default does not wait.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Since {
    index: Index,
    hash: Option<String>,
}

impl<T> Indexed<T> {
    pub fn since(&self) -> Since {
        Since { index: self.index, hash: self.hash.clone() }
    }
}

/// What a prepared query found.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct QueryInstances {
    pub service: String,
    pub nodes: Vec<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ServiceList {
    services: Vec<Service>,
}

/// What a service's discovery chain does to its traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainEffect {
    None,
    /// It goes to all of the service's instances, with a resolver's timeouts, balancing or failover.
    Tunes,
    /// It is routed, split, redirected or kept to a subset.
    Steers,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Verdict {
    authorized: bool,
}

impl Client {
    /// The IDs of the agent's proxies that stand in front of the service with this ID.
    pub fn sidecar_ids<'a>(
        &'a self,
        service_id: &'a str,
    ) -> BoxFuture<'a, Result<Vec<String>, Error>> {
        Box::pin(async move {
            let services: BTreeMap<String, Service> = self.get("agent/services").json().await?;
            let own = services.values().find(|it| it.id.eq_ignore_ascii_case(service_id));
            let is_sidecar = |service: &&Service| {
                service.proxy.as_ref().is_some_and(|proxy| {
                    proxy.destination_service_id.eq_ignore_ascii_case(service_id)
                        && own.is_none_or(|own| proxy.stands_for(own))
                })
            };
            Ok(services.values().filter(is_sidecar).map(|service| service.id.clone()).collect())
        })
    }

    /// One of the agent's services, with its central defaults.
    pub async fn follow_service(&self, id: &str, since: &Since) -> Result<Indexed<Service>, Error> {
        self.after(format!("agent/service/{id}"), since).indexed().await
    }

    /// One of any node's services, with its central defaults.
    pub async fn follow_node_service(
        &self,
        node: &str,
        id: &str,
        since: &Since,
    ) -> Result<Indexed<Option<Service>>, Error> {
        let found = self.follow_node_services(node, &format!("ID == {}", json!(id)), since).await?;
        Ok(found.map(|mut found| found.pop()))
    }

    /// Those of a node's services that a filter keeps, with their central defaults.
    pub async fn follow_node_services(
        &self,
        node: &str,
        filter: &str,
        since: &Since,
    ) -> Result<Indexed<Vec<Service>>, Error> {
        let list: Indexed<Option<ServiceList>> = self
            .after(format!("catalog/node-services/{node}"), since)
            .flag("merge-central-config", true)
            .param("filter", filter)
            .indexed()
            .await?;
        Ok(list.map(|list| list.unwrap_or_default().services))
    }

    pub async fn follow_roots(&self, since: &Since) -> Result<Indexed<CaRoots>, Error> {
        self.after("agent/connect/ca/roots".into(), since).indexed().await
    }

    pub async fn follow_leaf(&self, service: &str, since: &Since) -> Result<Indexed<Leaf>, Error> {
        self.after(format!("agent/connect/ca/leaf/{service}"), since).indexed().await
    }

    pub async fn follow_mesh(&self, since: &Since) -> Result<Indexed<MeshDefaults>, Error> {
        let entries: Indexed<Vec<_>> = self.after("config/mesh".into(), since).indexed().await?;
        Ok(entries.map(|mut entries| entries.pop().unwrap_or_default()))
    }

    pub async fn follow_entries(
        &self,
        kind: EntryKind,
        since: &Since,
    ) -> Result<Indexed<Vec<ConfigEntry>>, Error> {
        let Indexed { value, index, hash } =
            self.after(format!("config/{kind}"), since).indexed::<Vec<Opaque>>().await?;
        let value = value.into_iter().map(ConfigEntry::from_document).collect::<Result<_, _>>();
        let address = self.endpoint.to_string();
        Ok(Indexed {
            value: value.map_err(|error| Error::Decode { address, cause: error.to_string() })?,
            index,
            hash,
        })
    }

    /// Those that apply to connections to `destination`.
    pub async fn follow_intentions(
        &self,
        destination: &str,
        since: &Since,
    ) -> Result<Indexed<Vec<Intention>>, Error> {
        let request = self.after("connect/intentions/match".into(), since);
        matching(request, End::Destination, destination).await
    }

    /// What a transparent proxy of `source` may call. Consul has no such endpoint.
    pub async fn follow_destinations(
        &self,
        source: &str,
        since: &Since,
    ) -> Result<Indexed<Vec<Destination>>, Error> {
        self.after(format!("connect/destinations/{source}"), since).indexed().await
    }

    /// The proxies and native instances through which the mesh reaches `service`.
    pub async fn follow_mesh_instances(
        &self,
        service: &str,
        since: &Since,
    ) -> Result<Indexed<Vec<Instance>>, Error> {
        self.after(format!("health/connect/{service}"), since).indexed().await
    }

    /// Does nothing unless the entry is at `index`, which is 0 for one that does not exist.
    pub async fn set_entry_at(&self, entry: &ConfigEntry, index: Index) -> Result<(), Error> {
        let document = json!(entry.document()).to_string();
        self.put("config").param("cas", index).body(document).send().await
    }

    /// As [`Self::set_entry_at`].
    pub async fn delete_entry_at(
        &self,
        kind: EntryKind,
        name: &ServiceName,
        index: Index,
    ) -> Result<(), Error> {
        self.delete(format!("config/{kind}/{name}")).param("cas", index).send().await
    }

    pub async fn follow_chain(
        &self,
        service: &str,
        since: &Since,
    ) -> Result<Indexed<ChainEffect>, Error> {
        let found: Indexed<Value> =
            self.after(format!("discovery-chain/{service}"), since).indexed().await?;
        Ok(found.map(|found| {
            let (chain, datacenter) =
                (&found["Chain"], found["Chain"]["Datacenter"].as_str().unwrap_or_default());
            match chain["StartNode"] == format!("resolver:{service}.default.default.{datacenter}") {
                true if chain["Default"] == true => ChainEffect::None,
                true => ChainEffect::Tunes,
                false => ChainEffect::Steers,
            }
        }))
    }

    /// As [`Self::follow_mesh_instances`], for a prepared query, which cannot be waited on.
    pub async fn query_mesh_instances(&self, query: &str) -> Result<QueryInstances, Error> {
        self.get(format!("query/{query}/execute")).param("connect", true).json().await
    }

    /// Whether the holder of a SPIFFE ID may connect to `target`.
    pub async fn authorize_connection(&self, uri: &str, target: &str) -> Result<bool, Error> {
        let body = json!({"Target": target, "ClientCertURI": uri}).to_string();
        let verdict: Verdict = self.post("agent/connect/authorize").body(body).json().await?;
        Ok(verdict.authorized)
    }

    pub async fn pass_check(&self, id: &str) -> Result<(), Error> {
        self.put(format!("agent/check/pass/{id}")).send().await
    }

    /// A read that waits for something newer.
    pub fn after(&self, path: String, since: &Since) -> Request<'_> {
        match &since.hash {
            Some(hash) => self.get(path).param("hash", hash).wait(WAIT),
            None => self.get(path).block(Block { index: since.index, wait: WAIT }),
        }
    }
}
