//! The mesh's certificate authority, on the leader: signing, and changing roots.

use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tribune_mesh::INGRESS_WILDCARD;
use tribune_mesh::ca::{Order, Signer};
use tribune_model::{CaConfig, Error, Index, Issued, Outcome, Result, Subject, Timestamp, WriteId};
use tribune_store::{Authority, Change, MeshChange, State, Topic};

use super::roots::{failure, first, reconfigured, serial, settings, tended};
use crate::Server;

/// A root lasts three hours at least, and is replaced within the last fifth of that.
const TENDING_INTERVAL: Duration = Duration::from_secs(15 * 60);

impl Server {
    pub(crate) fn sign(&self, state: &State, subject: &Subject, request: &str) -> Result<Issued> {
        let mesh = &self.settings.mesh;
        if matches!(subject, Subject::Agent(_)) && !mesh.certifies_agents {
            return Err(Error::Rejected(
                "the servers give agents no certificates: set `auto_encrypt { allow_tls = true }` \
                 on them"
                    .into(),
            ));
        }
        let authority = self.authority(state)?;
        let mut subject = subject.clone();
        if let Subject::Ingress { service, hosts } = &mut subject {
            let given = state.ingress_hosts(service);
            hosts.retain(|host| host.starts_with(INGRESS_WILDCARD) || given.contains(host));
        }
        let order = Order {
            subject: &subject,
            request,
            datacenter: &self.settings.datacenter,
            lifetime: settings(&authority.config)?.leaf_ttl.0,
            serial: serial(),
            now: Timestamp::now(),
        };
        let signer = Signer::new(authority.roots.clone(), &authority.private_key);
        let issued = signer.and_then(|signer| signer.sign(&order)).map_err(failure)?;
        metrics::counter!("mesh.certificates_signed").increment(1);
        Ok(Issued { index: state.last_change(&[Topic::Authority]), ..issued })
    }

    /// Holds the request if the first leader has yet to make it.
    pub(crate) fn authority<'a>(&self, state: &'a State) -> Result<&'a Authority> {
        self.settings.mesh.ca.as_ref().ok_or_else(Error::mesh_disabled)?;
        state.authority()
    }

    pub(crate) async fn configure_authority(
        &self,
        id: Option<WriteId>,
        config: CaConfig,
    ) -> Result<Outcome> {
        let old = self.authority(&self.published.state.load())?.clone();
        let expected = old.modify_index;
        config.unused().inspect(|unused| tracing::warn!("{unused}"));
        let next = made(move || reconfigured(old, config, Timestamp::now())).await?;
        match self.replace_authority(id, next, expected).await? {
            Outcome::Declined => Err(Error::Rejected(
                "The CA changed meanwhile, and this request changed nothing: try again".into(),
            )),
            outcome => Ok(outcome),
        }
    }

    async fn replace_authority(
        &self,
        id: Option<WriteId>,
        authority: Authority,
        expected: Index,
    ) -> Result<Outcome> {
        let authority = Box::new(authority);
        self.commit(id, Change::Mesh(MeshChange::ReplaceAuthority { authority, expected })).await
    }
}

/// Makes the first root. After that the configuration is the stored one.
pub(super) async fn initialize(server: &Server) -> Result<()> {
    let Some(config) = server.settings.mesh.ca.clone() else { return Ok(()) };
    if let Ok(stored) = server.published.state.load().authority() {
        if config != CaConfig::built_in(Default::default())
            && config.settings() != stored.config.settings()
        {
            tracing::warn!(
                "`connect.ca_config` has no effect once the cluster has a CA, whose settings \
                 differ: change them with `connect ca set-config`"
            );
        }
        return Ok(());
    }
    let first = made(move || first(config, Timestamp::now())).await?;
    server.replace_authority(None, first, 0).await.map(drop)
}

/// Forgets roots that nothing needs, and replaces one that nears its end.
pub(crate) async fn tend(server: &Server) {
    server.established().await;
    loop {
        let stored = server.authority(&server.published.state.load()).cloned();
        let mut pause = TENDING_INTERVAL;
        if let Ok(old) = stored {
            pause = pause.min(old.longest_leaf / 4);
            let known = old.clone();
            let result = match made(move || tended(known, Timestamp::now())).await {
                Ok(next) if next == old => Ok(Outcome::Done),
                Ok(next) => server.replace_authority(None, next, old.modify_index).await,
                Err(error) => Err(error),
            };
            if let Err(error) = result {
                tracing::warn!(%error, "failed to renew the mesh's roots");
            }
        }
        sleep(pause).await;
    }
}

/// An RSA key takes seconds to make.
async fn made(make: impl FnOnce() -> Result<Authority> + Send + 'static) -> Result<Authority> {
    spawn_blocking(make).await.map_err(|error| Error::Failed(error.to_string()))?
}
