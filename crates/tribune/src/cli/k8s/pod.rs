//! `k8s connect-init` and `k8s dataplane`

use anyhow::{Context, Result};
use clap::Args;
use tribune_dataplane::{Pod, init, sidecar};
use tribune_kubernetes::{Credential, ServerSettings};

use super::servers::ServerFlags;
use crate::cli::daemon::LogFlags;
use crate::cli::{Outcome, SUCCESS, Signals};

#[derive(Args)]
pub struct PodFlags {
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

impl PodFlags {
    pub async fn init(self) -> Outcome {
        drop(self.log.start()?);
        let (pod, servers) = identify(self.servers)?;
        let outcome = Signals::stopping()?.interrupt(init::run(&pod, servers)).await;
        outcome
            .map_err(|signal| anyhow::anyhow!("Stopped by {signal}"))?
            .context("Error joining the mesh")
            .and(SUCCESS)
    }

    pub async fn dataplane(self) -> Outcome {
        let (metrics, grpc_port) = (Box::new(self.log.start()?), self.servers.grpc_port);
        let (pod, servers) = identify(self.servers)?;
        let options = sidecar::Options { servers, grpc_port, metrics };
        sidecar::run(pod, options, Signals::stopping()?.next())
            .await
            .context("Error running the sidecar")
            .and(SUCCESS)
    }
}

fn identify(flags: ServerFlags) -> Result<(Pod, ServerSettings)> {
    let (pod, mut servers) = (Pod::from_environment()?, flags.settings()?);
    if let Credential::Login { meta, .. } = &mut servers.credential {
        meta.extend(pod.login_meta());
    }
    Ok((pod, servers))
}
