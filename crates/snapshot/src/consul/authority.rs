//! The mesh's certificate authority, which Consul keeps in three tables.

use std::sync::Arc;

use serde_json::Value;
use tribune_mesh::ca::Root;
use tribune_model::{CaConfig, CaRoot, CaRoots, Secret};
use tribune_store::Authority;

use super::document::{decode, take, text};

const REPLACED: &str = "a new CA will be made, and every proxy must restart";

#[derive(Default)]
pub(super) struct Parts {
    roots: Vec<Value>,
    /// One for each key that the built-in provider has had.
    keys: Vec<Value>,
    config: Value,
}

impl Parts {
    pub fn add(&mut self, kind: &str, record: Value) {
        match kind {
            "ConnectCA" => self.roots.push(record),
            "ConnectCAProviderState" => self.keys.push(record),
            _ => self.config = record,
        }
    }

    /// `None` if the mesh was off.
    pub fn assemble(self) -> Result<Option<Authority>, String> {
        let whole = (!self.roots.is_empty()).then(|| self.whole()).transpose();
        whole.map_err(|cause| format!("{REPLACED}: {cause}"))
    }

    fn whole(mut self) -> Result<Authority, String> {
        let cluster_id = take(&mut self.config, "ClusterID");
        let trust_domain = format!("{}.consul", text(&cluster_id).to_lowercase());
        let config: CaConfig = decode(self.config)?;
        let mut settings = config.settings()?;
        let roots = self.roots.into_iter().map(decode).collect::<Result<Vec<CaRoot>, _>>()?;
        let active = roots.iter().find(|root| root.active).ok_or("no root is active")?;
        let is_its = |key: &&Value| text(&key["RootCert"]).trim() == active.root_cert.trim();
        let key = self.keys.iter().find(is_its).map(|key| text(&key["PrivateKey"]));
        let key = key.filter(|key| !key.is_empty());
        let key = key.ok_or("the root's key is in another datacenter")?;

        // Loaded as an operator's own would be, which proves that it can sign.
        (settings.private_key, settings.root_cert) = (Secret(key.into()), active.root_cert.clone());
        let root = Root::new(&settings, &trust_domain, active.serial_number, active.not_before);
        let Root { private_key, .. } = root.map_err(|error| error.to_string())?;
        Ok(Authority {
            modify_index: active.modify_index.max(config.modify_index),
            roots: Arc::new(CaRoots { active_root_id: active.id.clone(), trust_domain, roots }),
            private_key,
            config: Arc::new(config),
            longest_leaf: settings.leaf_ttl.0,
        })
    }
}
