//! `/v1/discovery-chain`: a chain as a graph of named nodes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tribune_gostyle::GoDuration;
use tribune_mesh::Realm;
use tribune_model::{
    Access, Answer, Error, GatewayMode, MeshGateway, MeshQuery, Protocol, Query, Resource, Route,
    ServiceName,
};
use tribune_routing::{
    Chain, Entries, EntrySet, Overrides, Resolution, Step, WHOLE_WEIGHT, compile,
};

use super::defaults::any_server;
use crate::exchange::Exchange;
use crate::response::Handled;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Asked {
    override_mesh_gateway: MeshGateway,
    override_protocol: Protocol,
    override_connect_timeout: GoDuration,
}

pub async fn get(mut x: Exchange) -> Handled {
    let name = x.name("chain name")?.to_owned();
    let (service, asked): (_, Asked) = (ServiceName::new(&name), x.optional_json().await?);
    x.rights().await?.require(Resource::Service, Access::Read, &name)?;
    let datacenter = x.params.given("compile-dc").unwrap_or(&x.backend().datacenter).to_lowercase();
    let reply = x.read(&Query::Mesh(MeshQuery::Chains([service.clone()].into()))).await?;
    // The token may have lost its right while this waited.
    x.rights().await?.require(Resource::Service, Access::Read, &name)?;
    let roots = x.backend().cluster.read(&any_server(&x), &Query::CaRoots).await?;
    let (Answer::ConfigEntries(entries), Answer::CaRoots(roots)) = (reply.answer(), roots.answer())
    else {
        return Err(Error::unexpected());
    };

    let entries = EntrySet::from_iter(entries.iter().cloned());
    let connect_timeout = asked.override_connect_timeout.non_zero();
    let overrides =
        Overrides { protocol: asked.override_protocol, connect_timeout, skips_router: false };
    let chain = compile(&entries, &service, &datacenter, overrides).map_err(Error::Rejected)?;
    let mut graph = Graph {
        realm: Realm { trust_domain: roots.trust_domain.clone(), datacenter },
        gateway: asked.override_mesh_gateway,
        nodes: BTreeMap::new(),
        targets: BTreeMap::new(),
    };
    let start = graph.start(&chain);
    let mut shown = json!({
        "ServiceName": name, "Namespace": "default", "Partition": "default", "Datacenter": chain.datacenter,
        "Default": chain.is_default(), "Protocol": chain.protocol,
        "StartNode": start, "Nodes": graph.nodes, "Targets": graph.targets,
    });
    if let Some(hash) = asked.hash(entries.protocol(&service)) {
        shown["CustomizationHash"] = hash.into();
    }
    if let Some(defaults) = entries
        .get(tribune_model::EntryKind::ServiceDefaults, &service)
        .filter(|it| !it.meta.is_empty())
    {
        shown["ServiceMeta"] = json!(defaults.meta);
    }
    Ok(x.with_origin(x.json(&json!({"Chain": shown}))?, &reply))
}

struct Graph {
    realm: Realm,
    gateway: MeshGateway,
    nodes: BTreeMap<String, Value>,
    targets: BTreeMap<String, Value>,
}

/// Each adds a node with all that follow it, and gives its key.
impl Graph {
    fn start(&mut self, chain: &Chain) -> String {
        let Some(routes) = &chain.routes else { return self.step(&chain.rest) };
        let mut rest = Route::default();
        (rest.condition.http.path_prefix, rest.destination.service) =
            ("/".into(), chain.service.to_string());
        let all = routes.iter().map(|(route, step)| (route, step)).chain([(&rest, &chain.rest)]);
        let routes = Vec::from_iter(
            all.map(|(route, step)| json!({"Definition": route, "NextNode": self.step(step)})),
        );
        self.add("router", format!("{}.default.default", chain.service), json!({"Routes": routes}))
    }

    fn step(&mut self, step: &Step) -> String {
        let (service, shares) = match step {
            Step::Resolve(resolution) => return self.resolver(resolution),
            Step::Split(service, shares) => (service, shares),
        };
        let percent = |weight| f64::from(weight) * 100.0 / f64::from(WHOLE_WEIGHT);
        let splits = shares
            .iter()
            .map(|it| json!({"Weight": percent(it.weight), "NextNode": self.resolver(&it.to)}));
        let mut node = json!({"Splits": Vec::from_iter(splits)});
        if let Some(share) = shares.iter().find(|it| it.to.balancer.hashes()) {
            node["LoadBalancer"] = json!(share.to.balancer);
        }
        self.add("splitter", format!("{service}.default.default"), node)
    }

    fn resolver(&mut self, resolution: &Resolution) -> String {
        for target in resolution.targets() {
            let (place, name) = (&target.place, self.realm.name_of(&target.place));
            let shown = json!({
                "ID": place.to_string(), "Service": place.service, "ServiceSubset": place.subset,
                "Namespace": "default", "Partition": "default", "Datacenter": place.datacenter, "Peer": place.peer,
                "MeshGateway": self.gateway, "Subset": target.subset,
                "ConnectTimeout": GoDuration(target.connect_timeout), "SNI": name, "Name": name,
            });
            self.targets.insert(place.to_string(), shown);
        }
        let Resolution { target, failover, request_timeout, balancer, is_default } = resolution;
        let id = target.place.to_string();
        let mut node = json!({"Resolver": {"Default": is_default, "ConnectTimeout": GoDuration(target.connect_timeout), "Target": id}});
        if let Some(limit) = request_timeout {
            node["Resolver"]["RequestTimeout"] = json!(GoDuration(*limit));
        }
        if !failover.is_empty() {
            node["Resolver"]["Failover"] =
                json!({"Targets": Vec::from_iter(failover.iter().map(|it| it.place.to_string()))});
        }
        if *balancer != Default::default() {
            node["LoadBalancer"] = json!(balancer);
        }
        self.add("resolver", id, node)
    }

    fn add(&mut self, kind: &str, name: String, mut node: Value) -> String {
        let key = format!("{kind}:{name}");
        (node["Type"], node["Name"]) = (kind.into(), name.into());
        self.nodes.insert(key.clone(), node);
        key
    }
}

impl Asked {
    /// Tells apart chains that overrides have changed, with the values that clients have from Consul:
    /// FNV-1 of each field's name and value, folded together by XOR.
    fn hash(&self, own_protocol: Protocol) -> Option<String> {
        let fnv = |bytes: &[u8]| {
            bytes.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
                hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(*byte)
            })
        };
        let text = |text: &str| fnv(text.as_bytes());
        let field =
            |name, value: u64| fnv([text(name), value].map(u64::to_le_bytes).as_flattened());
        let (mode, timeout) = (self.override_mesh_gateway.mode, self.override_connect_timeout.0);
        let protocol =
            Some(self.override_protocol).filter(|it| *it != own_protocol).unwrap_or_default();
        let hash = text("")
            ^ field(
                "OverrideMeshGateway",
                text("MeshGatewayConfig") ^ field("Mode", text(mode.as_str())),
            )
            ^ field("OverrideProtocol", text(protocol.as_str()))
            ^ field("OverrideConnectTimeout", fnv(&(timeout.as_nanos() as u64).to_le_bytes()));
        let is_changed =
            mode != GatewayMode::Unset || protocol != Protocol::Unset || !timeout.is_zero();
        is_changed.then(|| format!("{:08x}", hash >> 32))
    }
}
