//! What passes between gossip, the servers and the local agent, for as long as they run.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast::error::RecvError;
use tokio::time::sleep;
use tribune_access::AgentGuard;
use tribune_agent::Agent;
use tribune_config::Config;
use tribune_gossip::{RetryJoin, RetryJoinError, Status};
use tribune_model::{Answer, NodeCoordinate, NodeName, Query, Request, Result};
use tribune_rpc::KnownServer;
use tribune_seam::{AgentToken, Caller, Freshness, Guard};
use tribune_server::follow_roster;
use tribune_tls::Tls;

use super::cluster::{Membership, Seam};
use super::{acl, auto_encrypt, settings};

const STRANDED_POLL: Duration = Duration::from_secs(1);
const COORDINATE_INTERVAL: Duration = Duration::from_secs(15);
/// In a large datacenter the interval grows, so that all agents together keep to this rate.
const COORDINATES_PER_SECOND: u32 = 64;

/// Returns only if `retry_max` runs out.
pub async fn run(
    membership: Membership,
    local: Agent,
    guard: Arc<AgentGuard>,
    tls: Tls,
    config: Config,
) -> RetryJoinError {
    let (plan, coordinates) = (settings::retry_join(&config), !config.server.disable_coordinates);
    let others = async {
        tokio::join!(
            Box::pin(auto_encrypt::run(&membership, &*guard, &tls, &config)),
            follow_servers(&membership, &local),
            follow_tokens(&guard, &local),
            acl::watch_servers(&membership.gossip, &guard),
            deliver_events(&membership, &local),
            async {
                if let (Some(server), Some(schedule)) =
                    (membership.server(), &config.server.snapshots)
                {
                    server.keep_snapshots(schedule, &config.node.name).await;
                }
            },
            async {
                if coordinates {
                    publish_coordinates(&membership, &local, &guard).await;
                }
            }
        );
        std::future::pending().await
    };
    tokio::select! {
        Err(gave_up) = stay_joined(&membership, plan) => gave_up,
        never = others => never,
    }
}

/// Joins again whenever the agent is stranded: every server that it knew may have moved.
async fn stay_joined(
    membership: &Membership,
    plan: RetryJoin,
) -> Result<Infallible, RetryJoinError> {
    membership.gossip.retry_join(&plan).await?;
    let plan = RetryJoin { max_attempts: 0, ..plan };
    let until = async |stranded| {
        while membership.is_stranded() != stranded {
            sleep(STRANDED_POLL).await;
        }
    };
    let keep_joining = async || {
        let mut pause = STRANDED_POLL;
        loop {
            sleep(pause).await;
            membership.gossip.retry_join(&plan).await?;
            pause = (pause * 2).min(plan.interval.max(STRANDED_POLL));
        }
    };
    loop {
        until(true).await;
        tokio::select! {
            failed = keep_joining() => return failed,
            () = until(false) => {}
        }
    }
}

/// A server that appears, or a new leader, may be the first that can take this agent's services.
async fn follow_servers(membership: &Membership, local: &Agent) {
    match &membership.seam {
        Seam::Server(server) => loop {
            server.new_leader().await;
            local.resync();
        },
        Seam::Client(relay) => {
            follow_roster(membership.gossip.members(), |roster| {
                let known =
                    (roster.values().filter(|server| server.status != Status::Left)).map(|it| {
                        KnownServer { address: it.address, alive: it.status == Status::Alive }
                    });
                let was_stranded = membership.is_stranded();
                for relay in [relay].into_iter().chain(&membership.applicant) {
                    relay.set_servers(known.clone().collect());
                }
                if was_stranded {
                    local.resync();
                }
            })
            .await;
        }
    }
}

async fn follow_tokens(guard: &AgentGuard, local: &Agent) {
    let mut changes = guard.token_changes();
    while changes.changed().await.is_ok() {
        local.tokens_changed();
    }
}

async fn deliver_events(membership: &Membership, local: &Agent) {
    let mut events = membership.gossip.events();
    loop {
        match events.recv().await {
            Ok(event) => local.deliver(event),
            Err(RecvError::Lagged(lost)) => tracing::warn!(lost, "events came too fast to keep"),
            Err(RecvError::Closed) => return,
        }
    }
}

async fn publish_coordinates(membership: &Membership, local: &Agent, guard: &AgentGuard) {
    // A coordinate is kept only for a node that is in the catalog.
    local.synced().await;
    loop {
        if let Err(error) = publish_coordinate(membership, guard).await {
            tracing::debug!(%error, "failed to publish this node's coordinate");
        }
        let members = u32::try_from(membership.gossip.members().borrow().len()).unwrap_or(u32::MAX);
        let interval =
            COORDINATE_INTERVAL.max(Duration::from_secs(1) * members / COORDINATES_PER_SECOND);
        sleep(interval.mul_f64(rand::random_range(1.0..2.0))).await;
    }
}

async fn publish_coordinate(membership: &Membership, guard: &AgentGuard) -> Result<()> {
    let (cluster, node) = (membership.cluster(), membership.gossip.local().name);
    let caller = Caller { token: guard.token(AgentToken::Agent), ..Caller::default() };
    let any_server = Caller { freshness: Freshness::Stale { limit: None }, ..caller.clone() };
    let listed = cluster.read(&any_server, &Query::Coordinates(Some(NodeName::new(&node)))).await?;
    let own =
        NodeCoordinate { node, coord: membership.gossip.coordinate(), ..NodeCoordinate::default() };
    if !matches!(listed.answer(), Answer::Coordinates(listed) if listed.iter().any(|it| **it == own))
    {
        cluster.write(&caller, Request::UpdateCoordinate(Box::new(own))).await?;
    }
    Ok(())
}
