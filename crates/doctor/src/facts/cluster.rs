//! The datacenter as one agent sees it, and which of its addresses answer from here.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tribune_client::Client;
use tribune_model::{CaRoots, Member, SERVER_SERVICE};

use super::agent::Agent;
use super::instance::{Check, Instance, Node, Service};
use super::{Known, ask, probe};

const READS_AT_ONCE: usize = 8;
/// Of members, and of proxies.
const MOST_PROBED: usize = 64;
const MOST_LOOKUPS: usize = 8;

pub struct Cluster {
    /// Empty if there is none.
    pub leader: Known<String>,
    /// The voters' addresses.
    pub peers: Vec<String>,
    pub members: Known<Vec<Member>>,
    /// `None` if the agent's network cannot be reached from here, so that silence proves nothing.
    pub probes: Option<BTreeMap<SocketAddr, Known<()>>>,
    pub catalog: Known<Catalog>,
}

pub struct Catalog {
    /// The agent's own node, unless the catalog lacks it or the token cannot see it.
    pub own: Option<OwnNode>,
    pub own_checks: Vec<Check>,
    pub instances: Vec<Instance>,
    pub unread_services: usize,
    pub roots: Known<CaRoots>,
    /// Names that have a healthy instance, and whether the agent's DNS gave any.
    pub lookups: Known<Vec<(String, bool)>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct OwnNode {
    pub node: Node,
    pub services: BTreeMap<String, Service>,
}

pub fn gossip_address(member: &Member) -> Option<SocketAddr> {
    Some(SocketAddr::new(member.addr.parse().ok()?, member.port))
}

/// `None` for a client.
pub fn rpc_address(member: &Member) -> Option<SocketAddr> {
    let port = member.tags.get("port").filter(|_| member.is_server())?;
    Some(SocketAddr::new(member.addr.parse().ok()?, port.parse().ok()?))
}

impl Cluster {
    pub async fn read(client: &Client, agent: &Agent, most_services: usize) -> Self {
        let (leader, peers, members) = tokio::join!(
            leader(client),
            ask::<Vec<String>>(client.get("status/peers").flag("stale", true)),
            ask::<Vec<Member>>(client.get("agent/members")),
        );
        let members = members.and_then(|all| match all.iter().any(|it| it.name == agent.name()) {
            true => Ok(all),
            false => Err("the token lacks node:read".into()),
        });
        let catalog = async {
            match leader.as_deref() {
                Ok("") => Err("there is no leader".into()),
                _ => Catalog::read(client, agent, most_services).await,
            }
        };
        let (probes, catalog) = tokio::join!(probes(agent, &members), catalog);
        Self { leader, peers: peers.unwrap_or_default(), members, probes, catalog }
    }

    /// `None` if it was not tried.
    pub fn probe(&self, address: Option<SocketAddr>) -> Option<&Known<()>> {
        self.probes.as_ref()?.get(&address?)
    }
}

async fn leader(client: &Client) -> Known<String> {
    match client.get("status/leader").json().await {
        Err(error) if error.is_leaderless() => Ok(String::new()),
        answer => answer.map_err(|error| error.to_string()),
    }
}

async fn probes(
    agent: &Agent,
    members: &Known<Vec<Member>>,
) -> Option<BTreeMap<SocketAddr, Known<()>>> {
    let mut members =
        Vec::from_iter(members.iter().flatten().filter(|it| it.status != Member::LEFT));
    members
        .sort_by_key(|it| (it.name != agent.name(), !it.is_server(), it.status != Member::FAILED));
    let members = members.into_iter().take(MOST_PROBED);
    let gossip: BTreeSet<_> =
        members.clone().filter_map(gossip_address).chain(agent.bound_gossip()).collect();
    let proxies = agent.services.iter().flat_map(BTreeMap::values).filter(|it| it.is_sidecar());
    let proxies = proxies.filter_map(|it| it.socket(&agent.member.addr)).take(MOST_PROBED);
    let all = members.filter_map(rpc_address).chain(proxies).chain(gossip.iter().copied());
    let results = probe::connect_to_each(all).await;
    gossip.iter().any(|address| results[address].is_ok()).then_some(results)
}

impl Catalog {
    async fn read(client: &Client, agent: &Agent, most_services: usize) -> Known<Self> {
        let own = ask(client.get(format!("catalog/node/{}", agent.name()))).await?;
        let own_checks = ask(client.get(format!("health/node/{}", agent.name()))).await?;
        let names: BTreeMap<String, Value> = ask(client.get("catalog/services")).await?;
        let unread_services = names.len().saturating_sub(most_services);
        let instances: Vec<Instance> = stream::iter(names.into_keys().take(most_services))
            .map(|name| ask::<Vec<Instance>>(client.get(format!("health/service/{name}"))))
            .buffered(READS_AT_ONCE)
            .try_concat()
            .await?;
        let roots = ask(client.get("connect/ca/roots")).await;
        let lookups = lookups(agent, &instances).await;
        Ok(Self { own, own_checks, instances, unread_services, roots, lookups })
    }
}

async fn lookups(agent: &Agent, instances: &[Instance]) -> Known<Vec<(String, bool)>> {
    let server = agent.dns().ok_or("the agent's DNS is off")?;
    let passes = |it: &&Instance| it.checks.iter().all(|check| check.status == "passing");
    let names = instances.iter().filter(passes).map(|it| it.service.name.as_str());
    let names: BTreeSet<_> = names.filter(|name| tribune_model::is_dns_label(name)).collect();
    let first = names.get(SERVER_SERVICE).into_iter();
    let mut results = Vec::new();
    for name in first.chain(names.iter().filter(|it| **it != SERVER_SERVICE)).take(MOST_LOOKUPS) {
        let name = format!("{name}.service.{}", agent.text("DNSDomain"));
        let is_found = probe::resolves(server, &name).await;
        results.push((name, is_found.map_err(|cause| format!("{server}: {cause}"))?));
    }
    Ok(results)
}
