//! What a Nomad agent says of itself and of the nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use serde_json::Value;
use tribune_client::Endpoint;

use super::NomadSource;
use crate::facts::Known;

const USUAL_ADDRESS: &str = "http://127.0.0.1:4646";
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 20;
const MOST_NODES: usize = 200;

pub struct Api {
    pub address: String,
    /// Whether it speaks HTTPS to its Consul agent.
    pub uses_https: bool,
    pub cni_path: String,
    /// `None` if this agent is only a server.
    pub own: Option<Node>,
    pub others: Vec<Node>,
    pub unread_nodes: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Node {
    pub name: String,
    attributes: BTreeMap<String, String>,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }

    /// `None` unless it satisfies `${attr.consul.grpc} > 0`.
    pub fn grpc_port(&self) -> Option<u16> {
        self.attribute("consul.grpc")?.parse().ok().filter(|port| *port > 0)
    }
}

impl Api {
    pub fn is_on_this_machine(&self) -> bool {
        ["//127.", "//localhost", "//[::1]"].iter().any(|host| self.address.contains(host))
    }
}

pub async fn read(source: &NomadSource) -> Known<Api> {
    let address = source.address.clone().unwrap_or(USUAL_ADDRESS.into());
    let (endpoint, _) =
        Endpoint::parse(&address, false, &source.tls).map_err(|it| it.to_string())?;
    let get = async |path: &str| get(&endpoint, source.token.as_deref(), path).await;
    let node = async |id: &str| {
        let node = get(&format!("node/{id}")).await?;
        serde_json::from_value::<Node>(node).map_err(|error| error.to_string())
    };
    let agent = get("agent/self").await?;
    let (config, own_id) = (&agent["config"], agent["stats"]["client"]["node_id"].as_str());
    // A list since Nomad 1.7.
    let consul = config.get("Consuls").map_or(&config["Consul"], |all| &all[0]);
    let listed = get("nodes").await?;
    let ready = listed.as_array().into_iter().flatten().filter(|node| node["Status"] == "ready");
    let ids =
        Vec::from_iter(ready.filter_map(|it| it["ID"].as_str()).filter(|id| Some(*id) != own_id));
    let mut api = Api {
        address: if address.contains("//") { address } else { format!("http://{address}") },
        uses_https: consul["EnableSSL"] == true,
        cni_path: config["Client"]["CNIPath"].as_str().unwrap_or_default().into(),
        own: None,
        others: Vec::new(),
        unread_nodes: ids.len().saturating_sub(MOST_NODES),
    };
    if let Some(id) = own_id {
        api.own = Some(node(id).await?);
    }
    for id in ids.into_iter().take(MOST_NODES) {
        api.others.push(node(id).await?);
    }
    Ok(api)
}

async fn get(endpoint: &Endpoint, token: Option<&str>, path: &str) -> Known<Value> {
    let request =
        token.into_iter().fold(http::Request::get(format!("/v1/{path}")), |request, token| {
            request.header("x-nomad-token", token)
        });
    let request = request.body(Bytes::new()).map_err(|error| error.to_string())?;
    let exchange = async {
        let response = endpoint.stream(request).await.map_err(|error| error.to_string())?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(|error| error.to_string())?.to_bytes();
        match head.status.as_u16() {
            200 => serde_json::from_slice(&body).map_err(|error| format!("/v1/{path}: {error}")),
            403 => Err("NOMAD_TOKEN needs agent:read and node:read".into()),
            status => Err(format!("{endpoint} answered /v1/{path} with {status}")),
        }
    };
    let timed = tokio::time::timeout(PATIENCE, exchange).await;
    timed.unwrap_or_else(|_| Err(format!("{endpoint} did not answer within {PATIENCE:?}")))
}
