//! `auto_encrypt`: a client's certificate from the mesh's authority, and the servers' trust in it.

use std::time::Duration;

use tokio::time::sleep;
use tribune_config::Config;
use tribune_leaves::Holding;
use tribune_model::{Answer, AutoEncrypt, Error, Query, Subject};
use tribune_seam::{AgentToken, Caller, Cluster, Freshness, Guard};
use tribune_tls::Tls;

use super::cluster::Membership;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONG_WAIT: Duration = Duration::from_secs(3600);

pub async fn run(membership: &Membership, guard: &dyn Guard, tls: &Tls, config: &Config) {
    match (&config.tls.auto_encrypt, &membership.applicant) {
        (AutoEncrypt::Asks(hosts), Some(servers)) => {
            let holding = Holding::new(Subject::Agent(config.node.name.clone()), hosts.clone());
            keep_certificate(holding, &**servers, guard, tls).await;
        }
        (AutoEncrypt::Grants, _) => follow_roots(&*membership.cluster(), tls).await,
        _ => {}
    }
}

/// `servers` are reached without a certificate, so that one that has expired can be replaced.
async fn keep_certificate(
    mut holding: Holding,
    servers: &dyn Cluster,
    guard: &dyn Guard,
    tls: &Tls,
) {
    let (mut installed, mut reported) = (None, None);
    loop {
        let current = holding.current(servers, &guard.token(AgentToken::Agent)).await;
        let current = current.and_then(|current| {
            let material = Some((current.leaf.clone(), current.roots.clone()));
            if installed != material {
                tls.adopt_mesh(&current.roots, Some(&current.leaf))
                    .map_err(|error| Error::Failed(error.to_string()))?;
                tracing::info!(expires = %current.leaf.valid_before, "auto_encrypt has a certificate");
                (installed, reported) = (material, None);
            }
            Ok(current)
        });
        match current {
            Ok(current) => current.outdated(servers).await,
            Err(error) => {
                if reported.as_ref() != Some(&error) {
                    tracing::warn!(%error, "auto_encrypt cannot get a certificate{}", advice(&error));
                    reported = Some(error);
                }
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

fn advice(error: &Error) -> &'static str {
    match error {
        Error::Forbidden(_) => ": set acl.tokens.agent to a token with this node's identity",
        _ => "",
    }
}

/// On a server, so that it accepts the certificates that the authority gives to clients.
async fn follow_roots(server: &dyn Cluster, tls: &Tls) {
    let own_copy = Caller { freshness: Freshness::Stale { limit: None }, ..Caller::default() };
    let mut seen = 0;
    loop {
        match server.watch(&own_copy, &Query::CaRoots, seen, LONG_WAIT).await {
            Ok(reply) => {
                seen = reply.index;
                if let Answer::CaRoots(roots) = reply.answer()
                    && let Err(error) = tls.adopt_mesh(roots, None)
                {
                    tracing::error!(%error, "cannot trust the mesh's roots");
                }
            }
            Err(_) => sleep(RETRY_PAUSE / 10).await,
        }
    }
}
