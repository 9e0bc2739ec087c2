//! A port at which callers outside the mesh come in. Ingress and API gateways differ only in how
//! their entries describe it.

mod api;
mod ingress;

use tribune_model::{CertificatePair, ExternalSecret, Protocol, TlsLimits};
use tribune_routing::Changes;

use crate::Rule;

#[derive(Clone, Debug, PartialEq)]
pub struct Entrance {
    pub port: u16,
    pub protocol: Protocol,
    pub max_request_headers_kb: Option<u32>,
    pub doors: Vec<Door>,
}

/// For the callers who ask for some names in their TLS handshake.
#[derive(Clone, Debug, PartialEq)]
pub struct Door {
    /// Doors of one name have the same sites.
    pub name: String,
    /// Empty takes every caller that no other does.
    pub server_names: Vec<String>,
    /// With none it speaks plaintext.
    pub certificates: Vec<Certificate>,
    pub limits: TlsLimits,
    /// For TCP there is one at most.
    pub sites: Vec<Site>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Certificate {
    /// The gateway's own, from the mesh.
    Leaf,
    External(ExternalSecret),
    Inline(String, CertificatePair),
    Files(String, CertificatePair),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub name: String,
    /// Each may start or end with `*`. The most particular one decides.
    pub hosts: Vec<String>,
    pub changes: Changes,
    pub rules: Vec<Rule>,
}
