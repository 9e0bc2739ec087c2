//! The mesh on a server: what its configuration puts into the store, and the certificate authority.

mod authority;
mod roots;

use tribune_model::{CaConfig, ConfigEntry, Error, MeshRequest, Request, Result};
use tribune_store::{Change, MeshChange};

pub(crate) use authority::tend;

use crate::Server;

#[derive(Clone, Debug)]
pub struct MeshSetup {
    /// What a new cluster's authority starts with. `None` if the mesh is off.
    pub ca: Option<CaConfig>,
    /// Whether a connection that no intention names is allowed.
    pub allows_others: bool,
    /// Each new leader makes those that are missing.
    pub entries: Vec<ConfigEntry>,
    /// `auto_encrypt.allow_tls`.
    pub certifies_agents: bool,
}

/// The authority comes last: no proxy runs without it, so none runs ahead of its intentions.
pub(crate) async fn initialize(server: &Server) -> Result<()> {
    let (setup, state) = (&server.settings.mesh, server.published.state.load_full());
    make(server, setup.entries.iter().filter(|entry| !state.has_entry(entry)).collect()).await?;
    if state.allows_others() != setup.allows_others {
        server.commit(None, Change::Mesh(MeshChange::AllowOthers(setup.allows_others))).await?;
    }
    authority::initialize(server).await
}

/// They may rely on each other in any order, so those that are refused are tried again.
async fn make(server: &Server, mut missing: Vec<&ConfigEntry>) -> Result<()> {
    missing.sort_by_key(|entry| entry.kind());
    loop {
        let mut refused = Vec::new();
        for &entry in &missing {
            let request = MeshRequest::SetEntry { entry: entry.clone(), expected: Some(0) };
            match server.write_as_leader(Request::Mesh(Box::new(request))).await {
                Err(Error::Rejected(fault)) => refused.push((entry, fault)),
                other => drop(other?),
            }
        }
        if refused.len() == missing.len() {
            for (_, fault) in refused {
                tracing::error!("left out one of `config_entries.bootstrap`: {fault}");
            }
            return Ok(());
        }
        missing = refused.into_iter().map(|(entry, _)| entry).collect();
    }
}
