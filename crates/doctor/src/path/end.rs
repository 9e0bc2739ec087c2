//! The instances at one end of a path.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tribune_client::Client;
use tribune_tls::review::Der;

use crate::facts::instance::Instance;
use crate::facts::{Known, ask, probe};

/// Of each end's healthy sidecars.
const MOST_PROBED: usize = 8;

#[derive(Default)]
pub struct End {
    pub name: String,
    /// What else the discovery chain asks of its instances, such as a subset. Usually empty.
    pub narrowing: String,
    pub instances: Vec<Instance>,
    /// Its sidecars, gateways and native instances.
    pub in_mesh: Vec<Instance>,
    /// The certificates that some of those show, by their position there.
    pub shown: Vec<(usize, Known<Vec<Der>>)>,
}

pub async fn source(client: &Client, name: &str) -> Known<End> {
    let mut end = End::read(client, &json!({"Service": name}), "").await?;
    // A gateway is its own proxy.
    end.in_mesh.extend(end.instances.extract_if(.., |it| it.service.is_gateway()));
    Ok(end.probed().await)
}

/// One for each place to which the chain sends traffic: its target, or the failover in use.
pub async fn targets(client: &Client, name: &str) -> Known<Vec<End>> {
    let reply: Value = ask(client.get(format!("discovery-chain/{name}"))).await.unwrap_or_default();
    let (chain, mut ends) = (&reply["Chain"], Vec::new());
    let datacenter = text(&chain["Datacenter"]);
    let nodes = || chain["Nodes"].as_object().into_iter().flatten();
    let next =
        |list| nodes().flat_map(move |(_, node)| node[list].as_array().into_iter().flatten());
    for (id, node) in nodes().filter(|(_, node)| node["Type"] == "resolver") {
        let ways = Vec::from_iter(
            next("Splits").chain(next("Routes")).filter(|it| it["NextNode"] == **id),
        );
        if !ways.is_empty() && ways.iter().all(|way| way["Weight"].as_f64() == Some(0.0)) {
            continue;
        }
        let (resolver, mut choices) = (&node["Resolver"], Vec::new());
        let failovers = resolver["Failover"]["Targets"].as_array().into_iter().flatten();
        for id in [&resolver["Target"]].into_iter().chain(failovers) {
            choices.push(End::read(client, &chain["Targets"][text(id)], datacenter).await?);
        }
        let is_down =
            |end: &End| !end.in_mesh.iter().chain(&end.instances).any(Instance::is_healthy);
        ends.extend(choices.into_iter().min_by_key(|end| (is_down(end), !end.is_registered())));
    }
    if ends.is_empty() {
        ends.push(End::read(client, &json!({"Service": name}), datacenter).await?);
    }
    Ok(join_all(ends.into_iter().map(End::probed)).await)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl End {
    /// `target` is as a discovery chain has it.
    async fn read(client: &Client, target: &Value, own_datacenter: &str) -> Known<Self> {
        let (name, filter, peer) =
            (text(&target["Service"]), text(&target["Subset"]["Filter"]), text(&target["Peer"]));
        let datacenter = Some(text(&target["Datacenter"]))
            .filter(|it| *it != own_datacenter)
            .unwrap_or_default();
        let terms = [("subset", filter), ("datacenter", datacenter), ("peer", peer)];
        let terms = terms.iter().filter(|(_, value)| !value.is_empty());
        let narrowing = terms.map(|(term, value)| format!(" in the {term} {value:?}")).collect();
        let list = async |view: &str| {
            let request = client.get(format!("health/{view}/{name}")).params("filter", [filter]);
            match ask(request.params("dc", [datacenter]).params("peer", [peer])).await {
                // A proxy finds no instance there either.
                Err(_) if !datacenter.is_empty() || !peer.is_empty() => Ok(Vec::new()),
                listed => listed,
            }
        };
        let (instances, in_mesh) = (list("service").await?, list("connect").await?);
        Ok(Self { name: name.into(), narrowing, instances, in_mesh, shown: Vec::new() })
    }

    async fn probed(self) -> Self {
        let healthy = self
            .in_mesh
            .iter()
            .enumerate()
            .filter(|(_, it)| it.service.is_sidecar() && it.is_healthy());
        let addresses = healthy.filter_map(|(at, it)| Some((at, it.socket()?))).take(MOST_PROBED);
        let look = async |(at, address)| (at, probe::certificates(address).await);
        let shown = join_all(Vec::from_iter(addresses).into_iter().map(look)).await;
        Self { shown, ..self }
    }

    pub fn is_registered(&self) -> bool {
        !(self.instances.is_empty() && self.in_mesh.is_empty())
    }
}
