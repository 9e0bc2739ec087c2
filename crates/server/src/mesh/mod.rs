//! The mesh on a server: what its configuration puts into the store, and the certificate authority.

mod authority;
mod roots;

use tribune_model::{CaConfig, ConfigEntry, MeshRequest, Request, Result};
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
    for entry in setup.entries.iter().filter(|entry| !state.has_entry(entry)).cloned() {
        let request = MeshRequest::SetEntry { entry, expected: Some(0) };
        server.write_as_leader(Request::Mesh(Box::new(request))).await?;
    }
    if state.allows_others() != setup.allows_others {
        server.commit(None, Change::Mesh(MeshChange::AllowOthers(setup.allows_others))).await?;
    }
    authority::initialize(server).await
}
