//! What runs in a mesh pod beside its application. It needs no agent, only the servers.
//!
//! `init` waits for the pod's `registration` and redirects its traffic with `iptables`, unless the
//! `cni` plugin has. The `sidecar` then runs a `proxy`, and around it serves the kubelet's `pages`
//! and the application's `dns`. A gateway's pod has only the `sidecar`.

pub mod cni;
mod departure;
mod dns;
mod envoy;
pub mod init;
pub mod iptables;
mod pages;
mod proxy;
mod registration;
mod relay;
pub mod sidecar;

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result};
use tribune_kubernetes::pods::{BRIEF_VARIABLE, Brief};
use tribune_kubernetes::virtual_node;

pub use dns::resolvers;

/// The pod that this runs in.
pub struct Pod {
    namespace: String,
    name: String,
    uid: String,
    ip: IpAddr,
    /// In the catalog.
    node: String,
    brief: Brief,
}

impl Pod {
    pub fn from_environment() -> Result<Self> {
        let variable = |name| {
            std::env::var(name).with_context(|| {
                format!("{name} is not set: only the injector starts this command")
            })
        };
        Ok(Self {
            brief: serde_json::from_str(&variable(BRIEF_VARIABLE)?).context("this image is of another version than the injector's: give each version its own tag")?,
            namespace: variable("POD_NAMESPACE")?,
            name: variable("POD_NAME")?,
            uid: variable("POD_UID")?,
            ip: variable("POD_IP")?.parse().context("POD_IP")?,
            node: virtual_node(&variable("NODE_NAME")?),
        })
    }

    /// By this, the controller finds the tokens that the pod leaves behind.
    pub fn login_meta(&self) -> BTreeMap<String, String> {
        [
            ("pod".into(), format!("{}/{}", self.namespace, self.name)),
            ("pod-uid".into(), self.uid.clone()),
        ]
        .into()
    }
}
