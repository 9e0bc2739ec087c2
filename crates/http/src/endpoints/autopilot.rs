//! `/v1/operator/autopilot`

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, json};
use tribune_gostyle::GoDuration;
use tribune_model::{
    Answer, AutopilotConfig, Call, ClusterHealth, Error, Ignored, Meta, NodeName, Outcome, Query,
    Request, Response, Result,
};

use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn configuration(mut x: Exchange) -> Handled {
    x.choose_freshness()?;
    let mut shown = json!(current(&x).await?);
    shown["RedundancyZoneTag"] = "".into();
    shown["DisableUpgradeMigration"] = false.into();
    shown["UpgradeVersionTag"] = "".into();
    x.json(&shown)
}

async fn current(x: &Exchange) -> Result<AutopilotConfig> {
    match x.call(Call::AutopilotConfig).await? {
        Response::AutopilotConfig(config) => Ok(config),
        _ => Err(Error::unexpected()),
    }
}

/// As in Consul, the body is the whole configuration, and what it leaves out becomes zero.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ConfigBody {
    cleanup_dead_servers: bool,
    last_contact_threshold: GoDuration,
    max_trailing_logs: u64,
    min_quorum: usize,
    server_stabilization_time: GoDuration,
    redundancy_zone_tag: String,
    upgrade_version_tag: String,
    disable_upgrade_migration: bool,
    create_index: Ignored,
    modify_index: Ignored,
}

pub async fn configure(mut x: Exchange) -> Handled {
    let (expected, body) = (x.params.number("cas")?, x.lenient_json::<ConfigBody>().await?);
    if !body.redundancy_zone_tag.is_empty() || !body.upgrade_version_tag.is_empty() {
        let reason = "RedundancyZoneTag and UpgradeVersionTag are Consul Enterprise features: leave them out";
        return Err(Error::Invalid(reason.into()));
    }
    if body.disable_upgrade_migration {
        let warning = "DisableUpgradeMigration has no effect: only Consul Enterprise migrates";
        x.api.warnings.once(warning.into());
    }
    let config = Box::new(AutopilotConfig {
        cleanup_dead_servers: body.cleanup_dead_servers,
        last_contact_threshold: body.last_contact_threshold,
        max_trailing_logs: body.max_trailing_logs,
        min_quorum: body.min_quorum,
        server_stabilization_time: body.server_stabilization_time,
        ..AutopilotConfig::default()
    });
    x.json(&(x.write(Request::SetAutopilot { config, expected }).await? != Outcome::Declined))
}

/// The status code carries the health, for probes that read nothing else.
pub async fn health(x: Exchange) -> Handled {
    let health = cluster_health(&x).await?;
    let status = if health.healthy { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
    Ok(response::with_status(x.json(&health)?, status))
}

pub async fn state(x: Exchange) -> Handled {
    let ClusterHealth { healthy, failure_tolerance, servers } = cluster_health(&x).await?;
    let mut by_id = Map::new();
    for server in &servers {
        let status = match (server.leader, server.voter) {
            (true, _) => "leader",
            (false, true) => "voter",
            (false, false) => "non-voter",
        };
        let state = json!({
            "ID": server.id,
            "Name": server.name,
            "Address": server.address,
            "NodeStatus": server.serf_status,
            "Version": server.version,
            "LastContact": server.last_contact,
            "LastTerm": server.last_term,
            "LastIndex": server.last_index,
            "Healthy": server.healthy,
            "StableSince": server.stable_since,
            "ReadReplica": false,
            "Status": status,
            "Meta": node_meta(&x, &server.name).await?,
            "NodeType": "voter",
        });
        by_id.insert(server.id.clone(), state);
    }
    let voters: Vec<_> = servers.iter().filter(|it| it.voter).map(|it| &it.id).collect();
    x.json(&json!({
        "Healthy": healthy,
        "FailureTolerance": failure_tolerance,
        "OptimisticFailureTolerance": failure_tolerance,
        "Servers": by_id,
        "Leader": servers.iter().find(|it| it.leader).map_or("", |it| &it.id),
        "Voters": voters,
    }))
}

async fn node_meta(x: &Exchange, name: &str) -> Result<Meta> {
    let reply = x.backend().cluster.read(&x.caller, &Query::Node(NodeName::new(name))).await?;
    let Answer::Nodes(found) = reply.answer() else { return Err(Error::unexpected()) };
    Ok(found.first().and_then(|node| node.meta.clone()).unwrap_or_default())
}

async fn cluster_health(x: &Exchange) -> Result<ClusterHealth> {
    match x.call(Call::ClusterHealth).await? {
        Response::ClusterHealth(health) => Ok(health),
        _ => Err(Error::unexpected()),
    }
}
