//! `/v1/operator/autopilot`

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, json};
use tribune_gostyle::GoDuration;
use tribune_model::{
    AutopilotConfig, Call, ClusterHealth, Error, Ignored, Outcome, Request, Response, Result,
};

use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn configuration(mut x: Exchange) -> Handled {
    x.choose_freshness()?;
    x.json(&current(&x).await?)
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
    disable_upgrade_migration: Ignored,
    create_index: Ignored,
    modify_index: Ignored,
}

pub async fn configure(mut x: Exchange) -> Handled {
    let (expected, body) = (x.params.number("cas")?, x.lenient_json::<ConfigBody>().await?);
    if !body.redundancy_zone_tag.is_empty() || !body.upgrade_version_tag.is_empty() {
        let reason = "RedundancyZoneTag and UpgradeVersionTag are Consul Enterprise features: leave them out";
        return Err(Error::Invalid(reason.into()));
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
    let by_id: Map<_, _> = (servers.iter())
        .map(|server| {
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
                "Meta": {},
                "NodeType": "voter",
            });
            (server.id.clone(), state)
        })
        .collect();
    let voters: Vec<_> = servers.iter().filter(|it| it.voter).map(|it| &it.id).collect();
    x.json(&json!({
        "Healthy": healthy,
        "FailureTolerance": failure_tolerance,
        "OptimisticFailureTolerance": failure_tolerance,
        "Servers": by_id,
        "Leader": servers.iter().find(|it| it.leader).map(|it| &it.id),
        "Voters": voters,
    }))
}

async fn cluster_health(x: &Exchange) -> Result<ClusterHealth> {
    match x.call(Call::ClusterHealth).await? {
        Response::ClusterHealth(health) => Ok(health),
        _ => Err(Error::unexpected()),
    }
}
